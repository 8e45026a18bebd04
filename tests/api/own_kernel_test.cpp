// The backend's forwarders stand in here for a program's own link to OpenCL.
#include "runtime/cl.hpp"
#include "support/fixtures.hpp"
#include "support/process.hpp"

// After the backend's header, which asks for a later OpenCL version than this one's default.
#include <tandem/opencl.hpp>

namespace tandem::test {
namespace {

using ::testing::ElementsAre;

/// a + b, where b may broadcast. It masks nothing, and `body` may spoil the OpenCL side.
class Sum final : public ICLKernel {
public:
    explicit Sum(std::string body = "") : body_(std::move(body)) {}

    std::string name() const override { return "sum"; }
    TensorType infer(std::span<const TensorType> inputs) const override { return inputs[0]; }

    KernelConfiguration configure(std::span<const TensorType>,
                                  const TensorType& output) const override {
        return {.source = R"(#include "helpers.h"
                    kernel void sum(TENSOR(a), TENSOR(b), TENSOR(out)) {
                        const int x = get_global_id(0);
                        int value = *ELEMENT(int, a, x, 0, 0) + *ELEMENT(int, b, x, 0, 0);
                        DEBUG_ASSERT(get_global_size(0) == 3);
                        BODY;
                        *ELEMENT(int, out, x, 0, 0) = value;
                    })",
                .defines = {{"BODY", body_}},
                .items = {output.shape[0], 1, 1},
                .lws_hint = {2, 1, 1}};
    }

    void run_on_cpu(std::span<const HostTensor> in, const HostTensor& out) const override {
        for (int64_t i = 0; i < out.type.shape[0]; ++i) {
            static_cast<int*>(out.data)[i] = static_cast<int*>(in[0].data)[i] +
                                             static_cast<int*>(in[1].data)[i % in[1].type.shape[0]];
        }
    }

private:
    std::string body_;
};

Tensor sum_on(const Device& device, const std::string& body = "") {
    return run_kernel(std::make_shared<Sum>(body),
                      {Tensor::from(device, {3}, {1, 2, 3}), Tensor::from(device, {1}, {10})});
}

TANDEM_ON_EACH_BACKEND(OwnKernel);

TEST_P(OwnKernel, RunsEagerly) {
    EXPECT_THAT(sum_on(device()).to_vector<int>(), ElementsAre(11, 12, 13));
}

TEST(OwnKernels, AFaultIsCaughtByTheCheckAndByTheTuner) {
    TANDEM_NEED_OPENCL();
    const Tensor x = Tensor::from(cpu_device(), {3}, {1, 2, 3});
    const auto function = [](const std::vector<Tensor>& in) {
        return std::vector<Tensor>{
            run_kernel(std::make_shared<Sum>("value += x == 2"), {in[0], in[0]})};
    };
    const Model model = Model::trace(function, {x.type()});
    EXPECT_FALSE(check(model.compile(opencl_device().value()), {x}).passed);
    EXPECT_ERROR(device_failure,
                 model.compile(opencl_device().value(), {.tuning = {TuningMode::rapid}}),
                 "no kernel agrees");
    EXPECT_ERROR(device_failure, sum_on(opencl_device().value(), "no_such_name"), "no_such_name");
}

TEST(OwnKernels, PrintAndAssertOnlyInDebugMode) {
    TANDEM_NEED_OPENCL();
    const auto output_with = [](const char* debug) {
        setenv("TANDEM_OPENCL_DEBUG", debug, 1);
        const Device device = Device::open("opencl");
        unsetenv("TANDEM_OPENCL_DEBUG");
        ::testing::internal::CaptureStdout();
        sum_on(device, R"(DEBUG_PRINT(("got %d\n", value)); DEBUG_ASSERT(value < 13))")
            .to_vector<int>();
        return ::testing::internal::GetCapturedStdout();
    };
    EXPECT_EQ(output_with("0"), "");
    const std::string output = output_with("1");
    EXPECT_THAT(output, HasSubstr("got 12\n"));
    EXPECT_THAT(output, HasSubstr("item (2, 0, 0): value < 13"));
    EXPECT_THAT(output, ::testing::Not(HasSubstr("get_global_size")))
        << "there were dummy work items";
}

TEST(OwnKernels, TheExampleRuns) {
    TANDEM_NEED_OPENCL();
    const Scratch cache;
    EXPECT_EQ(run_program("own_kernel", {}, {"TANDEM_CACHE_DIR=" + (cache / "").string()}).out,
              "second element: 2\ncross-check passed\n");
    EXPECT_THAT(read_file(cache / "tuning.json"), HasSubstr("emphasis code"));
}

TEST(Interop, TandemWorksOnAnothersQueueAndBuffer) {
    TANDEM_NEED_OPENCL();
    using namespace opencl;
    const cl::Device id(cl_device_of(opencl_device().value()), true);
    const cl::Context context(id);
    const cl::CommandQueue queue(context, id);
    const cl::Buffer buffer(context, CL_MEM_READ_WRITE, 12);
    std::array values{1, 2, 3};
    ASSERT_EQ(queue.enqueueWriteBuffer(buffer, CL_FALSE, 0, 12, values.data()), CL_SUCCESS);

    const Device device = adopt_queue(queue());
    EXPECT_EQ(cl_queue_of(device), queue());
    EXPECT_EQ(cl_context_of(device), context());
    const Tensor doubled = adopt_buffer(device, buffer(), {DType::i32, {3}}) * 2;
    ASSERT_EQ(queue.enqueueReadBuffer(cl::Buffer(cl_mem_of(doubled), true), CL_TRUE, 0, 12,
                                      values.data()),
              CL_SUCCESS);
    EXPECT_THAT(values, ElementsAre(2, 4, 6));
    EXPECT_THAT(
        adopt_buffer(adopt_context(context(), id()), buffer(), {DType::i32, {2}}).to_vector<int>(),
        ElementsAre(1, 2));

    EXPECT_ERROR(invalid_argument, adopt_buffer(device, buffer(), {DType::i32, {4}}),
                 "has 12 bytes, but the tensor needs 16");
    EXPECT_ERROR(invalid_argument,
                 adopt_buffer(opencl_device().value(), buffer(), {DType::i32, {3}}),
                 "another context");
    EXPECT_ERROR(
        invalid_argument,
        adopt_queue(cl::CommandQueue(context, id, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)()),
        "in order");
    EXPECT_ERROR(invalid_argument, cl_queue_of(cpu_device()), "not an OpenCL device");
}

}  // namespace
}  // namespace tandem::test
