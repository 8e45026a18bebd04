// Finds the elements of a tensor that are outside their bounds, and the worst.
#include <algorithm>
#include <cmath>

#include "step_check.hpp"

namespace tandem {
namespace {

template <class T>
const T* data_of(const Tensor& tensor) {
    return reinterpret_cast<const T*>(host_buffer_of(tensor)->data());
}

/// Counts the wrong elements, and keeps the worst.
class Tally {
public:
    explicit Tally(const Shape& shape)
        : shape_(shape),
          width_(shape.rank() > 0 ? shape[-1] : 1),
          height_(shape.count() / std::max<int64_t>(width_, 1)) {}

    /// `share` is the error over the bound, and above 1 if the element is wrong.
    void add(int64_t position, double error, double bound, double share) {
        if (share > 1) {
            ++wrong_;
            cells_.resize(rows() * columns());
            ++cells_[position / width_ * rows() / height_ * columns() +
                     position % width_ * columns() / width_];
        }
        consider({position, error, bound, share});
    }

    /// For an element that differs, and has no finite bound.
    void add_unjudged() { has_unjudged_ = true; }

    /// Adds the tally of some later elements.
    void merge(const Tally& later) {
        wrong_ += later.wrong_;
        has_unjudged_ = has_unjudged_ || later.has_unjudged_;
        cells_.resize(std::max(cells_.size(), later.cells_.size()));
        std::ranges::transform(later.cells_, cells_, cells_.begin(), std::plus());
        if (later.worst_.share > 0) {
            consider(later.worst_);
        }
    }

    /// No element below this share changes anything.
    double threshold() const { return std::min(worst_.share, 1.0); }

    void write(const Tensor& actual, const Tensor& expected, CheckStep& step) const {
        step.passed = wrong_ == 0;
        step.wrong = wrong_;
        step.error = worst_.error;
        step.bound = worst_.bound;
        if (shape_.count() == 0) {
            return;
        }
        const auto value = [&](const Tensor& x) {
            return cast(element(flattened(x), 0, worst_.position), DType::f64)
                .to_vector<double>()[0];
        };
        step.worst = {{}, value(actual), value(expected)};
        const auto bound_is_as_large = [&] {
            return step.error > 0x1p-100 && step.bound >= std::abs(step.worst.expected) &&
                   step.bound >= max(abs(cast(expected, DType::f64))).to_vector<double>()[0];
        };
        step.inconclusive = step.passed && (has_unjudged_ || bound_is_as_large());
        const PerAxis strides = dense_strides(shape_);
        for (int axis = 0; axis < shape_.rank(); ++axis) {
            step.worst.index.push_back(worst_.position / strides[axis] % shape_[axis]);
        }
        const auto span = [](int64_t cell, int64_t cells, int64_t length) {
            return ceil_div((cell + 1) * length, cells) - ceil_div(cell * length, cells);
        };
        step.map = {cells_.empty() ? 0 : static_cast<int>(columns()), {}};
        for (int64_t cell = 0; cell < std::ssize(cells_); ++cell) {
            const int64_t size =
                span(cell / columns(), rows(), height_) * span(cell % columns(), columns(), width_);
            step.map.shares.push_back(static_cast<float>(cells_[cell]) / static_cast<float>(size));
        }
    }

private:
    struct Element {
        int64_t position = 0;
        double error = 0;
        double bound = 0;
        double share = 0;
    };

    void consider(const Element& element) {
        worst_ = element.share > worst_.share || worst_.share == 0 ? element : worst_;
    }

    int64_t rows() const { return std::min<int64_t>(height_, 48); }
    int64_t columns() const { return std::min<int64_t>(width_, 96); }

    Shape shape_;
    int64_t width_;
    int64_t height_;
    int64_t wrong_ = 0;
    bool has_unjudged_ = false;
    std::vector<int64_t> cells_;
    Element worst_;
};

/// The least magnitude that is stored as infinity.
double overflow_of(DType dtype) {
    return dtype == DType::f16    ? 65520
           : dtype == DType::bf16 ? 0x1.ffp127
           : dtype == DType::f64  ? std::numeric_limits<double>::max()
                                  : std::numeric_limits<float>::max();
}

/// NaN and infinity must match, but a value on the edge of overflow may fall on either side.
bool specials_agree(double actual, double expected, double bound, double overflow) {
    if (std::isnan(actual) || std::isnan(expected)) {
        return std::isnan(actual) && std::isnan(expected);
    }
    const double finite = std::min(std::abs(actual), std::abs(expected));
    const double slack = std::isinf(expected) ? 1e-5 * overflow : bound;
    return actual == expected ||
           (bound > 0 && (actual > 0) == (expected > 0) && finite + slack >= overflow);
}

constexpr int64_t block_length = 64;

/// Whether a block's errors are all finite, and within a share of their bounds. The fixed length
/// and the lack of branches let it be vectorised.
template <class T>
bool is_unremarkable(const T* actual, const T* expected, const T* bounds, T share) {
    int beyond = 0;
    for (int64_t i = 0; i < block_length; ++i) {
        const T error = std::abs(actual[i] - expected[i]);
        beyond |= error <= share * bounds[i] ? 0 : 1;
        beyond |= error + bounds[i] <= std::numeric_limits<T>::max() ? 0 : 1;
    }
    return beyond == 0;
}

/// A tensor's values, and what they should be. The last two may be null.
template <class T>
struct Comparison {
    const T* actual;
    const T* expected;
    const T* bounds;
    const bool* undecided;
    double overflow;

    void count(int64_t first, int64_t end, Tally& tally) const {
        auto threshold = static_cast<T>(tally.threshold());
        for (int64_t i = first; i < end; ++i) {
            static constexpr std::array<T, block_length> exact{};
            if (i % block_length == 0 && i + block_length <= end &&
                is_unremarkable(actual + i, expected + i, bounds ? bounds + i : exact.data(),
                                threshold)) {
                i += block_length - 1;
                continue;
            }
            const T bound = bounds != nullptr ? bounds[i] : 0;
            const T error = std::abs(actual[i] - expected[i]);
            if ((undecided != nullptr && undecided[i] &&
                 !(error <= bound && std::isfinite(bound))) ||
                (std::isfinite(expected[i]) && !std::isfinite(bound))) {
                if (!(error <= std::abs(expected[i]) * T(1e-4)) &&
                    !specials_agree(actual[i], expected[i], 0, overflow)) {
                    tally.add_unjudged();
                }
                continue;
            }
            if (error <= threshold * bound && std::isfinite(error)) {
                continue;
            }
            if (std::isfinite(actual[i]) && std::isfinite(expected[i])) {
                tally.add(i, error, bound, double{error} / bound);
            } else if (!specials_agree(actual[i], expected[i], bound, overflow)) {
                tally.add(i, endless, std::isfinite(bound) ? bound : 0, endless);
            }
            threshold = static_cast<T>(tally.threshold());
        }
    }
};

template <class T>
void compare_as(const Tensor& stored, const Estimate& estimate, Tally& tally) {
    const std::array held{as(stored, dtype_of<T>()), as(estimate.value, dtype_of<T>()),
                          as(estimate.bound.value_or(estimate.value), dtype_of<T>())};
    const Comparison<T> comparison{
        data_of<T>(held[0]), data_of<T>(held[1]), estimate.bound ? data_of<T>(held[2]) : nullptr,
        estimate.undecided ? data_of<bool>(*estimate.undecided) : nullptr,
        overflow_of(stored.dtype())};
    const int64_t count = stored.shape().count();
    if (estimate.bound && count > 0 && std::isfinite(comparison.bounds[0])) {
        tally.add(0, 0, comparison.bounds[0], 0);  // What is shown if no element is off at all.
    }

    const int64_t length = round_up(std::max<int64_t>(ceil_div(count, 32), 8192), block_length);
    std::vector<Tally> parts(ceil_div(count, length), Tally(stored.shape()));
    backend_of(stored.device()).for_each(std::ssize(parts), [&](int64_t part) {
        comparison.count(part * length, std::min(count, (part + 1) * length), parts[part]);
    });
    for (const Tally& part : parts) {
        tally.merge(part);
    }
}

void compare_integers(const Tensor& actual, const Tensor& expected, Tally& tally) {
    const std::array held{not_equal(actual, expected),
                          abs(cast(actual, DType::f64) - cast(expected, DType::f64))};
    const bool* differs = data_of<bool>(held[0]);
    const double* distances = data_of<double>(held[1]);
    for (int64_t i = 0, count = actual.shape().count(); i < count; ++i) {
        if (differs[i]) {
            tally.add(i, std::max(distances[i], 1.0), 0, 2 + distances[i]);
        }
    }
}

}  // namespace

void compare(const Tensor& actual, const Estimate& expected, CheckStep& step) {
    Tally tally(actual.shape());
    if (!is_float(actual.dtype()) && !expected.bound) {
        compare_integers(actual, expected.value, tally);
    } else if (widened(actual.dtype()) == DType::f32) {
        compare_as<float>(actual, expected, tally);
    } else {
        compare_as<double>(actual, expected, tally);
    }
    tally.write(actual, expected.value, step);
}

}  // namespace tandem
