// The tuner reads the test driver's clock, so these do not depend on the host's.
#include <csignal>
#include <thread>

#include "support/fake_driver.hpp"
#include "tuning/search_space.hpp"
#include "tuning/tuning_file.hpp"
#include "vetting/tuning_clock.hpp"

namespace tandem::test {
namespace {

using nlohmann::json;
using opencl::WorkSize;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Not;

class Tuning : public WithFakeDriver {
protected:
    void SetUp() override {
        WithFakeDriver::SetUp();
        folder.write("model.onnx", OnnxWriter()
                                       .input("x", {-1, 24})
                                       .output("y")
                                       .weights("w", random({24, 64}))
                                       .node("MatMul", {"x", "w"}, {"y"})
                                       .bytes());
        shape = "256x24";
    }

    /// Its default tile for this model is 64 x 32.
    const std::string plain_mali = mali + std::string("no_images;");

    json tune(const std::string& settings, Names flags = {}) const {
        flags.insert(flags.end(), {"--mode", "rapid"});
        return report(plain_mali + settings, "tune", flags);
    }

    std::string kernel(const std::string& settings = "", const Names& flags = {}) const {
        return report(plain_mali + settings, "info", flags)["steps"][0]["kernel"];
    }
};

TEST_F(Tuning, AFasterVariantIsStoredAndUsedUnasked) {
    EXPECT_THAT(kernel(), HasSubstr("64x32"));
    EXPECT_EQ(tune("slow=TILE_M=64")["results"].size(), 1);
    EXPECT_THAT(kernel(), Not(HasSubstr("64x32")));
    EXPECT_EQ(report(mali, "check")["passed"], true);
    EXPECT_TRUE(tune("")["results"].empty()) << "it is not tuned twice";
    EXPECT_THAT(kernel("driver=2.0"), HasSubstr("64x32")) << "results belong to one driver";
}

TEST_F(Tuning, TheDefaultIsKeptWhenNothingIsClearlyFaster) {
    tune("slow=TILE_M");
    EXPECT_THAT(kernel(), HasSubstr("64x32"));
}

TEST_F(Tuning, AWrongVariantIsRejectedHoweverFastItIs) {
    EXPECT_GE(tune("slow=TILE_M=64;lazy=TILE_M=32")["results"][0]["rejected"], 1);
    EXPECT_THAT(kernel(), Not(HasSubstr("32x32")));
}

TEST_F(Tuning, AWrongDefaultIsReplacedAndAllWrongIsAnError) {
    const Finished hopeless = run(plain_mali + "lazy=TILE_M", "tune");
    EXPECT_EQ(hopeless.code, 3);
    EXPECT_THAT(hopeless.err, HasSubstr("no kernel agrees with the CPU"));

    const std::string broken = plain_mali + "lazy=TILE_M=64";
    EXPECT_EQ(run(broken, "check").code, 1);
    tune("lazy=TILE_M=64");
    EXPECT_EQ(run(broken, "check").code, 0);
}

TEST_F(Tuning, ACandidateThatCrashedTheCompilerIsSkippedNextTime) {
    EXPECT_EQ(run(plain_mali + "crash=TILE_M=32", "tune").code, 128 + SIGKILL);
    EXPECT_EQ(tune("crash=TILE_M=32")["results"][0]["rejected"], 1);
}

TEST_F(Tuning, TheBatchSizeModifierIsSearchedOnlyWhereItExists) {
    tune("", {"--tuning-file", folder / "plain.json"});
    EXPECT_EQ(count("modifier"), 0);
    tune("extensions=cl_arm_scheduling_controls");
    EXPECT_GT(count("modifier -1 "), 0);
    EXPECT_GT(count("modifier 1 "), 0);
    EXPECT_EQ(count("modifier 2 "), 0);
}

TEST_F(Tuning, ANamedFileStandsInForTheCaches) {
    const Names named{"--tuning-file", folder / "shipped.json"};
    EXPECT_THAT(run(mali, "info", named).err, HasSubstr("shipped.json does not exist"));
    tune("slow=TILE_M=64", named);
    EXPECT_THAT(kernel("", named), Not(HasSubstr("64x32")));
    EXPECT_THAT(kernel(), HasSubstr("64x32"));
}

// Tandem 0.1 wrote the file. The end of its device's key names the real driver behind the Mali.
TEST_F(Tuning, AFileOfFormat1IsUsedWhole) {
    tune("");
    const json here = json::parse(read_file(folder / "cache/tuning.json"))["devices"];
    json stored = json::parse(read_file(source_file("tests/data/digits_tuning_format_1.json")));
    const std::string key = here.begin().key();
    const std::string mali_part = "Mali-G710 r0p0 | OpenCL 3.0 v1.r44p0-01eac0 | ";
    EXPECT_THAT((Names{key, stored["devices"].begin().key()}),
                ::testing::Each(::testing::StartsWith(mali_part)));
    stored["devices"] = json::object({{key, stored["devices"].front()}});

    const Names named{"--tuning-file", folder.write("old.json", stored.dump())};
    folder.write("model.onnx", read_file(source_file("examples/data/digits.onnx")));
    shape = "64x1x8x8";
    EXPECT_NE(report(mali, "info")["steps"].back()["kernel"], "gemm 16x16x4/4x4");
    EXPECT_EQ(report(mali, "info", named)["steps"].back()["kernel"], "gemm 16x16x4/4x4");
    EXPECT_TRUE(tune("", named)["results"].empty()) << "every kernel finds its entry";
}

TEST_F(Tuning, StoredValuesCannotMakeAWrongOrIllegalLaunch) {
    tune("");
    json document = json::parse(read_file(folder / "cache/tuning.json"));
    document["devices"].front().front()["variant"] = "gemm 7x7x7/1x1 -DT=evil";
    document["devices"].front().front()["launches"]["gemm 64x32x8/8x4 512x1x1"] = {
        {"local", {60000, 7, 0}}, {"batch_size_modifier", 31}};
    folder.write("cache/tuning.json", document.dump());
    EXPECT_THAT(kernel(), HasSubstr("64x32"));
    EXPECT_EQ(report(plain_mali + "extensions=cl_arm_scheduling_controls", "check")["passed"],
              true);
    EXPECT_EQ(count("modifier 31"), 1);
    EXPECT_EQ(count("illegal_launch"), 0);
}

TEST_F(Tuning, ADamagedFileIsReportedAndLeftAlone) {
    const std::string damaged = "{\n \"format\": \"tandem-tuning\",\n \"version\" 1";
    const std::string file = folder.write("cache/tuning.json", damaged);
    for (const auto& [done, code] : {std::pair{run(mali, "info"), 0},
                                     {run(mali, "tune"), 2},
                                     {run(mali, "info", {"--tuning-file", file}), 2}}) {
        EXPECT_EQ(done.code, code);
        EXPECT_THAT(done.err, HasSubstr(file + ": parse error at line 3, column"));
    }
    EXPECT_EQ(read_file(file), damaged);
}

TEST_F(Tuning, AStopKeepsWhatIsDoneAndTheNextRunGoesOn) {
    const Clock usual = std::exchange(opencl::tuning_clock, [] {
        static double seconds = 0;
        return seconds += 1;
    });
    const DeviceOptions options{.tuning_file = folder / "t.json"};
    const auto function = [](const std::vector<Tensor>& x) {
        return std::vector{exp(x[0]), relu(x[0]), abs(x[0])};
    };
    const auto tuned_before_stop = [&](int most, double budget) {
        int tuned = 0;
        const auto count = [&](const TuningProgress& progress) {
            return (tuned = progress.done) < most;
        };
        Model::trace(function, {{DType::f32, {500}}})
            .compile(Device::open("opencl", options),
                     {.tuning = {TuningMode::rapid, budget, count}});
        return tuned;
    };
    EXPECT_EQ(tuned_before_stop(9, 0.5), 0);
    EXPECT_EQ(tuned_before_stop(1, 0), 1);
    EXPECT_EQ(tuned_before_stop(9, 0), 2);
    opencl::tuning_clock = usual;
}

TEST(TuningFile, WritersMergeAndTheLongerModeWins) {
    const Scratch folder;
    {
        std::vector<std::jthread> writers;
        for (int i = 0; i < 6; ++i) {
            writers.emplace_back([&, i] {
                opencl::TuningFile file(folder / "t.json", i % 2 == 0 ? "even" : "odd");
                file.store("shared",
                           {i == 2 ? TuningMode::normal : TuningMode::rapid, std::to_string(i)});
                file.store(std::to_string(i), {TuningMode::rapid, "v", {{"k", {{8, 2, 1}, -i}}}});
            });
        }
    }
    const opencl::TuningFile even(folder / "t.json", "even");
    EXPECT_EQ(even.find("shared").value().variant, "2");
    EXPECT_EQ(even.find("1"), std::nullopt);
    for (int i = 0; i < 6; ++i) {
        const auto choice = opencl::TuningFile(folder / "t.json", i % 2 == 0 ? "even" : "odd")
                                .find(std::to_string(i));
        EXPECT_EQ(choice.value().launches.at("k"), (opencl::LaunchHints{{8, 2, 1}, -i}));
    }
}

TEST(TuningFile, Version1IsReadAndEachFaultHasItsPlace) {
    const std::string good =
        R"({"format": "tandem-tuning", "version": 1, "devices": {"gpu": {"relu": {"mode": "normal",
        "variant": "elementwise", "launches": {"k": {"local": [64, 1, 1], "batch_size_modifier": 2}}}}}})";
    const auto fault = [&](const std::string& from, const std::string& to) -> std::string {
        const Scratch folder;
        const opencl::TuningFile file(
            folder.write("t.json", std::string(good).replace(good.find(from), from.size(), to)),
            "gpu");
        return file.damage() ? file.damage()->what() : file.find("relu").value().variant;
    };
    EXPECT_EQ(fault("{", "\xef\xbb\xbf\r\n{"), "elementwise");
    EXPECT_THAT(
        fault("64", "-64"),
        HasSubstr(R"(["gpu"]["relu"]["launches"]["k"]["local"][0] must be an integer from 0)"));
    EXPECT_THAT(fault(": 2", ": 32"), HasSubstr("from -31 to 31"));
    EXPECT_THAT(fault("normal", "fast"), HasSubstr(R"(["mode"] must be rapid)"));
    EXPECT_THAT(fault(": 1,", ": 2,"), HasSubstr("version 2, from a newer Tandem"));
    EXPECT_THAT(fault("format", "other"),
                HasSubstr("the document must be an object with \"format\""));
}

TEST(SearchSpace, GrowsWithTheMode) {
    const auto sizes = [](TuningMode mode, const WorkSize& global, bool dummies = true) {
        return opencl::local_sizes(mode, global, {128, {128, 128, 64}, 64}, 32, dummies);
    };
    EXPECT_THAT(sizes(TuningMode::rapid, {1000, 1, 1}),
                ElementsAre(WorkSize{1, 1, 1}, WorkSize{2, 1, 1}, WorkSize{8, 1, 1},
                            WorkSize{32, 1, 1}, WorkSize{64, 1, 1}, WorkSize{128, 1, 1}));
    EXPECT_THAT(sizes(TuningMode::normal, {14, 6, 1}), Contains(WorkSize{7, 3, 1}));
    EXPECT_THAT(sizes(TuningMode::normal, {14, 6, 1}), Not(Contains(WorkSize{15, 7, 1})));
    EXPECT_THAT(sizes(TuningMode::exhaustive, {14, 6, 1}), Contains(WorkSize{15, 7, 1}));
    EXPECT_EQ(sizes(TuningMode::exhaustive, {14, 6, 1}, false).size(), 4 * 4);
    EXPECT_THAT(opencl::batch_size_modifiers(TuningMode::exhaustive),
                ElementsAre(-1, 1, -2, 2, -3, 3));
}

}  // namespace
}  // namespace tandem::test
