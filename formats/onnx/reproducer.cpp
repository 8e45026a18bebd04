#include "onnx/reproducer.hpp"

#include "files.hpp"
#include "onnx/exporter.hpp"
#include "onnx/tensors.hpp"

namespace tandem::onnx {

void export_step(const Request& request, const std::vector<Tensor>& inputs, const Tensor& output,
                 const std::filesystem::path& folder) {
    size_t varying = 0;
    for (size_t i = 0; i < inputs.size(); ++i) {
        varying += request.constant(i) ? 0 : 1;
    }
    // Numbers of one width keep the files in order in a shell's `input_*.pb`.
    const size_t digits = std::to_string(std::max<size_t>(varying, 1) - 1).size();
    const auto name_at = [&](size_t position) {
        return fmt::format("input_{:0{}}", position, digits);
    };

    GraphWriter writer;
    std::vector<GraphWriter::Name> names;
    for (size_t i = 0, position = 0; i < inputs.size(); ++i) {
        names.push_back(request.constant(i) ? writer.constant(inputs[i])
                                            : writer.input(name_at(position++), inputs[i].type()));
    }
    writer.output("output_0", export_request(writer, inputs[0].device(), request, names),
                  request.output);

    std::error_code error;
    if (std::filesystem::exists(folder / "model.onnx", error)) {
        fail(ErrorCode::bad_file, "{} is there already, and is left as it is",
             path_context(folder / "model.onnx"));
    }
    std::filesystem::create_directories(folder, error);
    for (size_t i = 0, position = 0; i < inputs.size(); ++i) {
        if (!request.constant(i)) {
            const std::string name = name_at(position++);
            write_file_atomically(folder / (name + ".pb"), {tensor_proto(name, inputs[i])});
        }
    }
    write_file_atomically(folder / "output_0.pb", {tensor_proto("", output)});
    write_file_atomically(folder / "model.onnx", {writer.model()});
}

}  // namespace tandem::onnx
