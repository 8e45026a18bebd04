// The files of tests/data were written by NumPy, onnx and safetensors.
#include "support/fixtures.hpp"

namespace tandem::test {
namespace {

std::filesystem::path data(const std::string& name) { return source_file("tests/data/" + name); }

TEST(TensorFiles, EachFormGivesTheSameValues) {
    for (const auto& [name, dtype] : {std::pair{"counting_f32.npy", DType::f32},
                                      {"counting_i16_fortran_big.npy", DType::i16},
                                      {"counting_f16_version3.npy", DType::f16},
                                      {"counting_i64.pb", DType::i64}}) {
        EXPECT_EQ(
            difference(download(load_tensor(cpu_device(), data(name))), counting({2, 3}, 0, dtype)),
            "")
            << name;
    }
}

TEST(TensorFiles, ASavedFileIsTheOneThatNumPyWrites) {
    const Scratch folder;
    for (const DType dtype : {DType::f32, DType::bf16}) {
        save_npy(folder / "x.npy", upload(cpu_device(), counting({2, 3}, 0, dtype)));
        EXPECT_EQ(read_file(folder / "x.npy"), read_file(data("counting_f32.npy")));
    }
    for (const Array& array :
         {random({}, DType::f64), random({3}, DType::boolean), random({0, 2}, DType::u16)}) {
        save_npy(folder / "x.npy", upload(cpu_device(), array));
        EXPECT_EQ(difference(download(load_tensor(cpu_device(), folder / "x.npy")), array), "");
    }
    EXPECT_ERROR(bad_file, save_npy(folder / "none/x.npy", upload(cpu_device(), random({1}))),
                 "cannot create it");
}

TEST(TensorFiles, SafetensorsGivesEveryTensor) {
    const auto tensors = load_safetensors(cpu_device(), data("two.safetensors"));
    ASSERT_EQ(tensors.size(), 2);
    EXPECT_EQ(difference(download(tensors.at("a")), counting({2, 3})), "");
    EXPECT_EQ(difference(download(tensors.at("b")), {{2}, {1, 0}, DType::boolean}), "");
}

TEST(TensorFiles, AFileThatIsCutOffAnywhereIsRefused) {
    const Scratch folder;
    const std::string npy = read_file(data("counting_f32.npy"));
    for (size_t length = 0; length < npy.size(); ++length) {
        EXPECT_ERROR(bad_file,
                     load_tensor(cpu_device(), folder.write("cut", npy.substr(0, length))),
                     "cut: ");
    }
    const std::string safe = read_file(data("two.safetensors"));
    for (size_t length = 0; length < safe.size(); ++length) {
        EXPECT_ERROR(bad_file,
                     load_safetensors(cpu_device(), folder.write("cut", safe.substr(0, length))),
                     "cut: ");
    }
}

TEST(TensorFiles, AShapeThatBreaksARuleIsTheFilesFault) {
    std::string npy = read_file(data("counting_f32.npy"));
    npy.replace(npy.find("(2, 3)"), 6, "(2,-3)");
    EXPECT_ERROR(bad_file, load_tensor(cpu_device(), Scratch().write("x.npy", npy)), "-3");
    std::string safe = read_file(data("two.safetensors"));
    safe.replace(safe.find("F32"), 3, "F64");
    EXPECT_ERROR(bad_file, load_safetensors(cpu_device(), Scratch().write("x", safe)),
                 "has 6 values");
}

TEST(TensorFiles, AnUnknownElementTypeIsNamed) {
    std::string file = read_file(data("counting_f32.npy"));
    file.replace(file.find("<f4"), 3, "<U1");
    EXPECT_ERROR(unsupported, load_tensor(cpu_device(), Scratch().write("x.npy", file)), "\"<U1\"");
}

}  // namespace
}  // namespace tandem::test
