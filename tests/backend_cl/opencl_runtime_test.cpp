#include "cl_device.hpp"
#include "dispatch.hpp"
#include "runtime/enqueue.hpp"
#include "support/fixtures.hpp"

namespace tandem::opencl {
namespace {

using ::testing::HasSubstr;

TEST(GPUTarget, IsKnownFromTheNames) {
    const auto target = [](const char* name, const char* vendor, int capability = 0) {
        return to_string(GPUTarget::identify(name, vendor, false, capability));
    };
    EXPECT_EQ(target("Mali-T880", "ARM"), "arm midgard t880");
    EXPECT_EQ(target("Mali-G71 r0p0", "ARM"), "arm bifrost g71");
    EXPECT_EQ(target("Mali-G710 MC10", "ARM"), "arm valhall g710");
    EXPECT_EQ(target("Mali-G78AE", "ARM"), "arm valhall g78");
    EXPECT_EQ(target("Immortalis-G720", "ARM"), "arm gen5 g720");
    EXPECT_EQ(target("Mali-G9000", "ARM"), "arm g9000");
    EXPECT_EQ(target("QUALCOMM Adreno(TM) 740", "QUALCOMM"), "qualcomm a740");
    EXPECT_EQ(target("NVIDIA H100 80GB HBM3", "NVIDIA Corporation", 90), "nvidia sm_90");
    EXPECT_EQ(target("gfx1100", "Advanced Micro Devices, Inc."), "amd");
    EXPECT_EQ(target("Intel(R) Arc(TM) A770 Graphics", "Intel(R) Corporation"), "intel");
    EXPECT_EQ(target("Apple M2", "Apple"), "apple");
    EXPECT_EQ(target("Harmony 9", "Farm Inc."), "unknown");
    EXPECT_EQ(to_string(GPUTarget::identify("AMD EPYC", "AuthenticAMD", true, 0)), "cpu");
}

TEST(CLDeviceOptions, ReadsVersions) {
    EXPECT_EQ(parse_version("OpenCL 1.1 Mesa"), CLVersion::cl11);
    EXPECT_EQ(parse_version("OpenCL 1.2"), CLVersion::cl12);
    EXPECT_EQ(parse_version("OpenCL 3.1 CUDA"), CLVersion::cl30);
    EXPECT_EQ(parse_version("OpenGL"), CLVersion::unknown);
    EXPECT_EQ(parse_ddk_version("OpenCL 3.0 v1.r32p1-01eac0"), 32);
    EXPECT_EQ(parse_ddk_version("OpenCL 3.0 rocp"), std::nullopt);
}

TEST(Launch, UsesAHintOnlyWhereItIsLegal) {
    const GroupLimits limits{.items = 128, .per_axis = {128, 128, 2}, .preferred = 64};
    const Launch unhinted{{128, 6, 4}, {64, 1, 1}};
    EXPECT_EQ(plan_launch({100, 6, 4}, {}, limits, true), unhinted);
    EXPECT_EQ(plan_launch({100, 6, 4}, {8, 4, 2}, limits, true), (Launch{{104, 8, 4}, {8, 4, 2}}));
    EXPECT_EQ(plan_launch({100, 6, 4}, {64, 4, 1}, limits, true), unhinted);
    EXPECT_EQ(plan_launch({100, 6, 4}, {1, 1, 4}, limits, true), unhinted);
    EXPECT_EQ(plan_launch({100, 6, 4}, {25, 3, 1}, limits, false),
              (Launch{{100, 6, 4}, {25, 3, 1}}));
    EXPECT_EQ(plan_launch({100, 6, 4}, {8, 4, 2}, limits, false), (Launch{{100, 6, 4}, {4, 2, 2}}));
}

TEST(Launch, RefusesAZeroStep) {
    EXPECT_ERROR(invalid_argument, CLKernel::gws_from_window(Window::flat(8, 0)), "a step of 0");
}

TEST(CLCompileContext, AFailedBuildGivesItsLogEveryTime) {
    TANDEM_NEED_OPENCL();
    CLContext& context =
        static_cast<CLBackend&>(backend_of(test::opencl_device().value())).context();
    const CLProgram broken{"broken",
                           "#include \"helpers.h\"\nkernel void broken() { no_such_name = 1; }"};
    for (int attempt = 0; attempt < 2; ++attempt) {
        EXPECT_ERROR(device_failure, context.compiler.create_kernel(broken), "no_such_name");
    }
}

TEST(Status, IsNamedOrNumbered) {
    EXPECT_ERROR(out_of_memory, check(CL_MEM_OBJECT_ALLOCATION_FAILURE, "copy"),
                 "could not copy: CL_MEM_OBJECT");
    EXPECT_THAT(describe_status(-9999), HasSubstr("-9999"));
}

TEST(EagerCalls, AKeptKernelServesOnlyItsOwnAttributesAndTypes) {
    TANDEM_NEED_OPENCL();
    for (const Device& device : {test::cpu_device(), test::opencl_device().value()}) {
        for (int turn = 0; turn < 160; ++turn) {
            const int64_t length = 1 + turn % 40 / 2;
            const float limit = turn % 2 == 0 ? 1 : 2;
            const Tensor x = Tensor::full(device, {DType::f32, {length}}, 5);
            EXPECT_EQ(clip(x, 0, limit).to_vector<float>(), std::vector(length, limit));
        }
    }
}

}  // namespace
}  // namespace tandem::opencl
