// A Model's way to and from ONNX.
#include "files.hpp"
#include "onnx/exporter.hpp"
#include "onnx/importer.hpp"

namespace tandem {

Model Model::load(const std::filesystem::path& path) {
    return in_file(path_context(path),
                   [&] { return Internals::model(onnx::import_model(onnx::ModelFiles(path))); });
}

Model Model::from_bytes(const ModelBytes& bytes) {
    return in_file("the model in memory",
                   [&] { return Internals::model(onnx::import_model(onnx::ModelFiles(bytes))); });
}

ModelBytes Model::to_bytes() const {
    const ModelSource& source = Internals::of(*this);
    const auto contents = source.contents();
    if (const auto* files = std::get_if<ModelBytes>(&contents)) {
        return *files;
    }
    const auto text =
        std::make_shared<std::string>(onnx::export_graph(std::get<Graph>(contents), source));
    return {.onnx = bytes_of(*text), .owner = text};
}

}  // namespace tandem
