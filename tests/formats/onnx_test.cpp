#include "naive.hpp"
#include "onnx_writer.hpp"
#include "support/fixtures.hpp"

namespace tandem::test {
namespace {

Array run(const Model& model, const Array& input, const Device& device = cpu_device()) {
    return download(model.compile(device).run({upload(device, input)}).at(0));
}

OnnxWriter from_x(const Index& shape, int opset = 20) {
    return OnnxWriter(opset).input("x", shape).output("y");
}

TANDEM_ON_EACH_BACKEND(Onnx);

TEST_P(Onnx, APyTorchExportGivesPyTorchsResultsAtAnyBatchSize) {
    const Plan plan = Model::load(source_file("examples/data/digits.onnx")).compile(device());
    const Tensor images = load_tensor(cpu_device(), source_file("tests/data/digits_images.npy"));
    const Tensor logits = load_tensor(cpu_device(), source_file("tests/data/digits_logits.npy"));
    for (const int batch : {3, 1, 3}) {
        const Array result = download(plan.run({slice(images, {{0, 0, batch}})})[0]);
        EXPECT_EQ(
            difference(result, download(slice(logits, {{0, 0, batch}})), {.of_largest = 1e-5}), "");
    }
}

TEST_P(Onnx, SoftmaxBeforeOpset13SpansTheLaterAxes) {
    Array x = random({2, 12});
    Array expected = naive::softmax(x, 1, false);
    x.shape = expected.shape = {2, 3, 4};
    const Model model = load(from_x({2, 3, 4}, 11).node("Softmax", {"x"}, {"y"}));
    EXPECT_EQ(difference(run(model, x, device()), expected, {.relative = 1e-5}), "");
}

TEST_P(Onnx, RawWeightsWorkAtEveryAlignment) {
    const Array x = random({2, 5});
    const Array w = random({5, 5});
    for (const char* name : {"w", "ww", "www", "wwww"}) {
        const Model model =
            load(from_x({2, 5}).weights(name, w).node("MatMul", {"x", name}, {"y"}));
        EXPECT_EQ(difference(run(model, x, device()), naive::matmul(x, w), {.of_largest = 1e-6}),
                  "");
    }
}

TEST(OnnxImport, ShapeArithmeticFoldsAndNodesMayBeOutOfOrder) {
    const Model model =
        load(from_x({-1, 3, 2})
                 .node("Reshape", {"x", "target"}, {"y"})
                 .node("Concat", {"batch", "rest"}, {"target"}, {{"axis", int64_t{0}}})
                 .node("Gather", {"shape", "zero"}, {"batch"})
                 .node("Shape", {"x"}, {"shape"})
                 .integers("zero", {0})
                 .integers("rest", {-1}));
    EXPECT_EQ(to_string(model.inputs()[0]), "f32[n, 3, 2]");
    EXPECT_EQ(difference(run(model, counting({4, 3, 2})), counting({4, 6})), "");
}

TEST(OnnxImport, AttributesAndInputsMeanWhatTheirOpsetSays) {
    const Array x = counting({2, 3});
    const Array clipped{{2, 3}, {1, 1, 2, 3, 4, 5}};
    EXPECT_EQ(
        difference(run(load(from_x({2, 3}, 9).node("Clip", {"x"}, {"y"}, {{"min", 1.0F}})), x),
                   clipped),
        "");
    EXPECT_EQ(
        difference(
            run(load(
                    from_x({2, 3}).weights("low", {{}, {1}}).node("Clip", {"x", "low", ""}, {"y"})),
                x),
            clipped),
        "");
    const Array means{{2, 1}, {1, 4}};
    EXPECT_EQ(
        difference(
            run(load(from_x({2, 3}, 17).node("ReduceMean", {"x"}, {"y"}, {{"axes", Index{1}}})), x),
            means),
        "");
    EXPECT_EQ(
        difference(
            run(load(from_x({2, 3}, 18).integers("a", {-1}).node("ReduceMean", {"x", "a"}, {"y"})),
                x),
            means),
        "");
}

TEST(OnnxImport, WeightsThatAreAlsoListedAsInputsAreNotInputs) {
    const Model model =
        load(from_x({1}).input("w", {1}).weights("w", {{1}, {5}}).node("Add", {"x", "w"}, {"y"}));
    EXPECT_EQ(difference(run(model, {{1}, {2}}), {{1}, {7}}), "");
}

TEST(OnnxImport, ExternalDataIsReadFromTheModelsFolderOnly) {
    const Scratch folder;
    const std::array values{9.0F, 1.0F, 2.0F};
    const std::string_view bytes(reinterpret_cast<const char*>(values.data()), sizeof(values));
    folder.write("model/data/w.bin", bytes);
    const std::filesystem::path outside = folder.write("secret.bin", bytes);
    std::filesystem::create_symlink(outside, folder / "model/link.bin");
    const auto with_data = [&](const std::string& file, int offset) {
        const auto writer =
            from_x({2}).external("w", {2}, file, offset).node("Add", {"x", "w"}, {"y"});
        return Model::load(folder.write("model/m.onnx", writer.bytes()));
    };
    EXPECT_EQ(difference(run(with_data("data/w.bin", 4), {{2}, {10, 20}}), {{2}, {11, 22}}), "");
    EXPECT_ERROR(bad_file, with_data("data/w.bin", 8), "is it cut off?");
    EXPECT_ERROR(bad_file, with_data("gone.bin", 0), "external data \"gone.bin\": cannot open it");
    for (const std::string& file : Names{"../secret.bin", outside, "link.bin"}) {
        EXPECT_ERROR(bad_file, with_data(file, 0), "outside the model's folder");
    }
}

TEST(OnnxImport, OneErrorListsEveryUnsupportedOperator) {
    const auto writer = from_x({1})
                            .node("Zap", {"x"}, {"a"})
                            .node("Relu", {"a"}, {"b"})
                            .node("Bend\n", {"b"}, {"c"})
                            .node("Zap", {"c"}, {"y"});
    EXPECT_ERROR(unsupported, load(writer), "not supported: Bend\\x0a, Zap (2 nodes)");
}

TEST(OnnxImport, BrokenGraphsAreRefusedWithTheCause) {
    const auto compile = [](const OnnxWriter& writer) { load(writer).compile(cpu_device()); };
    EXPECT_ERROR(bad_file, load(from_x({1}).node("Relu", {"z"}, {"y"})),
                 "\"z\" is used but never defined");
    EXPECT_ERROR(bad_file, load(from_x({1}).node("Relu", {"y"}, {"y"})), "cycle");
    EXPECT_ERROR(bad_file, load(from_x({1}).node("Relu", {"x"}, {"y"}).node("Abs", {"x"}, {"y"})),
                 "defined twice");
    EXPECT_ERROR(bad_file, load(from_x({1}).weights("y", {{3}, {1}})),
                 "f32[3] takes 12 bytes, but it has 4");
    EXPECT_ERROR(unsupported, load(from_x({1}, 5).node("Relu", {"x"}, {"y"})), "opset 5");
    EXPECT_ERROR(invalid_argument, compile(from_x({1}).node("Add", {"x"}, {"y"})),
                 "node \"y\": input 1 is missing");
    EXPECT_ERROR(invalid_argument,
                 compile(from_x({1}).node("Elu", {"x"}, {"y"}, {{"alpha", "big"}})),
                 "alpha must be one float");
    EXPECT_ERROR(invalid_argument, compile(from_x({2, 3}).node("MatMul", {"x", "x"}, {"y"})),
                 "node \"y\": matmul: the first input");
    EXPECT_ERROR(invalid_argument, compile(from_x({1}).node("Reshape", {"x", "x"}, {"y"})),
                 "input 1 must be integers");
}

TEST(OnnxImport, FilesThatAreNotWholeModelsAreRefused) {
    const Scratch folder;
    EXPECT_ERROR(bad_file, Model::load(folder / "none.onnx"),
                 "none.onnx: cannot open it: No such file");
    EXPECT_ERROR(bad_file, Model::load(folder / ""), "it is a folder");
    EXPECT_ERROR(bad_file, Model::load(folder.write("page.onnx", "<html>Not found</html>")),
                 "not an ONNX");
    const std::string whole =
        from_x({1}).weights("w", {{1}, {5}}).node("Add", {"x", "w"}, {"y"}).bytes();
    for (size_t length = 0; length < whole.size(); ++length) {
        EXPECT_ERROR(bad_file, Model::load(folder.write("cut.onnx", whole.substr(0, length))),
                     "cut.onnx: it ");
    }
}

}  // namespace
}  // namespace tandem::test
