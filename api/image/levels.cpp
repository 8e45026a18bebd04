// Thresholds, saturating arithmetic, tables and statistics.
#include <cmath>

#include "image/batch.hpp"

namespace tandem::image {
namespace {

Tensor combined(const char* name, BinaryKind kind, const Operand& a, const Operand& b) {
    const std::array operands = tensors_of(name, a, b);
    return in_context(name, [&] {
        const std::array types{operands[0].type(), operands[1].type()};
        const Binary op{kind};
        imaging::check_channels(batch_type(op.infer(types)));
        return dispatch(op, operands);
    });
}

}  // namespace

Tensor threshold(const Tensor& image, float level, float value, std::string_view kind) {
    using enum UnaryKind;
    static constexpr const char* words[] = {"binary", "binary_inverse", "to_zero",
                                            "to_zero_inverse", "truncate"};
    constexpr UnaryKind kinds[] = {value_above, value_not_above, keep_above, keep_not_above};
    return in_context("threshold", [&] {
        imaging::check_channels(batch_type(image.type()));
        require(!std::isnan(level) && !std::isnan(value), "the level or the value is NaN");
        const bool bytes = image.dtype() == DType::u8;
        const auto stored = [&](float x) { return bytes ? std::clamp(x, 0.0F, 255.0F) : x; };
        const size_t position = position_of(kind, "kind", words);
        return position == std::size(kinds)
                   ? minimum(image, stored(bytes ? std::floor(level) : level))
                   : dispatch(
                         Unary{kinds[position], level, stored(bytes ? std::rint(value) : value)},
                         {image});
    });
}

Tensor add(const Operand& a, const Operand& b) {
    return combined("add", BinaryKind::saturating_add, a, b);
}
Tensor subtract(const Operand& a, const Operand& b) {
    return combined("subtract", BinaryKind::saturating_subtract, a, b);
}
Tensor absdiff(const Operand& a, const Operand& b) {
    return combined("absdiff", BinaryKind::distance, a, b);
}

Tensor lookup(const Tensor& image, const Tensor& table) {
    return in_context("lookup", [&] {
        const Shape& shape = table.shape();
        require((shape.rank() == 1 || shape.rank() == 2) && shape[-1] == 256,
                "a table is [256] or [channels, 256], not {}", shape);
        return shaped_like(
            run_on_batch(imaging::Lookup{}, {as_batch(image), reshape(table, with_rank(shape, 3))}),
            image);
    });
}

Tensor histogram(const Tensor& image, int64_t bins, float low, float high) {
    return in_context("histogram", [&] {
        const Tensor counts = run_on_batch(imaging::Histogram{bins, low, high}, {as_batch(image)});
        return reshape(counts, axes_from(counts.shape(), 4 - image.shape().rank()));
    });
}

Tensor equalize(const Tensor& image) {
    return in_context("equalize", [&] {
        require(image.dtype() == DType::u8, "takes a u8 image, not {}", image.dtype());
        const Tensor batch = as_batch(image);
        const Tensor counts = run_on_batch(imaging::Histogram{}, {batch});
        const Tensor tables = run_on_batch(imaging::Equalizer{}, {counts});
        return shaped_like(run_on_batch(imaging::Lookup{}, {batch, tables}), image);
    });
}

Tensor integral(const Tensor& image) {
    return in_context("integral", [&] { return run_on(image, imaging::Integral{}); });
}

}  // namespace tandem::image
