#include "values.hpp"

#include "tensor_memory.hpp"

namespace tandem {

void append_value(std::vector<Tensor>& tensors, const AnyValue& value, bool with_header,
                  const Device& host) {
    const auto* tensor = std::get_if<Tensor>(&value);
    const auto* sequence = std::get_if<std::vector<Tensor>>(&value);
    require(with_header || tensor != nullptr, "{} is where a tensor is declared",
            sequence != nullptr ? "a sequence" : "an optional with no value");
    const std::span<const Tensor> own =
        sequence != nullptr ? std::span(*sequence) : std::span(tensor, tensor != nullptr ? 1 : 0);
    if (with_header) {
        tensors.push_back(
            allocate_tensor(host, {DType::u8, {0, sequence != nullptr ? 1 : 0, std::ssize(own)}}));
    }
    tensors.insert(tensors.end(), own.begin(), own.end());
}

AnyValue take_value(std::span<const Tensor>& tensors, bool with_header) {
    const Shape header = with_header ? tensors[0].shape() : Shape{0, 0, 1};
    const std::span<const Tensor> own = tensors.subspan(with_header ? 1 : 0, header[2]);
    tensors = {own.end(), tensors.end()};
    if (header[1] != 0) {
        return std::vector(own.begin(), own.end());
    }
    return own.empty() ? AnyValue() : own[0];
}

}  // namespace tandem
