#include <nlohmann/json.hpp>

#include "onnx_writer.hpp"
#include "support/fixtures.hpp"
#include "support/process.hpp"

namespace tandem::test {
namespace {

using nlohmann::json;

std::string digits() { return source_file("examples/data/digits.onnx"); }
std::string digit() { return source_file("examples/data/digit_two.png"); }
std::string labels() { return source_file("examples/data/digits.txt"); }

json report_of(Names arguments, const Names& environment = {}) {
    arguments.emplace_back("--json");
    const Finished done = run_program("tandem", arguments, environment);
    EXPECT_EQ(done.code, 0) << done.err;
    return json::parse(done.out);
}

void expect_failure(int code, const Names& arguments, const std::string& text,
                    const Names& environment = {}) {
    const Finished done = run_program("tandem", arguments, environment);
    EXPECT_EQ(done.code, code) << done.err;
    EXPECT_THAT(done.err, HasSubstr(text));
}

TANDEM_ON_EACH_BACKEND(Command);

TEST_P(Command, RunClassifiesAnImage) {
    const json report = report_of({"run", digits(), "-i", digit(), "--device", GetParam(), "--top",
                                   "2", "--labels", labels()});
    EXPECT_EQ(report["top"][0].size(), 2);
    EXPECT_EQ(report["top"][0][0]["label"], "two");
    EXPECT_GT(report["top"][0][0]["probability"], 0.9);
}

TEST_P(Command, RunWritesTheOutputs) {
    const Scratch folder;
    const std::string input = "images=" + source_file("tests/data/digits_images.npy").string();
    ASSERT_EQ(run_program("tandem", {"run", digits(), "-i", input, "-o", folder / "new", "--device",
                                     GetParam()})
                  .code,
              0);
    EXPECT_EQ(
        difference(download(load_tensor(cpu_device(), folder / "new/output_0.npy")),
                   download(load_tensor(cpu_device(), source_file("tests/data/digits_logits.npy"))),
                   {.of_largest = 1e-5}),
        "");
}

TEST_P(Command, CheckAndBenchGiveTheirKeys) {
    const json check =
        report_of({"check", digits(), "--device", GetParam(), "--shape", "images=2x1x8x8"});
    EXPECT_EQ(check["passed"], true);
    EXPECT_TRUE(check.at("first_failure").is_null());
    EXPECT_EQ(check["steps"].back()["name"], "logits");
    EXPECT_LE(check["steps"][0].at("error"), check["steps"][0].at("bound"));

    const json bench = report_of({"bench", digits(), "--device", GetParam(), "--runs", "3"});
    EXPECT_THAT(bench["device"].get<std::string>(), HasSubstr(GetParam()));
    for (const char* key : {"median_ms", "min_ms", "p90_ms", "load_ms", "compile_ms", "launches",
                            "workspace_bytes"}) {
        EXPECT_GT(bench.at(key), 0) << key;
    }
}

TEST_P(Command, BenchProfilesEachStepIntoATrace) {
    const Scratch folder;
    const json steps = report_of({"bench", digits(), "--device", GetParam(), "--runs", "1",
                                  "--profile", folder / "trace.json"})["steps"];
    const json events = json::parse(read_file(folder / "trace.json"))["traceEvents"];
    ASSERT_EQ(events.size(), 1 + steps.size());
    // The first layer has 8 x 8 x 16 sums of 9 terms.
    EXPECT_NEAR(steps[0]["gflop_per_s"].get<double>() * steps[0]["ms"].get<double>() * 1e6,
                2 * 9 * 1024, 1);
    double end = 0;
    for (size_t i = 1; i < events.size(); ++i) {
        EXPECT_EQ(events[i]["ph"], "X");
        EXPECT_GE(events[i]["ts"], end);
        EXPECT_GT(events[i]["dur"], 0);
        end = events[i]["ts"].get<double>() + events[i]["dur"].get<double>();
    }
}

TEST(Commands, ProbabilitiesThatWereRoundedAreShownAsTheyAre) {
    const Scratch folder;
    save_npy(folder / "x.npy", Tensor::from(cpu_device(), {1, 2}, {0.875F, 0.121F}));
    const json report = report_of(
        {"run", folder.write("m.onnx", OnnxWriter().input("x", {1, 2}).output("x").bytes()), "-i",
         folder / "x.npy", "--top", "1", "--device", "cpu"});
    EXPECT_EQ(report["top"][0][0]["probability"], 0.875);
}

TEST(Commands, InfoShowsThePlan) {
    const Finished done = run_program("tandem", {"info", digits(), "--device", "cpu"});
    for (const char* text :
         {"f32[batch, 1, 8, 8]", "Conv x4", "conv + relu", "depthwise", "0 fallbacks"}) {
        EXPECT_THAT(done.out, HasSubstr(text));
    }
}

TEST(Commands, WithNoOpenClLibraryAutoIsTheCpuAndOpenclSaysWhatItTried) {
    const Names none{"TANDEM_OPENCL_LIBRARY=libNoSuchOpenCL.so"};
    const json devices = report_of({"devices"}, none);
    EXPECT_EQ(devices["devices"].size(), 1);
    EXPECT_THAT(devices["notes"][0].get<std::string>(), HasSubstr("libNoSuchOpenCL.so"));
    EXPECT_EQ(report_of({"run", digits(), "-i", digit()}, none)["device"], "cpu");
    expect_failure(3, {"run", digits(), "-i", digit(), "--device", "opencl"}, "libNoSuchOpenCL.so",
                   none);
    expect_failure(3, {"check", digits()}, "no OpenCL device", none);
    expect_failure(3, {"check", digits()}, "it has no clGetPlatformIDs",
                   {"TANDEM_OPENCL_LIBRARY=libm.so.6"});
}

TEST(Commands, TheEnvironmentSetsTheDefaults) {
    const json cpu = report_of({"devices"}, {"TANDEM_THREADS=1", "TANDEM_DEVICE=cpu"});
    EXPECT_EQ(cpu["devices"][0]["compute_units"], 1);
    EXPECT_EQ(cpu["auto"], "cpu");
    const json wrong = report_of({"devices"}, {"TANDEM_DEVICE=tpu"});
    EXPECT_EQ(wrong["devices"][0]["kind"], "cpu");
    EXPECT_TRUE(wrong.at("auto").is_null());
    expect_failure(2, {"devices"}, "TANDEM_THREADS", {"TANDEM_THREADS=many"});
    expect_failure(2, {"devices"}, "unknown instruction set", {"TANDEM_CPU_ISA=z80"});
    expect_failure(3, {"info", digits()}, "TANDEM_DEVICE", {"TANDEM_DEVICE=opencl:99"});
}

TEST(Commands, BadUsageAndInputExitWith2) {
    const Scratch folder;
    const std::string open =
        folder.write("open.onnx", OnnxWriter().input("x", {1, -1}).output("x").bytes());
    expect_failure(2, {}, "subcommand");
    expect_failure(2, {"run", digits(), "--precision", "f8"}, "f8");
    expect_failure(2, {"run", digits(), "--device", "tpu"}, "unknown device \"tpu\"");
    expect_failure(2, {"run", "missing.onnx"}, "missing.onnx: cannot open it");
    expect_failure(2, {"run", digits()}, "\"images\", f32[batch, 1, 8, 8], has no file");
    expect_failure(2, {"run", digits(), "-i", "x=" + digit()},
                   "no such input; its inputs are: images");
    expect_failure(2, {"run", digits(), "-i", digit(), digit()}, "one too many");
    expect_failure(2, {"run", digits(), "-i", source_file("tests/data/counting_f32.npy")},
                   "not f32[2, 3]");
    expect_failure(2, {"run", digits(), "-i", digit(), "--labels", folder.write("l.txt", "a\nb\n")},
                   "2 labels");
    expect_failure(2, {"bench", digits(), "--mean", "0.5"}, "for a PNG or JPEG input");
    expect_failure(2, {"bench", digits(), "--shape", "1x1x8x"}, "is not a shape");
    expect_failure(2, {"bench", open}, "--shape x=");
}

}  // namespace
}  // namespace tandem::test
