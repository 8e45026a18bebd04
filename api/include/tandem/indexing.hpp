// Operators that choose elements by index or by value. Indices may have any integer type, and may
// count from the end. One that is out of range is an error, so these wait for the device.
#pragma once

#include <limits>
#include <tandem/tensor.hpp>

namespace tandem {

/// The slices of an axis that the indices name. Their shape takes that axis's place.
TANDEM_API Tensor take(const Tensor& x, const Tensor& indices, std::int64_t axis = 0);

/// For each index, the element at the same position but on `axis`, where it is at that index.
TANDEM_API Tensor take_along_axis(const Tensor& x, const Tensor& indices, std::int64_t axis);

/// How values meet what is already in their place. They are taken in row-major order.
enum class Accumulate { replace, add, multiply, min, max };

/// A copy of x, with values in the positions that `take_along_axis` would read.
TANDEM_API Tensor put_along_axis(const Tensor& x, const Tensor& indices, const Tensor& values,
                                 std::int64_t axis, Accumulate how = Accumulate::replace);

/// The i64 indices that sort an axis. Ties keep their order, and NaN is greatest.
TANDEM_API Tensor argsort(const Tensor& x, std::int64_t axis = -1, bool descending = false);

struct TopK {
    Tensor values;
    Tensor indices;
};

/// The first k in `argsort`'s order.
TANDEM_API TopK top_k(const Tensor& x, std::int64_t k, std::int64_t axis = -1, bool largest = true);

// The sizes of these results depend on the data, so Model::trace cannot record them.

/// The i64 positions of the elements that are not zero, as [rank, count].
TANDEM_API Tensor nonzero(const Tensor& x);

struct SuppressionOptions {
    float iou_threshold = 0.5F;  ///< A box goes if it overlaps a better one by more than this.
    std::optional<float> score_threshold{};  ///< Only boxes that score above this are candidates.
    std::int64_t max_per_class = std::numeric_limits<std::int64_t>::max();
};

/// For boxes [batch, boxes, 4], each as two opposite corners, and scores [batch, classes, boxes],
/// the i64 rows (batch, class, box) of those that are kept, with each class's from the best.
TANDEM_API Tensor non_max_suppression(const Tensor& boxes, const Tensor& scores,
                                      const SuppressionOptions& options = {});

}  // namespace tandem
