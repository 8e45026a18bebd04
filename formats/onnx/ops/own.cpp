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

Results attention_with_kept_scores(const Call& call) {
    const int64_t rule = call.integer("rule");
    require(rule >= 0 && rule <= static_cast<int>(Attention::Rule::nan_to_zero),
            "there is no rule {}", rule);
    return dispatch(Attention{call.real("scale", 1), {}, static_cast<Attention::Rule>(rule)},
                    {call[0], call[1], call[2], call[3], call[4]});
}

}  // namespace

Importers own_importers() {
    return {
        {"tandem.Attention", attention_with_kept_scores},
        {"tandem.Image", image_operator},
        {"tandem.Pixels", pixel_formula},
        {"tandem.Resample",
         [](const Call& c) -> Results {
             return dispatch(Resample{c.axis(0)}, {c[0], c[1], c[2]});
         }},
        {"tandem.Suppress",
         [](const Call& c) -> Results {
             return dispatch(NonMaxSuppression{c.real("overlap", 0), c.integer("most")},
                             {c[0], c[1]});
         }},
    };
}

}  // namespace tandem::onnx
