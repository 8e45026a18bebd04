#include "support/fake_driver.hpp"

namespace tandem::test {
namespace {

using ::testing::Not;
using CheckCommand = WithFakeDriver;

TEST_F(CheckCommand, AFailureIsInEveryReportWithItsNameAsText) {
    const std::string name = "<script>alert(\"&\")</script>\x1b[2J\xff";
    folder.write("model.onnx", OnnxWriter()
                                   .input("x", {-1, 24})
                                   .output("y")
                                   .node("Softmax", {"x"}, {name})
                                   .node("LogSoftmax", {name}, {"y"})
                                   .bytes());
    const Finished done = run("drop=0", "check",
                              {"--html", folder / "page.html", "--junit", folder / "junit.xml",
                               "--reproducer", folder / "step"});
    EXPECT_EQ(done.code, 1) << done.err;

    const nlohmann::json report = nlohmann::json::parse(done.out);
    EXPECT_THAT(report["first_failure"].get<std::string>(), ::testing::StartsWith("<script>"));
    EXPECT_EQ(report["steps"][0]["wrong"], 200 * 24);
    EXPECT_EQ(report["steps"][1]["passed"], true);
    for (const char* file : {"page.html", "junit.xml"}) {
        const std::string text = read_file(folder / file);
        EXPECT_THAT(text, HasSubstr("&#60;script&#62;alert(&#34;&#38;&#34;)"));
        EXPECT_THAT(text, Not(HasSubstr("<script")));
        EXPECT_EQ(text.find_first_of("\x1b\xff"), std::string::npos);
    }
    EXPECT_THAT(read_file(folder / "junit.xml"), HasSubstr(R"(tests="3" failures="1")"));

    const Names again{"check", folder / "step/model.onnx", "-i", folder / "step/input_0.pb"};
    EXPECT_THAT(run_program("tandem", again, environment("drop=0")).out,
                HasSubstr("wrong     4800 of 4800 elements"));
    EXPECT_EQ(run_program("tandem", again, environment("")).code, 0);
}

TEST_F(CheckCommand, TheCpuIsCheckedOnlyIfItIsAskedFor) {
    for (const Names& command : {Names{"check", folder / "model.onnx", "--device"},
                                 Names{"selftest", "--filter", "ragged_tile", "--device"}}) {
        for (const auto& [device, code] : {std::pair{"auto", 3}, {"opencl", 3}, {"cpu", 0}}) {
            Names words = command;
            words.emplace_back(device);
            EXPECT_EQ(run_program("tandem", words, environment("no_platforms")).code, code)
                << command[0] << " " << device;
        }
    }
}

TEST_F(CheckCommand, SelftestSaysHowToRepeatAFailure) {
    const Names command{"selftest", "--filter", "ragged_matmul", "--junit", folder / "junit.xml"};
    EXPECT_THAT(run_program("tandem", command, environment("")).out,
                HasSubstr("1 passed, 0 failed"));
    const Finished failed = run_program(
        "tandem", command, environment("find=k = GEMM_K;put=k = GEMM_K - 1;driver=faulty"));
    EXPECT_EQ(failed.code, 1);
    EXPECT_THAT(failed.out,
                HasSubstr("To repeat it: tandem selftest --device opencl --filter ragged_matmul"));
    EXPECT_THAT(read_file(folder / "junit.xml"), HasSubstr("<failure"));

    const Finished random =
        run_program("tandem", {"selftest", "--filter", "random", "--random", "1", "--seed", "5"},
                    environment("lazy=INDEX"));
    EXPECT_THAT(random.out, HasSubstr("--filter random --random 1 --seed 5"));
    EXPECT_EQ(run_program("tandem", {"selftest", "--filter", "none such"}, environment("")).code,
              2);
}

}  // namespace
}  // namespace tandem::test
