// What a trace keeps of the tensors and models that its function uses.
#include "onnx_writer.hpp"
#include "support/fixtures.hpp"
#include "support/planned.hpp"

namespace tandem::test {
namespace {

Array result_of(const Model& model, const Tensors& inputs) {
    return download(model.compile(cpu_device()).run(inputs)[0]);
}

Model saved_and_loaded(const Model& model) { return Model::from_bytes(model.to_bytes()); }

TEST(Trace, ATensorIsCopiedOnceUntilItIsOverwritten) {
    Tensor step = Tensor::full(cpu_device(), {DType::f32, {1000}}, 1);
    const auto function = [&](const Tensors& x) {
        Tensor y = x[0];
        for (int i = 0; i < 20; ++i) {
            if (i == 10) {
                step.write(std::vector(1000, 2.0F));
            }
            y = y + step;
        }
        return Tensors{y};
    };
    const Plan plan = Model::trace(function, {step.type()}).compile(cpu_device());
    EXPECT_EQ(plan.prepare({step.shape()}).constant_bytes, 2 * step.type().bytes());
    EXPECT_EQ(plan.run({step})[0].to_vector<float>(), std::vector(1000, 32.0F));
}

TEST(Trace, ATensorThatIsGivenToALoadedModelIsCopied) {
    OnnxWriter writer;
    writer.input("x", {1000}).input("fixed", {1000}).output("y");
    writer.weights("w", generate({1000}, DType::f32, [](const Index&) { return 3; }));
    writer.node("Mul", {"fixed", "w"}, {"scaled"}).node("Add", {"x", "scaled"}, {"y"});
    const Scratch folder;
    const Model inner = Model::load(folder.write("m.onnx", writer.bytes()));
    Tensor fixed = Tensor::full(cpu_device(), {DType::f32, {1000}}, 1);
    const Model outer =
        Model::trace([&](const Tensors& x) { return inner({x[0], fixed}); }, {fixed.type()});
    fixed.write(std::vector(1000, 5.0F));
    EXPECT_EQ(outer.compile(cpu_device()).run({fixed})[0].to_vector<float>(),
              std::vector(1000, 8.0F));
}

TEST(Trace, ATracedModelFoldsItsWorkOnAnInputThatIsFixed) {
    const auto product = [](const Tensors& x) { return Tensors{matmul(x[0], tanh(exp(x[1])))}; };
    const Tensors inputs{constant({2, 8}, DType::f16), constant({8, 8}, DType::f16)};
    const Model inner = Model::trace(product, {inputs[0].type(), inputs[1].type()});
    const Model outer = Model::trace([&](const Tensors& x) { return inner({x[0], inputs[1]}); },
                                     {inputs[0].type()});
    EXPECT_EQ(outer.operator_counts(), (std::map<std::string, int>{{"matmul", 1}}));
    EXPECT_EQ(difference(result_of(outer, {inputs[0]}), download(product(inputs)[0])), "");
}

TEST(Trace, AQuantisationThatBroadcastsItsInputIsSaved) {
    const Tensor x = Tensor::from(cpu_device(), {1, 2}, {4.0F, 8.0F});
    const auto function = [](const Tensors& in) {
        return Tensors{quantize(in[0], Tensor::from(cpu_device(), {2, 1}, {1.0F, 2.0F}),
                                Tensor::full(cpu_device(), {DType::u8, {}}, 1))};
    };
    EXPECT_EQ(difference(result_of(saved_and_loaded(Model::trace(function, {x.type()})), {x}),
                         {{2, 2}, {5, 9, 3, 5}, DType::u8}),
              "");
}

TEST(Trace, AChainWhoseEndsShareANameIsSaved) {
    const Scratch folder;
    const auto negation = [&](const char* from, const char* to) {
        return Model::load(folder.write(
            from, OnnxWriter().input(from, {1}).node("Neg", {from}, {to}).output(to).bytes()));
    };
    const Model chain = saved_and_loaded(negation("a", "b").then(negation("b", "a")));
    EXPECT_EQ(difference(result_of(chain, {Tensor::from(cpu_device(), {1}, {3.0F})}), {{1}, {3}}),
              "");
}

}  // namespace
}  // namespace tandem::test
