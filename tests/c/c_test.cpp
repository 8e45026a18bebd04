#include <tandem/tandem.h>

#include <array>
#include <thread>

#include "onnx_writer.hpp"
#include "support/fixtures.hpp"

namespace tandem::test {
namespace {

using ::testing::ElementsAre;

#define EXPECT_OK(call) EXPECT_EQ(call, TANDEM_OK) << tandem_last_error()
#define EXPECT_STATUS(status, call, text) \
    EXPECT_EQ(call, status);              \
    EXPECT_THAT(tandem_last_error(), HasSubstr(text))

/// A plan of y = relu(x) for f32[n, 2], and an input for it.
class CApi : public ::testing::Test {
protected:
    void SetUp() override {
        const std::string file =
            OnnxWriter().input("x", {-1, 2}).node("Relu", {"x"}, {"y"}).output("y").bytes();
        EXPECT_OK(tandem_device_open("cpu", 1, &device));
        EXPECT_OK(tandem_model_from_bytes(file.data(), file.size(), &model));
        EXPECT_OK(
            tandem_model_compile(model, device, TANDEM_PRECISION_F32, TANDEM_NO_FALLBACK, &plan));
        EXPECT_OK(tandem_tensor_create(device, &type, values.data(), sizeof(values), &input));
    }

    void TearDown() override {
        tandem_device_release(device);
        tandem_model_release(model);
        tandem_plan_release(plan);
        tandem_tensor_release(input);
    }

    tandem_type type{TANDEM_F32, 2, {1, 2}};
    std::array<float, 2> values{-1, 2};
    tandem_device* device = nullptr;
    tandem_model* model = nullptr;
    tandem_plan* plan = nullptr;
    tandem_tensor* input = nullptr;
};

TEST_F(CApi, DescribesDevicesAndModels) {
    size_t count = 99;
    EXPECT_OK(tandem_opencl_device_count(&count));
    EXPECT_EQ(count > 0, opencl_device().has_value());
    EXPECT_STREQ(tandem_device_id(device), "cpu");
    EXPECT_EQ(tandem_model_input_count(model), 1);
    const char* name = nullptr;
    EXPECT_OK(tandem_model_input(model, 0, &name, &type));
    EXPECT_STREQ(name, "x");
    EXPECT_THAT(std::vector(type.shape, type.shape + type.rank), ElementsAre(-1, 2));
    EXPECT_OK(tandem_model_output(model, 0, nullptr, &type));
    EXPECT_EQ(type.rank, -1);
    EXPECT_STATUS(TANDEM_INVALID_ARGUMENT, tandem_model_output(model, 1, &name, &type),
                  "the model has 1");
}

TEST_F(CApi, APlanRunsAfterItsModelAndDeviceAreReleased) {
    std::array<float, 2> own{};
    tandem_tensor* output = nullptr;
    EXPECT_OK(tandem_tensor_wrap(device, &type, own.data(), sizeof(own), &output));
    tandem_model_release(std::exchange(model, nullptr));
    tandem_device_release(std::exchange(device, nullptr));
    EXPECT_OK(tandem_plan_run_into(plan, &input, 1, &output, 1));
    EXPECT_THAT(own, ElementsAre(0, 2));
    tandem_tensor_release(output);

    values = {3, -4};
    size_t bytes = 0;
    EXPECT_OK(tandem_tensor_write(input, values.data(), sizeof(values)));
    EXPECT_OK(tandem_plan_run(plan, &input, 1, &output, 1));
    EXPECT_OK(tandem_tensor_type(output, nullptr, &bytes));
    EXPECT_OK(tandem_tensor_read(output, own.data(), bytes));
    EXPECT_THAT(own, ElementsAre(3, 0));
    EXPECT_OK(tandem_plan_check(plan, &input, 1));
    tandem_tensor_release(output);
}

TEST_F(CApi, EachFailureHasAStatusAMessageAndNoHandle) {
    constexpr auto invalid = TANDEM_INVALID_ARGUMENT;
    tandem_model* other = model;
    EXPECT_STATUS(TANDEM_BAD_FILE, tandem_model_load("absent.onnx", &other), "absent.onnx");
    EXPECT_EQ(other, nullptr);
    tandem_device* none = nullptr;
    EXPECT_STATUS(TANDEM_DEVICE_UNAVAILABLE, tandem_device_open("opencl:abacus", 0, &none),
                  "abacus");
    EXPECT_STATUS(invalid, tandem_device_open(nullptr, 0, &none), "`name` is NULL");
    EXPECT_STATUS(invalid, tandem_device_open("cpu", 0, nullptr), "`device` is NULL");

    tandem_plan* no_plan = nullptr;
    EXPECT_STATUS(invalid, tandem_model_compile(model, device, 9, 0, &no_plan),
                  "9 is not a precision");
    EXPECT_STATUS(invalid, tandem_model_compile(model, device, 0, 4, &no_plan), "flags");

    tandem_tensor* tensor = input;
    EXPECT_STATUS(invalid, tandem_plan_run(plan, nullptr, 0, &tensor, 1), "takes 1 input");
    EXPECT_EQ(tensor, nullptr);
    EXPECT_STATUS(invalid, tandem_plan_check(plan, &tensor, 1), "`inputs[0]` is NULL");
    EXPECT_STATUS(invalid, tandem_plan_run(plan, &input, 1, &tensor, 0), "must be 1, not 0");
    EXPECT_STATUS(invalid, tandem_tensor_read(input, values.data(), 4), "has 2 values, not 1");
    EXPECT_STATUS(invalid, tandem_tensor_create(device, &type, nullptr, 8, &tensor),
                  "`data` is NULL");
    for (const tandem_type& wrong :
         {tandem_type{99, 0, {}}, {TANDEM_F32, 9, {}}, {TANDEM_F32, 1, {-2}}}) {
        EXPECT_EQ(tandem_tensor_create(device, &wrong, values.data(), 8, &tensor), invalid);
    }
}

TEST_F(CApi, OutputsMayNotOverwriteTheInputsHandles) {
    EXPECT_STATUS(TANDEM_INVALID_ARGUMENT, tandem_plan_run(plan, &input, 1, &input, 1), "overlaps");
    EXPECT_NE(input, nullptr);
}

TEST_F(CApi, EachThreadHasItsOwnMessage) {
    EXPECT_STATUS(TANDEM_INVALID_ARGUMENT, tandem_device_finish(nullptr), "`device`");
    std::thread([] {
        EXPECT_STREQ(tandem_last_error(), "");
        EXPECT_STATUS(TANDEM_INVALID_ARGUMENT, tandem_plan_check(nullptr, nullptr, 0), "`plan`");
    }).join();
    EXPECT_THAT(tandem_last_error(), HasSubstr("`device`"));
}

TEST_F(CApi, OptionsMayBeOlderOrNewerThanTheLibrary) {
    struct {
        tandem_options known;
        std::int64_t later;
    } options{};
    tandem_tensor* output = nullptr;
    const auto run = [&](size_t size) {
        tandem_tensor_release(output);
        options.known.size = size;
        return tandem_plan_run_with(plan, &input, 1, &options.known, &output, 1);
    };
    EXPECT_OK(run(sizeof(options)));
    options.later = 1;
    EXPECT_STATUS(TANDEM_UNSUPPORTED, run(sizeof(options)), "does not know");
    EXPECT_STATUS(TANDEM_INVALID_ARGUMENT, run(0), "set it to the struct's size");

    options.known.cancelled = [](void* asked) { return ++*static_cast<int*>(asked); };
    int asked = 0;
    options.known.context = &asked;
    EXPECT_OK(run(offsetof(tandem_options, cancelled)));
    EXPECT_EQ(run(sizeof(tandem_options)), TANDEM_CANCELLED);
    EXPECT_EQ(asked, 1);
    options.known.memory_limit = 4;
    EXPECT_EQ(run(offsetof(tandem_options, cancelled)), TANDEM_OUT_OF_MEMORY);

    tandem_device* other = nullptr;
    options.known.threads = -1;
    EXPECT_STATUS(TANDEM_INVALID_ARGUMENT, tandem_device_open_with("cpu", &options.known, &other),
                  "-1");
}

}  // namespace
}  // namespace tandem::test
