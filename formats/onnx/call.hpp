#pragma once

#include <set>

#include "functions/axes.hpp"
#include "onnx/interpreter.hpp"

namespace tandem::onnx {

inline constexpr int64_t oldest_opset = 6;
inline constexpr int64_t newest_opset = 29;

/// One node as it is being imported: its attributes, and its inputs as constant or traced tensors.
/// It notes which of them the importer asks for, so that none is passed over in silence.
class Call {
public:
    Call(const NodeProto& node, const Attributes& attributes, std::span<const Value* const> inputs,
         const Scope& scope)
        : node_(node), attributes_(attributes), inputs_(inputs), scope_(scope) {}

    const Scope& scope() const { return scope_; }
    int64_t opset() const { return scope_.opset(node_.domain); }
    const Device& host() const { return scope_.setting().host; }
    size_t input_count() const { return inputs_.size(); }
    size_t output_count() const { return node_.outputs.size(); }
    bool wants(size_t output) const {
        return output < output_count() && !node_.outputs[output].empty();
    }

    /// A required input.
    const Tensor& operator[](size_t index) const;
    std::optional<Tensor> optional(size_t index) const;

    const Tensors& sequence(size_t index) const;

    /// An input with all that is known of it. It may be missing, a sequence, or have under 8 bits.
    Value value(size_t index) const;
    Values values(size_t first) const;

    /// Every input from one on.
    std::vector<Tensor> all(size_t first = 0) const;

    /// What an input was dequantised from, or null.
    const Quantized* quantized(size_t index) const {
        return optional(index) ? inputs_[index]->quantized.get() : nullptr;
    }

    // The values of an input, if it is given. If they depend on the data, the model is run this
    // far.
    std::optional<Integers> known_integers(size_t index) const;
    std::optional<std::vector<double>> known_reals(size_t index) const;
    std::optional<int64_t> known_integer(size_t index) const;
    std::optional<double> known_real(size_t index) const;

    /// A list that became input `index` in opset `since`, and was an attribute before.
    std::optional<Integers> moved_list(std::string_view name, size_t index, int64_t since) const;

    const Attributes& attributes() const;
    const Attribute* attribute(std::string_view name) const;
    int64_t integer(std::string_view name) const;
    int64_t integer(std::string_view name, int64_t missing) const;
    bool flag(std::string_view name, bool missing = false) const {
        return integer(name, missing ? 1 : 0) != 0;
    }
    float real(std::string_view name, float missing) const;
    std::string text(std::string_view name, const char* missing) const;
    Integers integers(std::string_view name) const;

    /// The attribute "axis", as an axis of input 0.
    int axis(int64_t missing) const {
        return checked_axis(integer("axis", missing), (*this)[0].shape().rank());
    }

    /// The value that a text attribute names. The first choice is the default.
    template <class Choice>
    Choice choice(std::string_view name,
                  std::initializer_list<std::pair<const char*, Choice>> choices) const {
        const std::string given = text(name, choices.begin()->first);
        for (const auto& [word, value] : choices) {
            if (given == word) {
                return value;
            }
        }
        fail(ErrorCode::invalid_argument, "the attribute {} cannot be \"{}\"", name,
             printable(given));
    }

    const GraphProto& graph(std::string_view name) const;

    /// Runs the graph of an attribute.
    Values run(std::string_view name, Values inputs) const {
        return scope_.run(graph(name), std::move(inputs), scope_.captured_by(graph(name)));
    }

    /// Notes that the graph of an attribute is not run, so that a check can say so.
    void pass_over(std::string_view name) const { scope_.pass_over(node_, name, graph(name)); }

    // For what has no effect in the case at hand.
    void ignore(std::string_view name) const { attribute(name); }
    void ignore(size_t index) const { optional(index); }

    /// Throws `unsupported`, with its name, for an attribute or an input that was not asked for.
    void check_all_read() const;

private:
    /// A set of positions, which for most nodes takes no allocation.
    class Marks {
    public:
        void add(size_t i) { i < first_.size() ? void(first_.set(i)) : void(rest_.insert(i)); }
        bool has(size_t i) const { return i < first_.size() ? first_[i] : rest_.contains(i); }

    private:
        std::bitset<64> first_;
        std::set<size_t> rest_;
    };

    const NodeProto& node_;
    const Attributes& attributes_;
    std::span<const Value* const> inputs_;
    const Scope& scope_;
    mutable Marks read_inputs_;
    mutable Marks read_attributes_;
};

/// A node's results. Most have one.
struct Results {
    Results(Tensor one) : Results(Value{std::move(one)}) {}
    Results(Value one) { values.push_back(std::move(one)); }
    Results(const Tensors& several) : values(values_of(several)) {}
    Results(Values several) : values(std::move(several)) {}

    std::vector<Value> values;
};

using Importers = std::map<std::string_view, Importer>;

/// Every operator that is supported.
const Importers& importers();

Importers attention_importers();
Importers block_importers();
Importers contrib_attention_importers();
Importers contrib_layer_importers();
Importers control_importers();
Importers elementwise_importers();
Importers gguf_importers();
Importers group_query_importers();
Importers indexing_importers();
Importers layer_importers();
Importers loss_importers();
Importers norm_importers();
Importers own_importers();
Importers packing_importers();
Importers product_importers();
Importers quantized_importers();
Importers random_importers();
Importers rearranging_importers();
Importers recurrent_importers();
Importers reduction_importers();
Importers sampling_importers();
Importers sequence_importers();
Importers shape_importers();
Importers signal_importers();

/// An input or an attribute that the operator cannot do without.
template <class T>
T required(std::optional<T> value, std::string_view name) {
    require(value.has_value(), "its {} must be given", name);
    return std::move(*value);
}

/// Axes in order, each once. ONNX Runtime lets a model name one twice.
inline Axes distinct(const Axes& axes, int rank) {
    std::set<int64_t> positions;
    for (const int64_t axis : axes) {
        positions.insert(checked_axis(axis, rank));
    }
    return {positions.begin(), positions.end()};
}

/// An operator of several steps on input 0, in f32 if that is a 16-bit float.
template <Tensor (*function)(const Tensor&, const Call&)>
Results rounded_once(const Call& call) {
    return as(function(widened(call[0]), call), call[0].dtype());
}

}  // namespace tandem::onnx
