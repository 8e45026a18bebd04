// Tensors over the caller's memory, outputs into the caller's tensors, and models in memory.
#include <array>

#include "files.hpp"
#include "onnx_writer.hpp"
#include "support/fixtures.hpp"
#include "test_case.hpp"

namespace tandem::test {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;

template <class Range>
Tensor over(Range&& values, const Shape& shape) {
    return Tensor::wrap(cpu_device(), shape, std::forward<Range>(values));
}

/// Gives x reversed, and x + 1.
Plan two_outputs(const Device& device) {
    const auto function = [](const Tensors& x) -> Tensors {
        return {slice(x[0], {{.step = -1}}), x[0] + 1};
    };
    return Model::trace(function, {{DType::f32, {3}}}).compile(device);
}

TANDEM_ON_EACH_BACKEND(OwnMemory);

TEST(Wrapping, SharesTheMemoryBothWays) {
    std::vector<float> values{1, 2, 3};
    Tensor tensor = over(values, {3});
    EXPECT_EQ(tensor.data(), values.data());
    values[0] = 7;
    EXPECT_THAT((tensor * 2).to_vector<float>(), ElementsAre(14, 4, 6));
    tensor.write(std::array{4.0F, 5.0F, 6.0F});
    EXPECT_THAT(values, ElementsAre(4, 5, 6));
}

TEST(Wrapping, HoldsTheOwnerWhileAnyViewLives) {
    auto values = std::make_shared<std::array<float, 4>>();
    const std::weak_ptr watch = values;
    Tensor view = reshape(Tensor::wrap_bytes(cpu_device(), {DType::f32, {4}},
                                             std::as_writable_bytes(std::span(*values)), values),
                          {2, 2});
    values.reset();
    EXPECT_FALSE(watch.expired());
    view = {};
    EXPECT_TRUE(watch.expired());
}

TEST(Wrapping, RefusesWhatCannotBeUsedInPlace) {
    const std::array<float, 4> fixed{};
    EXPECT_ERROR(invalid_argument, reshape(over(fixed, {4}), {2, 2}).write(fixed), "read-only");
    EXPECT_ERROR(invalid_argument, over(fixed, {5}), "has 5 values, not 4");
    EXPECT_ERROR(invalid_argument,
                 Tensor::wrap_const_bytes(cpu_device(), {DType::f32, {2}},
                                          std::as_bytes(std::span(fixed)).subspan(1, 8)),
                 "aligned to 4 bytes");
    TANDEM_NEED_OPENCL();
    EXPECT_ERROR(invalid_argument, Tensor::wrap(*opencl_device(), {4}, fixed), "only the CPU");
    EXPECT_ERROR(invalid_argument, over(fixed, {4}).to(*opencl_device()).data(), "no address");
}

TEST_P(OwnMemory, OutputsGoIntoTensorsOnEitherDevice) {
    const std::array x{1.0F, 2.0F, 3.0F};
    std::array<float, 5> padded{9, 9, 9, 9, 9};
    const Tensor on_device = Tensor::full(device(), {DType::f32, {3}}, 0);
    two_outputs(device()).run_into({over(x, {3})},
                                   {over(std::span(padded).subspan(1, 3), {3}), on_device});
    EXPECT_THAT(padded, ElementsAre(9, 3, 2, 1, 9));
    EXPECT_THAT(on_device.to_vector<float>(), ElementsAre(2, 3, 4));
}

TEST_P(OwnMemory, AMappedTensorIsReadAndWrittenOnTheHost) {
    const Tensor x = Tensor::from(device(), {3}, std::array{1.0F, 2.0F, 3.0F}) * 2;
    {
        Tensor mapped = x.map();
        EXPECT_THAT(std::span(static_cast<const float*>(mapped.data()), 3), ElementsAre(2, 4, 6));
        mapped.write(std::array{7.0F, 8.0F, 9.0F});
        if (GetParam() != "cpu") {
            EXPECT_ERROR(invalid_argument, x + 1, "mapped");
        }
    }
    EXPECT_THAT((x + 1).to_vector<float>(), ElementsAre(8, 9, 10));
}

TEST_P(OwnMemory, AnOutputMayBeOrOverlapAnInput) {
    const Plan plan = two_outputs(device());
    const Tensor x = Tensor::from(device(), {3}, {1.0F, 2.0F, 3.0F});
    const Tensor y = x * 0;
    plan.run_into({x}, {x, y});
    EXPECT_THAT(x.to_vector<float>(), ElementsAre(3, 2, 1));
    EXPECT_THAT(y.to_vector<float>(), ElementsAre(2, 3, 4));

    std::array<float, 4> both{1, 2, 3, 4};
    plan.run_into({over(std::span(both).first(3), {3})}, {over(std::span(both).last(3), {3}), y});
    EXPECT_THAT(both, ElementsAre(1, 3, 2, 1));
}

TEST_P(OwnMemory, WrongOutputsAreRefusedAndNoneIsWritten) {
    const Plan plan = two_outputs(device());
    const std::array x{1.0F, 2.0F, 3.0F};
    std::array<float, 3> good{};
    std::array<float, 4> long_one{};
    const auto run = [&](const Tensors& outputs) { plan.run_into({over(x, {3})}, outputs); };
    EXPECT_ERROR(invalid_argument, run({over(good, {3})}), "gives 2 outputs, not 1");
    EXPECT_ERROR(invalid_argument, run({over(good, {3}), over(good, {3})}), "overlap");
    EXPECT_ERROR(invalid_argument, run({over(good, {3}), over(x, {3})}),
                 "\"output_1\" is read-only");
    EXPECT_ERROR(invalid_argument, run({over(good, {3}), over(long_one, {4})}),
                 "is f32[3], but the tensor for it is f32[4]");
    EXPECT_THAT(good, Each(0));
}

TEST_P(OwnMemory, AnOutputsSizeMayDependOnTheData) {
    const std::string file =
        OnnxWriter().input("x", {3}).node("NonZero", {"x"}, {"y"}).output("y").bytes();
    std::array<int64_t, 2> places{};
    Model::from_bytes({bytes_of(file)})
        .compile(device())
        .run_into({Tensor::from(device(), {3}, {5.0F, 0.0F, 5.0F})}, {over(places, {1, 2})});
    EXPECT_THAT(places, ElementsAre(0, 2));
}

TEST_P(OwnMemory, AModelsBytesAreCopiedOrHeldAndNeverChanged) {
    const Array weights = counting({100'000});
    const std::string file = OnnxWriter()
                                 .input("x", {1})
                                 .weights("w", weights)
                                 .node("Mul", {"x", "w"}, {"y"})
                                 .output("y")
                                 .bytes();
    const auto fault = [&](const Model& model) {
        return difference(
            download(model.compile(device()).run({Tensor::from(device(), {1}, {1.0F})})[0]),
            weights);
    };
    auto text = std::make_shared<std::string>(file);
    const Model held = Model::from_bytes({.onnx = bytes_of(*text), .owner = text});
    const Model copied = Model::from_bytes({bytes_of(*text)});
    EXPECT_EQ(held.to_bytes().onnx.data(), bytes_of(*text).data());
    EXPECT_EQ(fault(held), "");
    EXPECT_TRUE(*text == file);
    text->assign(text->size(), 0);
    EXPECT_EQ(fault(copied), "");
    EXPECT_EQ(fault(copied), "");
}

TEST(ModelsInMemory, ExternalDataTravelsWithTheModel) {
    const std::string file = OnnxWriter()
                                 .input("x", {2})
                                 .external("w", {2}, "w.bin", 0)
                                 .node("Add", {"x", "w"}, {"y"})
                                 .output("y")
                                 .bytes();
    EXPECT_ERROR(bad_file, Model::from_bytes({bytes_of(file)}), "\"w.bin\": it was not given");
    EXPECT_ERROR(bad_file, Model::from_bytes({}), "the model in memory: it is empty");
    const ModelBytes bytes = [&] {
        const Scratch folder;
        folder.write("w.bin", {"\0\0\x80\x3f\0\0\0\x40", 8});
        return Model::load(folder.write("m.onnx", file)).to_bytes();
    }();
    const Tensor x = Tensor::from(cpu_device(), {2}, {10.0F, 20.0F});
    EXPECT_THAT(Model::from_bytes(bytes).compile(cpu_device()).run({x})[0].to_vector<float>(),
                ElementsAre(11, 22));
}

/// Runs a trial as a traced model that has been through ONNX, with its tensors at the least
/// alignment.
std::string fault_as_onnx(const TestCase& test_case) {
    std::vector<std::vector<std::byte>> memory;
    const auto unaligned = [&](const Array& array) {
        const TensorType type{array.dtype, array.shape};
        auto& block = memory.emplace_back(type.bytes() + size_of(type.dtype));
        return Tensor::wrap_bytes(cpu_device(), type,
                                  std::span(block).subspan(size_of(type.dtype)));
    };
    Tensors inputs;
    std::vector<TensorType> types;
    for (const Array& array : test_case.inputs) {
        inputs.push_back(unaligned(array));
        types.push_back(inputs.back().type());
        upload(cpu_device(), array)
            .read_bytes({static_cast<std::byte*>(inputs.back().data()), types.back().bytes()});
    }
    try {
        const Model traced =
            Model::trace([&](const Tensors& x) { return Tensors{test_case.operation(x)}; }, types);
        const Tensor output = unaligned(test_case.expected);
        Model::from_bytes(traced.to_bytes()).compile(cpu_device()).run_into(inputs, {output});
        return difference(download(output), test_case.expected, test_case.tolerance);
    } catch (const Error& error) {
        const std::string message = error.what();
        return message.ends_with("eagerly but not traced") ? "" : message;
    }
}

TEST(ModelsInMemory, EveryOperatorOfATracedModelSurvivesAsOnnx) {
    for (const TestSuite& suite : all_suites()) {
        restart_random();
        const TestCases test_cases = suite.test_cases();
        const size_t step = full_run() ? 1 : test_cases.size() / 12 + 1;
        for (size_t i = 0; i < test_cases.size(); i += step) {
            if (const std::string fault = fault_as_onnx(test_cases[i]); !fault.empty()) {
                ADD_FAILURE() << suite.name << ", trial " << i << ": " << fault;
                break;
            }
        }
    }
}

}  // namespace
}  // namespace tandem::test
