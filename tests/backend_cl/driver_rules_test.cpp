// What real drivers have been reported to do, acted out by tests/fake_driver.
#include "support/fake_driver.hpp"

namespace tandem::test {
namespace {

using ::testing::EndsWith;

class Drivers : public WithFakeDriver {
protected:
    nlohmann::json devices(const std::string& settings) const {
        return nlohmann::json::parse(
            run_program("tandem", {"devices", "--json"}, environment(settings)).out);
    }

    void expect_right(const std::string& settings) const {
        EXPECT_EQ(report(settings, "check")["passed"], true) << settings;
        EXPECT_GT(count("launch"), 0);
        EXPECT_EQ(count("illegal_launch") + count("crowded_program"), 0) << settings;
    }

    void expect_device_error(const std::string& settings, const std::string& text) const {
        const Finished done = run(settings, "bench", {"--runs", "1"});
        EXPECT_EQ(done.code, 3) << settings;
        EXPECT_THAT(done.err, HasSubstr(text));
    }
};

TEST_F(Drivers, EachVendorsGpuIsKnownChosenAndRight) {
    for (const auto& [settings, target] :
         {std::pair{mali, "arm valhall g710"},
          {"name=Mali-T860;vendor=ARM;version=OpenCL 1.2 v1.r18p0", "arm midgard t860"},
          {"name=QUALCOMM Adreno(TM) 740;vendor=QUALCOMM", "qualcomm a740"},
          {"name=gfx1100;vendor=Advanced Micro Devices, Inc.", "amd"},
          {"name=Intel(R) UHD Graphics 630;vendor=Intel(R) Corporation", "intel"},
          {"name=Novel 1;vendor=Nobody;version=OpenCL 1.2;extensions=none", "unknown"}}) {
        const nlohmann::json list = devices(settings);
        EXPECT_EQ(list["devices"][1]["target"], target);
        EXPECT_THAT(list["auto"].get<std::string>(), HasSubstr("opencl:"));
        expect_right(settings);
    }
}

TEST_F(Drivers, OpenCl11IsRefusedClearly) {
    expect_device_error("version=OpenCL 1.1 old",
                        "\"OpenCL 1.1 old\", and Tandem needs OpenCL 1.2");
}

TEST_F(Drivers, TheEmbeddedProfileNeeds64BitIntegers) {
    expect_device_error("profile=EMBEDDED_PROFILE;extensions=none", "without 64-bit integers");
    expect_right("profile=EMBEDDED_PROFILE;extensions=cles_khr_int64");
}

TEST_F(Drivers, NoPlatformsAndEmptyPlatformsAreNoFailure) {
    EXPECT_EQ(devices("no_platforms")["auto"], "cpu");
    expect_device_error("no_platforms", "no OpenCL driver is installed");
    for (const std::string way : {"error", "zero", "unset"}) {
        const nlohmann::json list = devices("empty_platform=" + way);
        EXPECT_EQ(list["devices"].size(), Device::list().devices.size()) << way;
        EXPECT_TRUE(list["notes"].empty()) << way;
    }
}

TEST_F(Drivers, TheLoadersListOfDriversIsKeptWhole) {
    const char* real = std::getenv("OCL_ICD_FILENAMES");
    const std::string list = std::string(real != nullptr ? real : "first.so") + ":second.so";
    more_environment = {"OCL_ICD_FILENAMES=" + list};
    report("cuts_list", "info");
    EXPECT_GE(count("drivers "), 2);
    EXPECT_EQ(count("drivers " + list), count("drivers "));
}

TEST_F(Drivers, AutoPassesOverAGpuThatCannotBeOpened) {
    EXPECT_EQ(devices(std::string(mali) + "fail=clCreateContext;status=-2")["auto"], "cpu");
}

TEST_F(Drivers, SmallLimitsAreKept) {
    for (const char* limit : {"max_group=16", "kernel_group=8", "local_bytes=1024"}) {
        expect_right(std::string(mali) + limit);
    }
    expect_device_error("max_allocation=30000", "the device's largest buffer is 30000");
}

TEST_F(Drivers, ARefusedGroupIsTriedSmallerAndRemembered) {
    folder.write("model.onnx",
                 OnnxWriter().input("x", {-1, 24}).output("y").node("Relu", {"x"}, {"y"}).bytes());
    for (const std::string status : {"-5", "-54"}) {
        expect_right("real_group=16;refusal=" + status);
        report("real_group=16;refusal=" + status, "bench", {"--runs", "3"});
        EXPECT_LE(count("refused_launch"), 4);
        EXPECT_GE(count("refused_launch"), 1);
    }
}

TEST_F(Drivers, LateAndUnknownErrorsAreReported) {
    expect_device_error("fail=clEnqueueNDRangeKernel;status=-4",
                        "CL_MEM_OBJECT_ALLOCATION_FAILURE");
    expect_device_error("fail=clEnqueueNDRangeKernel;status=-5", "could not run the kernel");
    expect_device_error("fail=clFinish;status=-9999", "error -9999");
}

TEST_F(Drivers, AMissingFunctionIsNamed) {
    more_environment = {"TANDEM_OPENCL_LIBRARY=" + library("partial_opencl")};
    expect_device_error("", "clCreateBuffer");
}

TEST_F(Drivers, WithoutFp64OnlyThatStepFallsBack) {
    folder.write("model.onnx", OnnxWriter()
                                   .input("x", {-1, 24})
                                   .output("y")
                                   .node("Relu", {"x"}, {"r"})
                                   .node("Cast", {"r"}, {"y"}, {{"to", int64_t{11}}})
                                   .bytes());
    const std::string settings = "extensions=cl_khr_fp64_not_really";
    EXPECT_THAT(run(settings, "info").err, HasSubstr("cl_khr_fp64), and the CPU fallback is off"));
    const Finished done =
        run_program("tandem", {"check", folder / "model.onnx"}, environment(settings));
    EXPECT_EQ(done.code, 0) << done.err;
}

TEST_F(Drivers, AnEagerResizeNeedsNoF64) {
    const Finished done = run_program("tandem", {"selftest", "--filter", "resize_linear", "--json"},
                                      environment("extensions=none"));
    const nlohmann::json first = nlohmann::json::parse(done.out)["cases"].at(0);
    EXPECT_EQ(first["passed"], true) << first;
    EXPECT_EQ(first["skipped"], "");
}

TEST_F(Drivers, OnlyTracingProfilesAndEveryEventIsReleased) {
    report("", "bench", {"--runs", "1"});
    EXPECT_EQ(count("profiling_queue") + count("new_event"), 0);
    report("", "bench", {"--runs", "1", "--profile", folder / "trace.json"});
    EXPECT_EQ(count("profiling_queue"), 9);
    EXPECT_GT(count("new_event"), 0);
    EXPECT_EQ(count("release_event"), count("new_event"));
}

TEST_F(Drivers, ApplesEventTimesAreNotUsed) {
    const auto steps = report("name=Apple M2;vendor=Apple", "bench",
                              {"--runs", "1", "--profile", folder / "trace.json"})["steps"];
    EXPECT_GT(steps[0]["ms"], 0);
    EXPECT_EQ(count("event_time"), 0);
}

TEST_F(Drivers, ALongLaunchIsCutIntoPieces) {
    use_product(2100, 1024, 1024);
    expect_right(mali);
    EXPECT_GT(count("later_piece"), 0);
}

TEST_F(Drivers, TensorCoresThatFailTheirProbeAreNotUsed) {
    const std::string hopper =
        "name=NVIDIA H100;vendor=NVIDIA;extensions=cl_nv_device_attribute_query;capability=9";
    first_contact = "on";
    use_product(200, 64, 64);
    const nlohmann::json checked = report(hopper, "check");
    if (checked["steps"][0]["kernel"].get<std::string>().starts_with("wgmma")) {
        GTEST_SKIP() << "the real device has tensor cores";
    }
    EXPECT_THAT(checked["steps"][0]["kernel"].get<std::string>(), ::testing::StartsWith("gemm"));

    // A failed build is not cached, so each tile is tried again unless it is switched off.
    for (const auto& [setting, probes] : {std::pair{"", 7}, {"mma", 2}, {"off", 0}}) {
        more_environment = {std::string("TANDEM_TENSOR_CORES=") + setting};
        report(hopper, "info");
        EXPECT_EQ(count("from_source"), probes) << setting;
    }
    more_environment = {"TANDEM_TENSOR_CORES=no"};
    EXPECT_THAT(run(hopper, "info").err, HasSubstr("must be off, mma or wgmma"));
}

TEST_F(Drivers, ACardWithLessLocalMemoryKeepsItsTensorCores) {
    use_product(2000, 640, 640);
    first_contact = "on";
    more_environment = {"TANDEM_TENSOR_CORES=mma"};
    const auto kernel_with = [&](const std::string& settings) {
        std::filesystem::remove_all(folder / "cache");
        return report(settings, "check", {"--precision", "tf32"})["steps"][0]["kernel"].dump();
    };
    if (kernel_with("").find("mma") == std::string::npos) {
        GTEST_SKIP() << "the real device has no tensor cores";
    }
    EXPECT_THAT(kernel_with("find=memory[(LOCAL;put=memory[LOCAL_BYTES > 49152 ? -1 : (LOCAL"),
                HasSubstr("mma 64x32"));
}

TEST_F(Drivers, LargeTransfersToADiscreteDeviceGoThroughPinnedMemory) {
    use_product(200'003, 24, 4);
    EXPECT_EQ(report("name=Card;discrete", "check")["passed"], true);
    EXPECT_GE(count("flush"), 5);
}

TEST_F(Drivers, ARunSetsOnlyTheArgumentsThatChange) {
    report("", "bench", {"--runs", "50"});
    // Each run has a new output, and three launches.
    EXPECT_LT(count("set_argument"), 100 + count("launch") / 3);
}

TEST_F(Drivers, NothingIsCalledOnceTheProcessIsExiting) {
    expect_right("");
    EXPECT_GT(count("release_context"), 0);
    EXPECT_THAT(log(), EndsWith("exit \n"));
}

TEST_F(Drivers, DebugModeSetsUpArmsPrintfAndWaitsAfterEachLaunch) {
    const std::string settings = std::string(mali) + "extensions=cl_arm_printf";
    EXPECT_THAT(run(settings, "check").out, Not(HasSubstr("Arm's printf")));
    more_environment = {"TANDEM_OPENCL_DEBUG=1"};
    const Finished done = run(settings, "check");
    EXPECT_EQ(done.code, 0) << done.err;
    EXPECT_THAT(done.out, HasSubstr("from Arm's printf"));
    EXPECT_THAT(done.out, Not(HasSubstr("assertion failed")));
    EXPECT_EQ(count("printf_buffer 1048576"), 1);
    EXPECT_EQ(run(settings, "bench", {"--runs", "1"}).code, 0);
    EXPECT_EQ(count("launch  \nfinish"), count("launch"));
}

}  // namespace
}  // namespace tandem::test
