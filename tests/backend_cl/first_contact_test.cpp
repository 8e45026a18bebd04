// What happens on a device and driver that have no verdicts yet.
#include "support/fake_driver.hpp"

namespace tandem::test {
namespace {

using ::testing::Not;
using ::testing::StartsWith;

constexpr const char* quick_card = "name=Card;quick;";
constexpr const char* spoiled_gemm = "find=TANDEM_MAD((slice4_t)(a), b, sums);put=sums";

class FirstContact : public WithFakeDriver {
protected:
    FirstContact() { first_contact = "on"; }

    /// `tandem run` with its defaults. The model's result for a row of ones is its weights' sums.
    Finished run_by_default(const std::string& settings) const {
        const Tensor weights = Tensor::full(cpu_device(), {DType::f32, {24, 64}}, 0.25);
        OnnxWriter writer;
        writer.input("x", {40, 24}).output("y").weights("w", download(weights));
        folder.write("ones.onnx", writer.node("MatMul", {"x", "w"}, {"y"}).bytes());
        save_npy(folder / "x.npy", Tensor::full(cpu_device(), {DType::f32, {40, 24}}, 1));
        const Finished done = run_program(
            "tandem_with_fake_clock",
            {"run", folder / "ones.onnx", "-i", folder / "x.npy", "-o", folder / "out", "--json"},
            environment(settings));
        EXPECT_EQ(done.code, 0) << done.err;
        EXPECT_THAT(load_tensor(cpu_device(), folder / "out/output_0.npy").to_vector<float>(),
                    ::testing::Each(6));
        return done;
    }

    std::string first_kernel(const std::string& settings) const {
        const nlohmann::json checked = report(settings, "check");
        EXPECT_EQ(checked["passed"], true);
        return checked["steps"][0]["kernel"];
    }

    Finished selftest(const std::string& settings, const Names& flags) const {
        Names words{"selftest", "--filter", "matmul_terms"};
        words.insert(words.end(), flags.begin(), flags.end());
        return run_program("tandem_with_fake_clock", words, environment(settings));
    }
};

TEST_F(FirstContact, AWrongVariantGivesWayToARightOne) {
    OnnxWriter writer;
    writer.input("x", {1, 32, 9, 9}).output("y").weights("w", random({32, 32, 1, 1}));
    folder.write("model.onnx", writer.node("Conv", {"x", "w"}, {"y"}).bytes());
    shape = "1x32x9x9";
    const auto kernels = [&](const std::string& settings) {
        std::filesystem::remove_all(folder / "cache");
        const nlohmann::json checked = report(settings, "check");
        EXPECT_EQ(checked["passed"], true);
        return checked["steps"].dump();
    };
    EXPECT_THAT(kernels(""), HasSubstr("gemm"));
    EXPECT_THAT(kernels(spoiled_gemm), Not(HasSubstr("gemm")));
}

TEST_F(FirstContact, ANamedDeviceWithNoRightVariantIsAnError) {
    for (const char* turn : {"cold", "warm"}) {
        const Finished done = run(spoiled_gemm, "info");
        EXPECT_EQ(done.code, 3) << turn;
        EXPECT_THAT(done.err, HasSubstr("no OpenCL kernel for matmul is right"));
    }
}

TEST_F(FirstContact, AutoGivesTheRightResultAndThenPassesOverAWrongDevice) {
    const std::string settings = quick_card + std::string(spoiled_gemm);
    run_by_default(settings);
    const Finished later = run_by_default(settings);
    EXPECT_EQ(nlohmann::json::parse(later.out)["device"], "cpu");
    EXPECT_THAT(later.err, HasSubstr("(Card) is passed over: no OpenCL kernel for matmul"));
    EXPECT_EQ(std::ranges::count(later.err, '\n'), 1);
}

TEST_F(FirstContact, AutoTakesADeviceOnlyIfItIsNoSlowerThanTheCpu) {
    const Finished slow = run_by_default("name=Slow");
    EXPECT_EQ(nlohmann::json::parse(slow.out)["device"], "cpu");
    EXPECT_THAT(slow.err, HasSubstr("times the speed of the CPU"));
    const Finished quick = run_by_default(quick_card);
    EXPECT_EQ(nlohmann::json::parse(quick.out)["device"], "opencl:0");
    EXPECT_EQ(quick.err, "");
}

TEST_F(FirstContact, AWarmStartBuildsAndLaunchesNothingMore) {
    report(quick_card, "info");
    const int cold = count("launch");
    report(quick_card, "info");
    const int warm = count("launch");
    EXPECT_EQ(count("from_source"), 0);
    first_contact = "off";
    report(quick_card, "info");
    EXPECT_EQ(count("launch"), warm);
    EXPECT_GT(cold, warm);
}

TEST_F(FirstContact, ImagesAreUsedOnlyIfTheyWinTheirRace) {
    EXPECT_THAT(first_kernel(mali + std::string("driver=1;slow=B_TRANSPOSED")),
                StartsWith("gemm image"));
    EXPECT_THAT(first_kernel(mali + std::string("driver=2;slow=TILE_K=4")),
                Not(HasSubstr("image")));
}

TEST_F(FirstContact, MadTakesThePlaceOfAnFmaThatIsWrong) {
    const auto prelude = folder.write("prelude.h", "#undef fma\n#define fma(a, b, c) (c)\n");
    EXPECT_THAT(first_kernel("prelude=" + prelude.string()), StartsWith("gemm"));
}

TEST_F(FirstContact, TheReportHasVerdictsAndSpeedsButNoPath) {
    const std::string failing = "find=kernel void attention;put=#include \"/home/ada/absent.h\"\n";
    selftest("name=Card;" + failing, {"--report", folder / "report.json"});
    const std::string text = read_file(folder / "report.json");
    const auto sent = nlohmann::json::parse(text);
    EXPECT_EQ(sent["device"]["name"], "Card");
    EXPECT_GT(sent["peak_gflop_per_s"], 0);
    EXPECT_EQ(sent["speeds"][0]["passed"], true);
    EXPECT_THAT(sent["verdicts"].dump(), HasSubstr("attention"));
    EXPECT_THAT(text, Not(HasSubstr("ada")));
    EXPECT_THAT(text, Not(HasSubstr((folder / "").string())));
}

TEST_F(FirstContact, ACrashOfTheDriverNamesTheCase) {
    const Finished done = selftest("segfault=TILE_M", {});
    EXPECT_NE(done.code, 0);
    EXPECT_THAT(done.err, HasSubstr("the process died in matmul_terms"));
}

TEST(Loader, ADriverThatCannotBeLoadedIsReportedWithTheReason) {
    TANDEM_NEED_OPENCL();
    const Scratch vendors;
    vendors.write("broken.icd", vendors.write("libbroken.so", std::string(4096, 'x')).string());
    const Finished done =
        run_program("tandem", {"devices"},
                    {"OCL_ICD_VENDORS=" + (vendors / "").string(), "OCL_ICD_FILENAMES="});
    EXPECT_THAT(done.out, HasSubstr("libbroken.so cannot be loaded"));
    EXPECT_THAT(done.out, HasSubstr("invalid ELF header"));
}

}  // namespace
}  // namespace tandem::test
