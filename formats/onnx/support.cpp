#include "onnx/support.hpp"

#include <set>

#include "onnx/call.hpp"

namespace tandem::onnx {
namespace {

/// The family of operators that is left out on purpose, if a name belongs to one.
std::optional<std::string> family_of(std::string_view name) {
    constexpr std::pair<const char*, const char*> families[] = {
        {"String", "strings"}, {"Regex", "strings"}, {".training.", "training operators"}};
    for (const auto& [part, family] : families) {
        if (name.find(part) != std::string_view::npos) {
            return family;
        }
    }
    return std::nullopt;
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

/// Visits each node with the opsets that it is read in.
void for_each_node_of(const ModelProto& model,
                      const std::function<void(const NodeProto&, const Opsets&)>& visit) {
    for_each_node(model.graph, [&](const NodeProto& node) { visit(node, model.opsets); });
    for (const auto& entry : model.functions) {
        for (const GraphProto* graph : graphs_of(entry.second)) {
            for_each_node(*graph, [&](const NodeProto& node) { visit(node, entry.second.opsets); });
        }
    }
}

void check_operators(const ModelProto& model) {
    std::vector<std::string> missing;
    std::set<std::string> families;
    for (const auto& [name, count] : count_operators(model)) {
        if (!importers().contains(name) && !model.functions.contains(name)) {
            missing.push_back(printable(name) +
                              (count > 1 ? fmt::format(" ({} nodes)", count) : ""));
            if (const auto family = family_of(name)) {
                families.insert(*family);
            }
        }
    }
    if (!missing.empty()) {
        fail(
            ErrorCode::unsupported, "it needs operators that are not supported: {}{}",
            fmt::format("{}", fmt::join(missing, ", ")),
            families.empty() ? "" : fmt::format("; Tandem has no {}", fmt::join(families, " or ")));
    }
}

/// Each domain but ONNX's own has had one version, which a model need not name.
void check_opset(const std::string& domain, const Opsets& opsets) {
    if (domain.empty() && !opsets.contains(domain)) {
        fail(ErrorCode::bad_file, "it names no ONNX opset; is it cut off?");
    }
    const int64_t opset = version_of(domain, opsets);
    if (domain.empty() && (opset < oldest_opset || opset > newest_opset)) {
        fail(ErrorCode::unsupported, "it uses opset {}, and opsets {} to {} are supported", opset,
             oldest_opset, newest_opset);
    }
    if (!domain.empty() && opset > 1) {
        fail(ErrorCode::unsupported, "it uses opset {} of {}, and opset 1 is supported", opset,
             printable(domain));
    }
}

}  // namespace

std::map<std::string, int> count_operators(const ModelProto& model) {
    std::map<std::string, int> counts;
    for_each_node_of(model, [&](const NodeProto& node, const Opsets&) { ++counts[node.op_type]; });
    return counts;
}

bool has_random_nodes(const ModelProto& model) {
    bool found = false;
    for_each_node_of(model,
                     [&](const NodeProto& node, const Opsets&) { found |= is_random(node); });
    return found;
}

void check_supported(const ModelProto& model) {
    NodeCounter(model).count(model.graph);
    check_operators(model);
    if (model.opsets.empty()) {
        check_opset("", model.opsets);
    }
    for_each_node_of(model, [&](const NodeProto& node, const Opsets& opsets) {
        if (!model.functions.contains(node.op_type)) {
            check_opset(node.domain, opsets);
        }
    });
}

}  // namespace tandem::onnx
