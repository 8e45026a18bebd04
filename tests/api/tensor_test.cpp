#include <clocale>
#include <locale>

#include "support/fixtures.hpp"

namespace tandem::test {
namespace {

using ::testing::ElementsAre;

Tensor zeros(const Shape& shape, DType dtype = DType::f32) {
    return Tensor::full(cpu_device(), {dtype, shape}, 0);
}

TANDEM_ON_EACH_BACKEND(Eager);

TEST_P(Eager, ValuesComeBackFromAnyContiguousRange) {
    const std::array<std::int16_t, 3> values{-1, 2, 3};
    const Tensor x = Tensor::from(device(), {3, 1}, values);
    EXPECT_EQ(to_string(x.type()), "i16[3, 1]");
    EXPECT_THAT(x.to_vector<std::int16_t>(), ElementsAre(-1, 2, 3));
    EXPECT_THAT(x.to(cpu_device()).to(device()).to_vector<std::int16_t>(), ElementsAre(-1, 2, 3));
    EXPECT_THAT(Tensor::from(device(), {2}, {true, false}).to_vector<bool>(),
                ElementsAre(true, false));
}

TEST_P(Eager, OverwrittenWeightsGiveTheNewProduct) {
    const Tensor x = Tensor::from(device(), {1, 2}, {1.0F, 2.0F});
    Tensor weights = Tensor::from(device(), {2, 1}, {3.0F, 4.0F});
    const Tensor before = matmul(x, weights);
    weights.write(std::array{5.0F, 6.0F});
    EXPECT_THAT(matmul(x, weights).to_vector<float>(), ElementsAre(17));
    EXPECT_THAT(before.to_vector<float>(), ElementsAre(11));
}

TEST_P(Eager, NumbersTakeTheTensorsType) {
    const Tensor x = Tensor::from<std::uint8_t>(device(), {2}, {0x0f, 0xaa});
    EXPECT_THAT((x & 0x3c).to_vector<std::uint8_t>(), ElementsAre(0x0c, 0x28));
    EXPECT_ERROR(invalid_argument, x + 256, "add: the number 256 does not fit the type u8");
    EXPECT_ERROR(invalid_argument, x * 0.5, "the number 0.5 does not fit");
    EXPECT_ERROR(invalid_argument, x - -1, "the number -1 does not fit");
}

TEST_P(Eager, ADecimalCommaLocaleChangesNothing) {
    struct Commas : std::numpunct<char> {
        char do_decimal_point() const override { return ','; }
        char do_thousands_sep() const override { return '.'; }
        std::string do_grouping() const override { return "\3"; }
    };
    const std::locale before = std::locale::global(std::locale(std::locale::classic(), new Commas));
    std::setlocale(LC_ALL, "de_DE.UTF-8");  // The C library's too, where that is installed.
    const Device fresh = Device::open(device().info().id);
    const auto result =
        leaky_relu(Tensor::from(fresh, {2}, {-100.0F, 3.0F}), 0.04F).to_vector<float>();
    std::locale::global(before);
    EXPECT_THAT(result, ElementsAre(-4, 3));
}

TEST_P(Eager, AnImpossibleAllocationIsAnError) {
    EXPECT_ERROR(out_of_memory, Tensor::full(device(), {DType::f32, {1 << 28, 1 << 27}}, 0),
                 "cannot allocate");
}

TEST(Tensor, BadContentsAreRefused) {
    EXPECT_ERROR(invalid_argument, Tensor::from(cpu_device(), {2, 2}, {1.0F}),
                 "f32[2, 2] has 4 values, not 1");
    EXPECT_ERROR(invalid_argument, zeros({2, -3}), "negative extent");
    EXPECT_ERROR(invalid_argument, zeros({1 << 30, 1 << 30, 1 << 30}), "too many elements");
    EXPECT_ERROR(invalid_argument, zeros({1, 1, 1, 1, 1, 1, 1, 1, 1}), "at most 8 axes");
    EXPECT_ERROR(invalid_argument, zeros({2}).to_vector<int>(), "holds f32, not i32");
    EXPECT_ERROR(
        invalid_argument,
        Tensor::wrap_const_bytes(cpu_device(), {DType::boolean, {1}}, std::array{std::byte{2}}),
        "0 or 1");
    EXPECT_ERROR(invalid_argument, relu(Tensor()), "the Tensor is empty");
}

TEST(Operators, ErrorsGiveTheRuleAndTheValues) {
    const Tensor planes = zeros({1, 64, 8, 8});
    const Tensor filters = zeros({4, 64, 3, 3});
    EXPECT_ERROR(invalid_argument, conv(planes, zeros({128, 32, 3, 3})),
                 "conv: the input has 64 channels, but weights of shape [128, 32, 3, 3] with "
                 "groups = 1 need 32");
    EXPECT_ERROR(invalid_argument, conv(planes, filters, zeros({5})),
                 "the bias must have the shape [4], not [5]");
    EXPECT_ERROR(invalid_argument, conv(planes, filters, {}, {.strides = {0, 1}}),
                 "strides must be from 1");
    EXPECT_ERROR(invalid_argument, conv(planes, filters, {}, {.pads = {1, 1}}),
                 "pads needs 4 values");
    EXPECT_ERROR(invalid_argument, conv(planes, filters, {}, {.groups = 0}),
                 "groups must be positive");
    EXPECT_ERROR(invalid_argument, conv(planes, filters, {}, {.dilations = {9, 1}}),
                 "spans 19 cells");
    EXPECT_ERROR(invalid_argument, conv(zeros({1, 1, 2, 2, 2}), zeros({1, 1, 1, 1})),
                 "needs weights of rank 5");
    EXPECT_ERROR(invalid_argument, max_pool(planes, {}), "max_pool: the kernel size must be given");
    EXPECT_ERROR(invalid_argument, max_pool(planes, {.kernel = {2, 2}, .pads = {2, 0, 0, 0}}),
                 "a pad of 2");
    EXPECT_ERROR(invalid_argument, matmul(zeros({2, 3}), zeros({4, 5})),
                 "has 3 columns, but the second, [4, 5], has 4");
    EXPECT_ERROR(invalid_argument, gemm(zeros({1, 3}), zeros({3, 5}), zeros({2, 5})),
                 "does not broadcast to [1, 5]");
    EXPECT_ERROR(invalid_argument, zeros({2, 3}) + zeros({4}),
                 "add: the shapes [2, 3] and [4] do not broadcast");
    EXPECT_ERROR(invalid_argument, zeros({2}) + zeros({2}, DType::i32),
                 "one type, not f32 and i32");
    EXPECT_ERROR(invalid_argument, zeros({2}) & zeros({2}),
                 "bitwise_and: takes integers or bool, not f32");
    EXPECT_ERROR(invalid_argument, exp(zeros({2}, DType::i8)), "exp: takes floats, not i8");
    EXPECT_ERROR(invalid_argument, top_k(planes, 99), "cannot take 99 of");
    EXPECT_ERROR(invalid_argument, attention(planes, planes, filters), "do not go with the values");
    EXPECT_ERROR(invalid_argument, sum(planes, {4}),
                 "sum: axis 4 is out of range for a tensor of rank 4");
    EXPECT_ERROR(invalid_argument, mean(planes, {1, -3}), "axis 1 is named twice");
    EXPECT_ERROR(invalid_argument, reshape(planes, {5, -1}), "4096 elements");
    EXPECT_ERROR(invalid_argument, transpose(planes, {0, 1, 1, 2}), "each axis");
    EXPECT_ERROR(invalid_argument, concat({planes, filters}, 1), "may differ only on axis 1");
    EXPECT_ERROR(invalid_argument, slice(planes, {{.step = 0}}), "slice: a step cannot be 0");
    EXPECT_ERROR(invalid_argument, pad(zeros({3}), {-2, -2}), "crop more than");
    EXPECT_ERROR(invalid_argument,
                 batch_norm(planes, zeros({3}), zeros({64}), zeros({64}), zeros({64})),
                 "64 channels, but the scale is [3]");
}

TEST(Operators, InputsMustShareADevice) {
    TANDEM_NEED_OPENCL();
    EXPECT_ERROR(invalid_argument, zeros({2}) + zeros({2}).to(opencl_device().value()),
                 "Tensor::to");
}

TEST(Device, BadNamesAndOptionsAreRefused) {
    EXPECT_ERROR(invalid_argument, Device::open("cuda"), "unknown device \"cuda\"");
    EXPECT_ERROR(invalid_argument, Device::open("opencl:"), "unknown device");
    EXPECT_ERROR(device_unavailable, Device::open("opencl:99"), "no OpenCL device \"99\"");
    EXPECT_ERROR(device_unavailable, Device::open("opencl:no such maker"), "no such maker");
    EXPECT_ERROR(invalid_argument, Device::open("cpu", {.cpu_isa = "mmx"}),
                 "unknown instruction set \"mmx\"");
    EXPECT_ERROR(invalid_argument, Device::open("cpu", {.threads = -1}), "threads");
}

TEST(Device, OpensByIndexOrByPartOfItsName) {
    TANDEM_NEED_OPENCL();
    const DeviceInfo listed = Device::list().devices.back();
    EXPECT_EQ(Device::open(listed.id).info().name, listed.name);
    std::string part = listed.name.substr(1);
    std::transform(part.begin(), part.end(), part.begin(),
                   [](unsigned char letter) { return std::toupper(letter); });
    EXPECT_EQ(Device::open("OpenCL:" + part).info().name, listed.name);
    EXPECT_NE(Device::open("auto").info().kind, DeviceKind::opencl_cpu);
}

}  // namespace
}  // namespace tandem::test
