// Operators that have no spelling in ONNX, and that reproducers and saved traces need.
#include "onnx/call.hpp"

namespace tandem::onnx {
namespace {

Results pixel_formula(const Call& call) {
    const std::string kind = call.text("kind", "");
#define TANDEM_UNARY(name, domain)                                                           \
    if (kind == #name) {                                                                     \
        return dispatch(Unary{UnaryKind::name, call.real("alpha", 0), call.real("beta", 0)}, \
                        {call[0]});                                                          \
    }
#define TANDEM_BINARY(name, domain)                                    \
    if (kind == #name) {                                               \
        return dispatch(Binary{BinaryKind::name}, {call[0], call[1]}); \
    }
    TANDEM_PIXEL_UNARY_KINDS(TANDEM_UNARY)
    TANDEM_PIXEL_BINARY_KINDS(TANDEM_BINARY)
#undef TANDEM_UNARY
#undef TANDEM_BINARY
    fail(ErrorCode::unsupported, "there is no formula \"{}\"", printable(kind));
}

Results image_operator(const Call& call) {
    ImageOp::Attributes attributes;
    for (const auto& [name, attribute] : call.attributes()) {
        if (name != "kind") {
            attributes.emplace_back(
                name, std::vector<double>(attribute.reals.begin(), attribute.reals.end()));
        }
    }
    std::vector<Tensor> inputs = call.all(1);
    inputs.insert(inputs.begin(), call[0]);
    return dispatch(ImageOp::from(call.text("kind", ""), attributes), inputs);
}

Results own_attention(const Call& call) {
    const int64_t rule = call.integer("rule");
    require(rule >= 0 && rule <= static_cast<int>(Attention::Rule::nan_to_zero),
            "there is no rule {}", rule);
    const auto limit = [&](const char* name) {
        return call.attribute(name) != nullptr
                   ? std::optional(std::clamp<int64_t>(call.integer(name), INT32_MIN, INT32_MAX))
                   : std::nullopt;
    };
    const Attention op{.scale = call.real("scale", 1),
                       .causal = limit("causal"),
                       .rule = static_cast<Attention::Rule>(rule),
                       .window = limit("window"),
                       .soft_cap = call.real("soft_cap", 0),
                       .has_sinks = call.flag("sinks"),
                       .has_lengths = call.flag("lengths")};
    const size_t least = size_t{3} + op.has_sinks + op.has_lengths;
    require(call.input_count() >= least && call.input_count() <= least + 2,
            "it cannot have {} inputs", call.input_count());
    return dispatch(op, call.all());
}

Results own_block_matmul(const Call& call) {
    const int64_t codebook = call.integer("codebook");
    require(codebook >= 0 && codebook <= static_cast<int>(Codebook::nf4), "there is no codebook {}",
            codebook);
    const BlockFormat format{static_cast<int>(std::clamp<int64_t>(call.integer("bits"), 0, 64)),
                             call.integer("block_size"), static_cast<Codebook>(codebook),
                             call.flag("int8_activations")};
    return block_matmul(call[0], {call[1], call[2], call.optional(3), format});
}

Results own_rotary(const Call& call) {
    const auto size = [&](const char* name) {
        return std::clamp<int64_t>(call.integer(name), 0, INT32_MAX);
    };
    return dispatch(
        Rotary{size("heads"), size("head_dim"), size("pairs"), call.flag("interleaved")},
        {call[0], call[1], call[2]});
}

Results own_best(const Call& call) {
    const Integers w = call.integers("window");
    require(w.size() == 5, "a window has 5 numbers, not {}", w.size());
    return dispatch(ArgBest{call.flag("greatest"), call.axis(0), w[0], w[1], w[2], w[3], w[4]},
                    {call[0]});
}

Results own_recurrent(const Call& call) {
    const int64_t cell = call.integer("cell");
    require(cell >= 0 && cell <= static_cast<int>(CellKind::lstm), "there is no cell {}", cell);
    Recurrent op{{static_cast<CellKind>(cell),
                  {},
                  call.real("clip", infinity),
                  call.flag("peepholes"),
                  call.flag("coupled")},
                 call.flag("reverse"),
                 call.flag("rounds_state")};
    const Integers kinds = call.integers("activations");
    const Attribute* parameters = call.attribute("parameters");
    require(kinds.size() == 3 && parameters != nullptr && parameters->reals.size() == 6,
            "it needs three activations with their parameters");
    for (size_t i = 0; i < 3; ++i) {
        require(kinds[i] >= 0 && kinds[i] < std::ssize(cell_activations),
                "there is no activation {}", kinds[i]);
        op.cell.activations[i] = {cell_activations[kinds[i]], parameters->reals[2 * i],
                                  parameters->reals[2 * i + 1]};
    }
    require(!op.rounds_state || op.is_lstm(), "only an LSTM rounds its state");
    return dispatch(op, {call[0], call[1], call[2], call[3], call[4]});
}

}  // namespace

Importers own_importers() {
    using C = const Call&;
    return {
        {"tandem.ArgBest", own_best},
        {"tandem.Attention", own_attention},
        {"tandem.BlockMatMul", own_block_matmul},
        {"tandem.Fft", [](C c) -> Results { return dispatch(Fft{c.flag("inverse")}, {c[0]}); }},
        {"tandem.Image", image_operator},
        {"tandem.Pixels", pixel_formula},
        {"tandem.Random",
         [](C c) -> Results {
             return dispatch(Random{c.integers("shape"), c.flag("normal"), c.integer("stream")},
                             {c[0]});
         }},
        {"tandem.Recurrent", own_recurrent},
        {"tandem.Resample",
         [](C c) -> Results { return dispatch(Resample{c.axis(0)}, {c[0], c[1], c[2]}); }},
        {"tandem.RoiAlign",
         [](C c) -> Results {
             return dispatch(RoiAlign{c.integer("height"), c.integer("width"), c.flag("greatest")},
                             {c[0], c[1], c[2]});
         }},
        {"tandem.Rotary", own_rotary},
        {"tandem.Suppress",
         [](C c) -> Results {
             return dispatch(
                 NonMaxSuppression{c.real("overlap", 0), c.real("lowest", 0), c.integer("most")},
                 {c[0], c[1]});
         }},
    };
}

}  // namespace tandem::onnx
