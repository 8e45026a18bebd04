// An ONNX graph is interpreted with the public operator functions, on traced inputs.
#include "onnx/importer.hpp"

#include <queue>
#include <unordered_set>

#include "files.hpp"
#include "graph/tracer.hpp"
#include "onnx/call.hpp"

namespace tandem::onnx {
namespace {

constexpr int64_t oldest_opset = 7;
constexpr int64_t newest_opset = 27;

using Names = std::unordered_set<std::string>;

const Importers& importers() {
    static const Importers table = [] {
        Importers all = elementwise_importers();
        all.merge(layer_importers());
        all.merge(shape_importers());
        return all;
    }();
    return table;
}

/// For each name that a node gives, that node's place.
std::unordered_map<std::string, size_t> find_producers(const std::vector<NodeProto>& nodes,
                                                       const Names& given) {
    std::unordered_map<std::string, size_t> producers;
    for (size_t i = 0; i < nodes.size(); ++i) {
        for (const std::string& name : nodes[i].outputs) {
            if (!name.empty() && (given.contains(name) || !producers.emplace(name, i).second)) {
                fail(ErrorCode::bad_file, "the value \"{}\" is defined twice", printable(name));
            }
        }
    }
    return producers;
}

/// Puts each node after those that it reads, and otherwise keeps the file's order.
void sort_nodes(ModelProto& model, const Names& given) {
    std::vector<NodeProto>& nodes = model.nodes;
    const auto producers = find_producers(nodes, given);
    const auto check_defined = [&](const std::string& name) {
        if (!given.contains(name) && !producers.contains(name)) {
            fail(ErrorCode::bad_file, "the value \"{}\" is used but never defined",
                 printable(name));
        }
    };
    for (const ValueInfo& output : model.outputs) {
        check_defined(output.name);
    }
    std::vector<std::vector<size_t>> readers(nodes.size());
    std::vector<int> waiting(nodes.size());
    std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
    for (size_t i = 0; i < nodes.size(); ++i) {
        for (const std::string& name : nodes[i].inputs) {
            if (!name.empty() && !given.contains(name)) {
                check_defined(name);
                readers[producers.at(name)].push_back(i);
                ++waiting[i];
            }
        }
        if (waiting[i] == 0) {
            ready.push(i);
        }
    }
    std::vector<NodeProto> sorted;
    while (!ready.empty()) {
        const size_t next = ready.top();
        ready.pop();
        sorted.push_back(std::move(nodes[next]));
        for (const size_t reader : readers[next]) {
            if (--waiting[reader] == 0) {
                ready.push(reader);
            }
        }
    }
    if (sorted.size() != nodes.size()) {
        fail(ErrorCode::bad_file, "its graph has a cycle");
    }
    nodes = std::move(sorted);
}

class OnnxSource final : public ModelSource {
public:
    explicit OnnxSource(const std::filesystem::path& path) : model_(read_model(host, path)) {
        check_support();
        Names given;
        for (const NamedTensor& initializer : model_.initializers) {
            given.insert(initializer.name);
        }
        // Older exporters list the weights as inputs too.
        for (const ValueInfo& input : model_.inputs) {
            if (given.insert(input.name).second) {
                inputs.push_back(input);
            }
        }
        outputs = model_.outputs;
        sort_nodes(model_, given);
    }

    Graph specialise(TensorTypes types) const override {
        const auto tracer = Tracer::start(host, types, Tracer::Constants::shared);
        Values values;
        for (const NamedTensor& initializer : model_.initializers) {
            values[initializer.name] = initializer.tensor;
        }
        const std::vector<Tensor> traced = tracer->inputs();
        for (size_t i = 0; i < inputs.size(); ++i) {
            values[inputs[i].name] = traced[i];
        }
        for (const NodeProto& node : model_.nodes) {
            tracer->set_name(node.name);
            in_context(node_context(node.name), [&] { import_node(node, values); });
        }
        std::vector<Tensor> results;
        for (const ValueInfo& output : outputs) {
            results.push_back(values.at(output.name));
        }
        return tracer->finish(results);
    }

    std::map<std::string, int> operator_counts() const override {
        std::map<std::string, int> counts;
        for (const NodeProto& node : model_.nodes) {
            ++counts[node.op_type];
        }
        return counts;
    }

private:
    using Values = std::unordered_map<std::string, Tensor>;

    void check_support() const {
        std::vector<std::string> missing;
        for (const auto& [name, count] : operator_counts()) {
            if (!importers().contains(name)) {
                missing.push_back(printable(name) +
                                  (count > 1 ? fmt::format(" ({} nodes)", count) : ""));
            }
        }
        if (!missing.empty()) {
            fail(ErrorCode::unsupported, "it needs operators that are not supported: {}",
                 fmt::format("{}", fmt::join(missing, ", ")));
        }
        if (model_.opset == 0) {
            fail(ErrorCode::bad_file, "it names no ONNX opset; is it cut off?");
        }
        if (model_.opset < oldest_opset || model_.opset > newest_opset) {
            fail(ErrorCode::unsupported, "it uses opset {}, and opsets {} to {} are supported",
                 model_.opset, oldest_opset, newest_opset);
        }
    }

    void import_node(const NodeProto& node, Values& values) const {
        std::vector<std::optional<Tensor>> arguments;
        for (const std::string& name : node.inputs) {
            arguments.push_back(name.empty() ? std::nullopt : std::optional(values.at(name)));
        }
        const Results results =
            importers().at(node.op_type)({node, std::move(arguments), model_.opset, host});
        for (size_t i = 0; i < node.outputs.size(); ++i) {
            if (i < results.tensors.size()) {
                values[node.outputs[i]] = results.tensors[i];
            } else if (!node.outputs[i].empty()) {
                fail(ErrorCode::unsupported, "output {} of {} is not supported", i, node.op_type);
            }
        }
    }

    ModelProto model_;
};

}  // namespace

std::shared_ptr<const ModelSource> import_model(const std::filesystem::path& path) {
    return in_context(path_context(path), [&] { return std::make_shared<const OnnxSource>(path); });
}

}  // namespace tandem::onnx
