#include "op.hpp"

#include "fail.hpp"

namespace tandem {

const char* name_of(const Op& op) {
    return std::visit([](const auto& specific) { return specific.name(); }, op);
}

TensorType infer(const Op& op, TensorTypes inputs) {
    return in_context(name_of(op), [&] {
        TensorType output = std::visit([&](const auto& rule) { return rule.infer(inputs); }, op);
        output.bytes();  // Throws if no tensor can have this size.
        return output;
    });
}

}  // namespace tandem
