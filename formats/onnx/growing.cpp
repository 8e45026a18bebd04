// The importer's one symbol is the length of the past. Each value is of one of four kinds, and only
// the last reaches the device:
//
//   fixed    the same for every length
//   affine   small whole numbers, `slope * past + constant`, which shape arithmetic keeps so
//   host     anything else that is made of those, masks and positions. It becomes an input
//   traced   what depends on the tokens or the caches
#include "onnx/growing.hpp"

#include <algorithm>

#include "onnx/host_nodes.hpp"

namespace tandem::onnx {
namespace {

enum class Dependence { fixed, affine, host, traced };

/// A value at the shorter past and at the longer.
struct Sampled {
    Dependence dependence = Dependence::fixed;
    std::array<Value, 2> at{};
    size_t host_value = 0;

    const Tensor& tensor(size_t sample) const { return at[sample].tensor.value(); }
};
using Samples = std::vector<Sampled>;

bool is_one_of(const std::string& name, std::initializer_list<std::string_view> names) {
    return std::ranges::count(names, name) > 0;
}

/// Whether a node's result is affine if these inputs are, and its others are fixed.
bool is_linear(const NodeProto& node, const Samples& inputs) {
    const auto varies = [&](size_t i) {
        return i < inputs.size() && inputs[i].dependence == Dependence::affine;
    };
    const std::string& type = node.op_type;
    if (is_one_of(type, {"Cast", "Expand", "Flatten", "Gather", "Identity", "Neg", "Reshape",
                         "Slice", "Squeeze", "Unsqueeze"})) {
        return !varies(1) && !varies(2) && !varies(3) && !varies(4);
    }
    return is_one_of(type, {"Add", "Concat", "Sub"}) || (type == "Mul" && varies(0) != varies(1)) ||
           (type == "Where" && !varies(0));
}

/// Whether an importer takes an input as a shape, and not as data.
bool is_shape_input(const NodeProto& node, size_t input) {
    return is_one_of(node.op_type, {"Expand", "Reshape", "Slice"})
               ? input > 0
               : node.op_type == "com.microsoft.GroupQueryAttention" && input == 6;
}

class GrowingWalk {
public:
    GrowingWalk(const std::shared_ptr<const ModelProto>& model, const Device& host,
                const GrowingInputs& given)
        : host_(host),
          given_(given),
          tracers_{Tracer::start(host, given.types[0], Tracer::Constants::shared),
                   Tracer::start(host, given.types[1], Tracer::Constants::shared)},
          scopes_{Scope({model.get(), host}, *tracers_[0]),
                  Scope({model.get(), host}, *tracers_[1])},
          nodes_(std::make_shared<HostNodes>(model, given.cpu)) {}

    GrowingTrace run(const GraphProto& graph, const Names& names) {
        const std::array inputs{tracers_[0]->inputs(), tracers_[1]->inputs()};
        ByName values;
        for (size_t i = 0; i < names.size(); ++i) {
            Sampled input{Dependence::traced, {Value{inputs[0][i]}, Value{inputs[1][i]}}};
            if (given_.constants.contains(i)) {
                input = fixed({given_.constants.at(i)});
            } else if (std::ranges::count(given_.on_host, i) > 0) {
                input =
                    on_host(nullptr, {HostNodes::ModelInput{i}}, [&] { return Samples{input}; })[0];
            }
            values[names[i]] = input;
        }
        std::array<std::vector<Tensor>, 2> outputs;
        for (const Sampled& output : walk(graph, std::move(values))) {
            const Sampled data = as_data(output);
            refuse_if_narrow(data.at[0]);
            outputs[0].push_back(data.tensor(0));
            outputs[1].push_back(data.tensor(1));
        }
        return {{tracers_[0]->finish(outputs[0]), tracers_[1]->finish(outputs[1])}, nodes_};
    }

private:
    using ByName = std::unordered_map<std::string, Sampled>;

    static Sampled fixed(const Value& value) { return {Dependence::fixed, {value, value}}; }

    Samples walk(const GraphProto& graph, ByName values) {
        for (const NamedTensor& constant : graph.initializers) {
            values.try_emplace(constant.name,
                               fixed({.tensor = constant.tensor, .bits = constant.bits}));
        }
        graphs_.push_back(&values);
        for (const NodeProto& node : graph.nodes) {
            tracers_[0]->set_name(node.name);
            tracers_[1]->set_name(node.name);
            in_node(node.name, [&] {
                const Samples results = apply(node, find(node.inputs));
                for (size_t i = 0; i < node.outputs.size(); ++i) {
                    require(i < results.size() || node.outputs[i].empty(), "it has no output {}",
                            i);
                    values[node.outputs[i]] = i < results.size() ? results[i] : Sampled{};
                }
            });
            for (const std::string& name : node.last_uses) {
                values.erase(name);
            }
        }
        Samples outputs = find(graph.outputs);
        graphs_.pop_back();
        return outputs;
    }

    Samples find(const Names& names) const {
        Samples found;
        for (const std::string& name : names) {
            const auto graph =
                std::find_if(graphs_.rbegin(), graphs_.rend(),
                             [&](const ByName* values) { return values->contains(name); });
            require(name.empty() || graph != graphs_.rend(), "the value \"{}\" is out of reach",
                    printable(name));
            found.push_back(name.empty() ? Sampled{} : (*graph)->at(name));
        }
        return found;
    }

    Samples apply(const NodeProto& node, Samples inputs) {
        Dependence most = Dependence::fixed;
        for (const Sampled& input : inputs) {
            most = std::max(most, input.dependence);
        }
        if (std::ranges::any_of(node.attributes,
                                [](const auto& entry) { return entry.second.graph != nullptr; })) {
            return branch(node, inputs, most);
        }
        if (is_random(node) || node.op_type.find("Sequence") != std::string::npos ||
            node.op_type.starts_with("Optional")) {
            fail(ErrorCode::unsupported, "it has random numbers, a sequence or an optional");
        }
        if (keeps_only_a_window(node)) {
            fail(ErrorCode::unsupported, "its cache keeps only a window");
        }
        if (most == Dependence::fixed) {
            Samples results;
            for (const Value& result : import(node, inputs, 0)) {
                results.push_back(fixed(result));
            }
            return results;
        }
        if (node.op_type == "Shape" || (most == Dependence::affine && stays_affine(node, inputs))) {
            if (const std::optional<Sampled> result =
                    as_affine(import_both(node, inputs).at(0), node.op_type == "Cast")) {
                return {*result};
            }
            require(node.op_type != "Shape", "the shape does not grow in step with the cache");
        }
        if (most != Dependence::traced) {
            return on_host(&node, sources_of(inputs), [&] { return import_both(node, inputs); });
        }
        for (size_t i = 0; i < inputs.size(); ++i) {
            inputs[i] = is_shape_input(node, i) ? inputs[i] : as_data(inputs[i]);
        }
        return import_both(node, inputs);
    }

    Samples branch(const NodeProto& node, const Samples& inputs, Dependence condition) {
        if (node.op_type != "If" || condition != Dependence::fixed || inputs.size() != 1 ||
            !inputs[0].at[0].tensor) {
            fail(ErrorCode::unsupported,
                 "it is a loop, or a branch that the length or the data decide");
        }
        const auto taken = node.attributes.find(
            integers_of(inputs[0].tensor(0)).at(0) != 0 ? "then_branch" : "else_branch");
        require(taken != node.attributes.end() && taken->second.graph, "it lacks a branch");
        return walk(*taken->second.graph, {});
    }

    std::vector<Value> import(const NodeProto& node, const Samples& inputs, size_t sample) const {
        std::vector<Value> values;
        for (const Sampled& input : inputs) {
            values.push_back(input.at[sample]);
        }
        return scopes_[sample].apply(node, values);
    }

    Samples import_both(const NodeProto& node, const Samples& inputs) const {
        const std::array values{import(node, inputs, 0), import(node, inputs, 1)};
        Samples results;
        for (size_t i = 0; i < std::min(values[0].size(), node.outputs.size()); ++i) {
            results.push_back({Dependence::traced, {values[0][i], values[1].at(i)}});
        }
        return results;
    }

    /// A comparison stays so, and is fixed, if its operands never cross from no past to the
    /// longest.
    bool stays_affine(const NodeProto& node, const Samples& inputs) const {
        const auto is_whole = [](const Sampled& x) {
            return !x.at[0].tensor ||
                   (!is_float(x.tensor(0).dtype()) && x.tensor(0).shape().count() <= 64);
        };
        if (!std::ranges::all_of(inputs, is_whole)) {
            return false;
        }
        if (inputs.size() != 2 || !inputs[0].at[0].tensor || !inputs[1].at[0].tensor ||
            !is_one_of(node.op_type, {"Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual",
                                      "Max", "Min"})) {
            return is_linear(node, inputs);
        }
        const auto order_at = [&](int64_t past) {
            const auto value = [&](const Sampled& x) {
                return Tensor::from(host_, x.tensor(0).shape(), numbers_of(x).value().at(past));
            };
            const Tensor a = value(inputs[0]);
            const Tensor b = value(inputs[1]);
            return integers_of(cast(less(a, b), DType::i8) - cast(less(b, a), DType::i8));
        };
        return order_at(0) == order_at(given_.pasts[1]);
    }

    std::optional<Affine> numbers_of(const Sampled& x) const {
        return Affine::through({integers_of(x.tensor(0)), integers_of(x.tensor(1))}, given_.pasts);
    }

    /// A cast to a narrow type may wrap, round or turn true between the two lengths.
    std::optional<Sampled> as_affine(Sampled x, bool is_cast) const {
        const TensorType& type = x.tensor(0).type();
        const std::optional<Affine> numbers =
            type == x.tensor(1).type() ? numbers_of(x) : std::nullopt;
        const bool is_fixed =
            numbers && std::ranges::count(numbers->slopes, 0) == std::ssize(numbers->slopes);
        x.dependence = is_fixed ? Dependence::fixed : Dependence::affine;
        return numbers && (size_of(type.dtype) >= 4 || !is_cast) ? std::optional(x) : std::nullopt;
    }

    std::vector<HostNodes::Source> sources_of(const Samples& inputs) const {
        std::vector<HostNodes::Source> sources;
        for (const Sampled& x : inputs) {
            sources.push_back(x.dependence == Dependence::host ? HostNodes::Source(x.host_value)
                              : x.dependence == Dependence::affine
                                  ? HostNodes::Numbers{x.tensor(0).type(), numbers_of(x).value()}
                                  : HostNodes::Source(x.at[0]));
        }
        return sources;
    }

    Sampled as_data(const Sampled& x) {
        return x.dependence == Dependence::affine
                   ? on_host(nullptr, sources_of({x}), [&] { return Samples{x}; })[0]
                   : x;
    }

    /// New inputs of the graphs, with the types of what `examples` gives.
    Samples on_host(const NodeProto* node, const std::vector<HostNodes::Source>& sources,
                    const std::function<Samples()>& examples) {
        std::optional<size_t> first = nodes_->find(node, sources);
        if (!first) {
            Samples inputs;
            std::vector<Affine> shapes;
            for (const Sampled& x : examples()) {
                require(x.at[0].tensor && x.at[1].tensor, "it leaves out an output");
                const auto extents = [&](size_t i) {
                    return Integers(x.tensor(i).shape().begin(), x.tensor(i).shape().end());
                };
                const std::optional<Affine> shape =
                    Affine::through({extents(0), extents(1)}, given_.pasts);
                require(shape.has_value(), "its shape does not grow in step with the cache");
                shapes.push_back(*shape);
                inputs.push_back({Dependence::host,
                                  {Value{tracers_[0]->add_input(x.tensor(0).type())},
                                   Value{tracers_[1]->add_input(x.tensor(1).type())}}});
            }
            first = nodes_->add(node, sources, shapes);
            for (size_t i = 0; i < inputs.size(); ++i) {
                inputs[i].host_value = *first + i;
            }
            host_inputs_[*first] = std::move(inputs);
        }
        return host_inputs_.at(*first);
    }

    const Device& host_;
    const GrowingInputs& given_;
    std::array<std::shared_ptr<Tracer>, 2> tracers_;
    std::array<Scope, 2> scopes_;
    std::shared_ptr<HostNodes> nodes_;
    std::map<size_t, Samples> host_inputs_;  ///< By the position of a node's first value.
    std::vector<const ByName*> graphs_;      ///< Those that are being walked, from the outermost.
};

}  // namespace

GrowingTrace trace_growing(const std::shared_ptr<const ModelProto>& model, const Device& host,
                           const Names& names, const GrowingInputs& given) {
    return GrowingWalk(model, host, given).run(model->graph, names);
}

bool keeps_only_a_window(const NodeProto& node) {
    const auto found = node.attributes.find("sliding_window_cache");
    return found != node.attributes.end() && found->second.integers == Integers{1};
}

}  // namespace tandem::onnx
