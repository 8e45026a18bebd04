// Operators that move elements of any type without changing them.
#pragma once

#include <optional>
#include <tandem/attributes.hpp>
#include <tandem/tensor.hpp>

namespace tandem {

/// The same memory with another shape. One extent may be -1, to be worked out.
TANDEM_API Tensor reshape(const Tensor& x, const Shape& shape);

/// Axis i of the result is axis `axes[i]` of x. With no axes, their order is reversed.
TANDEM_API Tensor transpose(const Tensor& x, const std::vector<std::int64_t>& axes = {});

TANDEM_API Tensor broadcast_to(const Tensor& x, const Shape& shape);

/// Copies of x side by side, with a count for each axis.
TANDEM_API Tensor tile(const Tensor& x, const std::vector<std::int64_t>& counts);

TANDEM_API Tensor concat(const std::vector<Tensor>& tensors, std::int64_t axis);

/// `start:stop:step` on one axis. A negative bound counts from the end, and bounds are clamped as
/// in ONNX: going backwards, a start before the first element is the first element.
struct Range {
    std::int64_t axis = 0;
    std::optional<std::int64_t> start{};
    std::optional<std::int64_t> stop{};
    std::int64_t step = 1;
};

/// Axes with no range are kept whole.
TANDEM_API Tensor slice(const Tensor& x, const std::vector<Range>& ranges);

/// `pads` has every axis's start and then every axis's end. A negative pad crops.
TANDEM_API Tensor pad(const Tensor& x, const std::vector<std::int64_t>& pads,
                      PadMode mode = PadMode::constant, Scalar value = 0);

}  // namespace tandem
