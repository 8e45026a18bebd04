#include "onnx/importer.hpp"

#include <set>

#include "files.hpp"
#include "io/other_files.hpp"
#include "onnx/call.hpp"
#include "onnx/order.hpp"

namespace tandem::onnx {
namespace {

using Counts = std::map<std::string, int>;

void count_operators(const GraphProto& graph, Counts& counts) {
    for (const NodeProto& node : graph.nodes) {
        ++counts[node.op_type];
        for (const auto& [name, attribute] : node.attributes) {
            if (attribute.graph) {
                count_operators(*attribute.graph, counts);
            }
        }
    }
}

/// The family of operators that is left out on purpose, if a name belongs to one.
std::optional<std::string> family_of(std::string_view name) {
    constexpr std::pair<const char*, const char*> families[] = {
        {"Sequence", "sequences"},
        {"Optional", "optionals"},
        {"String", "strings"},
        {"Regex", "strings"},
        {"Random", "random operators"},
        {"Bernoulli", "random operators"},
        {"Multinomial", "random operators"},
        {".training.", "training operators"}};
    for (const auto& [part, family] : families) {
        if (name.find(part) != std::string_view::npos) {
            return family;
        }
    }
    return std::nullopt;
}

void check_opset(int64_t opset) {
    if (opset < oldest_opset || opset > newest_opset) {
        fail(ErrorCode::unsupported, "it uses opset {}, and opsets {} to {} are supported", opset,
             oldest_opset, newest_opset);
    }
}

/// Counts a graph's nodes with its functions written out. A few that each call the next twice are
/// enough to pass any limit.
class NodeCounter {
public:
    explicit NodeCounter(const ModelProto& model) : model_(model) {}

    int64_t count(const GraphProto& graph, int depth = 0) {
        if (const auto known = counts_.find(&graph); known != counts_.end()) {
            return known->second;
        }
        limits::check_nesting(depth + 1);
        int64_t total = 0;
        for (const NodeProto& node : graph.nodes) {
            const auto function = model_.functions.find(node.op_type);
            total +=
                1 +
                (function != model_.functions.end() ? count(function->second.body, depth + 1) : 0);
            for (const auto& [name, attribute] : node.attributes) {
                total += attribute.graph ? count(*attribute.graph, depth + 1) : 0;
            }
            if (total > limits::nodes) {
                fail(ErrorCode::unsupported, "with its functions written out, it has over {} nodes",
                     limits::nodes);
            }
        }
        return counts_[&graph] = total;
    }

private:
    const ModelProto& model_;
    std::map<const GraphProto*, int64_t> counts_;
};

class OnnxSource final : public ModelSource {
public:
    explicit OnnxSource(ModelFiles files)
        : files_(std::move(files)), model_(read_model(host, files_)) {
        NodeCounter(model_).count(model_.graph);
        check_operators();
        if (model_.opset == 0) {
            fail(ErrorCode::bad_file, "it names no ONNX opset; is it cut off?");
        }
        check_opset(model_.opset);
        for (auto& [name, function] : model_.functions) {
            in_context(fmt::format("function \"{}\"", printable(name)), [&, own = &function] {
                check_opset(own->opset != 0 ? own->opset : model_.opset);
                put_in_order(own->body);
            });
        }

        // Older exporters list the weights as inputs too.
        std::set<std::string> given;
        for (const NamedTensor& initializer : model_.graph.initializers) {
            given.insert(initializer.name);
        }
        model_.graph.inputs.clear();
        for (const ValueInfo& input : model_.inputs) {
            if (given.insert(input.name).second) {
                inputs.push_back(input);
                model_.graph.inputs.push_back(input.name);
            }
        }
        outputs = model_.outputs;
        put_in_order(model_.graph);
    }

    std::vector<Tensor> record(Tracer& tracer, std::vector<Tensor> values) const override {
        return Scope(model_, tracer, host).run_inside(model_.graph, std::move(values));
    }

    Counts operator_counts() const override {
        Counts counts;
        count_operators(model_.graph, counts);
        for (const auto& [name, function] : model_.functions) {
            count_operators(function.body, counts);
        }
        return counts;
    }

    ModelBytes to_bytes() const override { return files_.bytes(); }

private:
    void check_operators() const {
        std::vector<std::string> missing;
        std::set<std::string> families;
        for (const auto& [name, count] : operator_counts()) {
            if (!importers().contains(name) && !model_.functions.contains(name)) {
                missing.push_back(printable(name) +
                                  (count > 1 ? fmt::format(" ({} nodes)", count) : ""));
                if (const auto family = family_of(name)) {
                    families.insert(*family);
                }
            }
        }
        if (!missing.empty()) {
            fail(ErrorCode::unsupported, "it needs operators that are not supported: {}{}",
                 fmt::format("{}", fmt::join(missing, ", ")),
                 families.empty() ? ""
                                  : fmt::format("; Tandem has no {}", fmt::join(families, " or ")));
        }
    }

    ModelFiles files_;
    ModelProto model_;
};

}  // namespace

const Importers& importers() {
    static const Importers table = [] {
        Importers all;
        for (const auto family :
             {attention_importers, control_importers, elementwise_importers, indexing_importers,
              layer_importers, loss_importers, norm_importers, own_importers, quantized_importers,
              rearranging_importers, recurrent_importers, reduction_importers, sampling_importers,
              shape_importers, signal_importers}) {
            all.merge(family());
        }
        return all;
    }();
    return table;
}

std::shared_ptr<const ModelSource> import_model(ModelFiles files) {
    const HostBufferPtr file = files.main();
    return read_or_name(text_of(*file), "an ONNX model",
                        [&] { return std::make_shared<const OnnxSource>(std::move(files)); });
}

}  // namespace tandem::onnx
