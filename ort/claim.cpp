#include "claim.hpp"

#include <unordered_map>

#include "part_model.hpp"

namespace tandem::ort {
namespace {

GraphPart alone(const Ort::ConstNode& node) {
    GraphPart part{{node}, {}, values_made_by(node)};
    for (const Ort::ConstValueInfo& value : values_read_by(node)) {
        if (!value.IsConstantInitializer() && part.shaped.insert(value.GetName()).second) {
            part.inputs.push_back(value);
        }
    }
    return part;
}

/// Reads a node's attributes and types as a run would, with one extent for all that are open. A
/// trace packs no weights, but only a plan can tell a size that depends on the data from a refusal.
void rehearse(const Model& model, std::int64_t open_extent, const Device& cpu) {
    std::vector<TensorType> types;
    std::vector<Shape> shapes;
    for (const ValueInfo& input : model.inputs()) {
        Shape& shape = shapes.emplace_back();
        for (const Dimension& dimension : input.shape.value_or(std::vector<Dimension>(1))) {
            shape.push_back(dimension.extent.value_or(open_extent));
        }
        types.push_back({input.dtype, shape});
    }
    try {
        Model::trace(model, types);
    } catch (const Error& error) {
        if (error.code() != ErrorCode::unsupported) {
            throw;
        }
        model.compile(cpu).prepare(shapes);
    }
}

/// Why Tandem cannot run a node, or nothing. One that only the stand-in shapes do not suit is
/// taken.
std::string objection_to(const Ort::ConstGraph& graph, const Ort::ConstNode& node,
                         const Device& cpu) try {
    if (!node.GetEpName().empty()) {
        return "another provider has it";
    }
    const GraphPart part = alone(node);
    const Model model = model_of(graph, part, Weights::borrowed);
    if (!std::ranges::all_of(part.inputs, is_tensor) ||
        !std::ranges::all_of(part.outputs, is_tensor)) {
        return "";
    }
    for (const std::int64_t open_extent : {1, 32}) {
        try {
            rehearse(model, open_extent, cpu);
            break;
        } catch (const Error& error) {
            if (error.code() == ErrorCode::unsupported || error.code() == ErrorCode::bad_file) {
                throw;
            }
        }
    }
    return "";
} catch (const std::exception& error) {
    return error.what();
}

class Partition {
public:
    Partition(const Ort::ConstGraph& graph, const Device& cpu)
        : nodes(graph.GetNodes()), heights(nodes.size()) {
        for (size_t i = 0; i < nodes.size(); ++i) {
            objections.push_back(objection_to(graph, nodes[i], cpu));
            for (const Ort::ConstValueInfo& value : values_read_by(nodes[i])) {
                readers_[value.GetName()].push_back(i);
            }
        }
        do {
            measure_heights();
        } while (leave_makers_of_sequences());
    }

    bool is_taken(size_t node) const { return objections[node].empty(); }

    const Nodes nodes;  ///< In topological order.
    std::vector<std::string> objections;

    /// How often, at most, a path from a node to the end comes back from ONNX Runtime to Tandem.
    /// The taken nodes of one height are a part, since no path can leave them and return. Each is
    /// thus as late as it can be, which keeps a weight's DequantizeLinear with its product.
    std::vector<size_t> heights;

private:
    void measure_heights() {
        for (size_t i = nodes.size(); i-- > 0;) {
            heights[i] = 0;
            for (const Ort::ConstValueInfo& value : values_made_by(nodes[i])) {
                for (const size_t reader : readers_[value.GetName()]) {
                    const bool comes_back = !is_taken(i) && is_taken(reader);
                    heights[i] = std::max(heights[i], heights[reader] + (comes_back ? 1 : 0));
                }
            }
        }
    }

    /// A plugin has no way to give ONNX Runtime anything but tensors. Says whether it left any.
    bool leave_makers_of_sequences() {
        bool has_left = false;
        for (size_t i = nodes.size(); i-- > 0;) {
            const auto is_outside = [&](size_t reader) {
                return !is_taken(reader) || heights[reader] != heights[i];
            };
            const auto escapes = [&](const Ort::ConstValueInfo& value) {
                return !is_tensor(value) &&
                       (value.IsGraphOutput() ||
                        std::ranges::any_of(readers_[value.GetName()], is_outside));
            };
            if (is_taken(i) && std::ranges::any_of(values_made_by(nodes[i]), escapes)) {
                objections[i] = "a plugin cannot give out a sequence or an optional";
                has_left = true;
            }
        }
        return has_left;
    }

    std::unordered_map<std::string, std::vector<size_t>> readers_;
};

}  // namespace

std::vector<Nodes> parts_to_claim(const Ort::ConstGraph& graph, const Ort::Logger& logger) {
    const Partition partition(graph, Device::open("cpu", {.threads = 1}));
    std::vector<Nodes> parts;
    for (size_t i = 0; const Ort::ConstNode& node : partition.nodes) {
        if (partition.is_taken(i)) {
            parts.resize(std::max(parts.size(), partition.heights[i] + 1));
            parts[partition.heights[i]].push_back(node);
        } else {
            log(logger, ORT_LOGGING_LEVEL_INFO,
                "Tandem leaves " + node.GetOperatorType() + " \"" + node.GetName() +
                    "\": " + partition.objections[i]);
        }
        ++i;
    }
    std::erase_if(parts, [](const Nodes& part) { return part.empty(); });
    return parts;
}

}  // namespace tandem::ort
