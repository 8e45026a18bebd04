// Reductions and softmax. An axis may count from the end, and no axes means all of them.
#pragma once

#include <tandem/tensor.hpp>

namespace tandem {

using Axes = std::vector<std::int64_t>;

TANDEM_API Tensor sum(const Tensor& x, const Axes& axes = {}, bool keep_dims = false);
TANDEM_API Tensor prod(const Tensor& x, const Axes& axes = {}, bool keep_dims = false);

/// The mean of integers is summed in 64 bits and rounds towards zero.
TANDEM_API Tensor mean(const Tensor& x, const Axes& axes = {}, bool keep_dims = false);

/// Any NaN is the result. With no elements it is the type's highest or lowest value, or infinity.
TANDEM_API Tensor min(const Tensor& x, const Axes& axes = {}, bool keep_dims = false);
TANDEM_API Tensor max(const Tensor& x, const Axes& axes = {}, bool keep_dims = false);

/// The i64 index of the first extreme value, or of the first NaN.
TANDEM_API Tensor argmin(const Tensor& x, std::int64_t axis, bool keep_dims = false);
TANDEM_API Tensor argmax(const Tensor& x, std::int64_t axis, bool keep_dims = false);

/// Running sums and products, each including its own term.
TANDEM_API Tensor cumsum(const Tensor& x, std::int64_t axis);
TANDEM_API Tensor cumprod(const Tensor& x, std::int64_t axis);

TANDEM_API Tensor softmax(const Tensor& x, std::int64_t axis = -1);
TANDEM_API Tensor log_softmax(const Tensor& x, std::int64_t axis = -1);

}  // namespace tandem
