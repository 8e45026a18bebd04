#include "files.hpp"
#include "graph/tracer.hpp"
#include "model_source.hpp"
#include "onnx/exporter.hpp"
#include "onnx/importer.hpp"

namespace tandem {
namespace {

ValueInfo declare(const char* role, size_t index, const TensorType& type) {
    ValueInfo value{fmt::format("{}_{}", role, index), type.dtype, std::vector<Dimension>{}};
    for (const int64_t extent : type.shape) {
        value.shape->push_back({extent});
    }
    return value;
}

class TracedSource final : public ModelSource {
public:
    TracedSource(const Model::Function& function, const std::vector<TensorType>& input_types) {
        const auto tracer = Tracer::start(host, input_types, Tracer::Constants::copied);
        graph_ = tracer->finish(function(tracer->inputs()));
        for (const TensorType& type : input_types) {
            inputs.push_back(declare("input", inputs.size(), type));
        }
        for (const NodeId id : graph_.outputs) {
            outputs.push_back(declare("output", outputs.size(), graph_.nodes[id].type));
        }
    }

    Graph specialise(Tracer&) const override { return graph_; }

    std::map<std::string, int> operator_counts() const override {
        std::map<std::string, int> counts;
        for (const Node& node : graph_.nodes) {
            if (node.op) {
                ++counts[name_of(*node.op)];
            }
        }
        return counts;
    }

    ModelBytes to_bytes() const override {
        const auto text = std::make_shared<std::string>(onnx::export_graph(graph_, host));
        return {.onnx = bytes_of(*text), .owner = text};
    }

private:
    Graph graph_;
};

}  // namespace

std::string to_string(const ValueInfo& value) {
    if (!value.shape) {
        return to_string(value.dtype) + "[...]";
    }
    std::vector<std::string> extents;
    for (const Dimension& dimension : *value.shape) {
        extents.push_back(dimension.extent         ? std::to_string(*dimension.extent)
                          : dimension.name.empty() ? "?"
                                                   : printable(dimension.name));
    }
    return fmt::format("{}[{}]", value.dtype, fmt::join(extents, ", "));
}

Model Model::load(const std::filesystem::path& path) {
    return in_context(path_context(path),
                      [&] { return Internals::model(onnx::import_model(onnx::ModelFiles(path))); });
}

Model Model::from_bytes(const ModelBytes& bytes) {
    return in_context("the model in memory", [&] {
        return Internals::model(onnx::import_model(onnx::ModelFiles(bytes)));
    });
}

ModelBytes Model::to_bytes() const { return Internals::of(*this).to_bytes(); }

Model Model::trace(const Function& function, const std::vector<TensorType>& input_types) {
    require(function != nullptr, "trace: there is no function");
    return Internals::model(std::make_shared<TracedSource>(function, input_types));
}

const std::vector<ValueInfo>& Model::inputs() const { return Internals::of(*this).inputs; }

const std::vector<ValueInfo>& Model::outputs() const { return Internals::of(*this).outputs; }

std::map<std::string, int> Model::operator_counts() const {
    return Internals::of(*this).operator_counts();
}

}  // namespace tandem
