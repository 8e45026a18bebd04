// NonMaxSuppression and RoiAlign.
#include <algorithm>
#include <cmath>

#include "drivers.hpp"

namespace tandem::cpu {
namespace {

using Box = std::array<float, 4>;

float area_of(const Box& box) { return (box[2] - box[0]) * (box[3] - box[1]); }

bool overlaps(const Box& a, const Box& b, float limit) {
    const float height = std::min(a[2], b[2]) - std::max(a[0], b[0]);
    const float width = std::min(a[3], b[3]) - std::max(a[1], b[1]);
    const float shared = height * width;
    return std::min(height, width) > 0 && shared / (area_of(a) + area_of(b) - shared) > limit;
}

class SuppressionKernel final : public Kernel {
public:
    SuppressionKernel(const Context& context, const Request& request)
        : threads_(context.threads),
          op_(std::get<NonMaxSuppression>(request.op)),
          scores_(request.inputs[1].shape),
          scratch_(aligned_size(op_.most * sizeof(Box) + scores_[2] * sizeof(Candidate))) {}

    std::string name() const override { return "suppress"; }
    size_t workspace_bytes() const override { return threads_.count() * scratch_; }

    void run(const Arguments& arguments) const override {
        const int64_t count = scores_[2];
        threads_.run(scores_[0] * scores_[1], [&](int64_t list, int thread) {
            suppress(address<Box>(arguments.inputs[0]) + list / scores_[1] * count,
                     address<float>(arguments.inputs[1]) + list * count,
                     address<int64_t>(arguments.output) + list * op_.most,
                     arguments.workspace + thread * scratch_);
        });
    }

private:
    struct Candidate {
        float score;
        int64_t index;

        bool operator<(const Candidate& other) const {
            return score < other.score || (score == other.score && index > other.index);
        }
    };

    /// A heap gives the candidates in order, since most lists are full long before their end.
    void suppress(const Box* boxes, const float* scores, int64_t* indices, Place scratch) const {
        Box* kept = address<Box>(scratch);
        auto* const heap = address<Candidate>(scratch + op_.most * sizeof(Box));
        Candidate* end = heap;
        for (int64_t i = 0, count = scores_[2]; i < count; ++i) {
            *end = {scores[i], i};
            end += scores[i] >= op_.lowest ? 1 : 0;
        }
        std::make_heap(heap, end);
        int64_t size = 0;
        while (size < op_.most && end != heap) {
            std::pop_heap(heap, end--);
            const Box box = boxes[end->index];
            if (std::none_of(kept, kept + size, [&](const Box& better) {
                    return overlaps(better, box, op_.overlap);
                })) {
                kept[size] = box;
                indices[size++] = end->index;
            }
        }
        std::fill(indices + size, indices + op_.most, -1);
    }

    const Threads& threads_;
    NonMaxSuppression op_;
    Shape scores_;
    size_t scratch_;
};

/// The samples of one bin along one axis.
template <class T>
class BinSamples {
public:
    BinSamples(const T* grid, int64_t bin, int64_t length)
        : start_(grid[0] + static_cast<T>(bin) * grid[1]),
          samples_(grid[2]),
          spacing_(grid[3]),
          length_(static_cast<T>(length)) {}

    T count() const { return samples_; }

    /// Calls `visit(pixel, weight)` for both neighbours of each sample that is on the image, and
    /// says whether all were. A box far larger than the image costs no more than the image.
    template <class Visit>
    bool for_each_tap(Visit visit) const {
        const bool skips = spacing_ > T(0.25);
        const T first = skips ? std::max(std::floor((-1 - start_) / spacing_) - 2, T(0)) : 0;
        const T count = skips ? std::min(samples_ - first, 4 * length_ + 12) : samples_;
        T visited = 0;
        for (int64_t i = 0; static_cast<T>(i) < count; ++i) {
            const T point = start_ + (first + static_cast<T>(i) + T(0.5)) * spacing_;
            if (point >= -1 && point <= length_) {
                const T inside = std::clamp<T>(point, 0, length_ - 1);
                const auto below = static_cast<int64_t>(inside);
                const T fraction = inside - static_cast<T>(below);
                visit(below, 1 - fraction);
                visit(below + (fraction > 0 ? 1 : 0), fraction);
                ++visited;
            }
        }
        return visited == samples_;
    }

private:
    T start_;
    T samples_;
    T spacing_;
    T length_;
};

template <class T>
void pool_bin(const T* __restrict image, const Shape& shape, const BinSamples<T>& down,
              const BinSamples<T>& across, bool greatest, T* __restrict output) {
    const int64_t width = shape[2];
    const int64_t channels = shape[3];
    const auto is_whole = [](const BinSamples<T>& axis) {
        return axis.count() > 0 && axis.for_each_tap([](int64_t, T) {});
    };
    // A sample outside the image is a 0.
    std::fill_n(output, channels, greatest && is_whole(down) && is_whole(across) ? -INFINITY : 0);
    down.for_each_tap([&](int64_t y, T y_weight) {
        across.for_each_tap([&](int64_t x, T x_weight) {
            const T* pixel = image + (y * width + x) * channels;
            const T weight = y_weight * x_weight;
            for (int64_t c = 0; greatest && c < channels; ++c) {
                const T term = weight * pixel[c];
                output[c] = term > output[c] || term != term ? term : output[c];
            }
            if (!greatest && weight != 0) {
                for (int64_t c = 0; c < channels; ++c) {
                    output[c] += weight * pixel[c];
                }
            }
        });
    });
    const T divisor = greatest ? 1 : std::max<T>(1, down.count() * across.count());
    for (int64_t c = 0; c < channels; ++c) {
        output[c] /= divisor;
    }
}

template <class T>
KernelPtr roi_align_kernel(const Context& context, const Request& request, const RoiAlign& op) {
    const Shape shape = request.inputs[0].shape;
    const int64_t rows = request.output.shape[0] * op.height;
    return kernel_of("roi align", [=](const Arguments& arguments) {
        context.threads.run(rows, [&](int64_t row, int) {
            const int64_t box = row / op.height;
            const int64_t image =
                std::clamp<int64_t>(address<int64_t>(arguments.inputs[1])[box], 0, shape[0] - 1);
            const T* grid = address<T>(arguments.inputs[2]) + 8 * box;
            for (int64_t x = 0; x < op.width; ++x) {
                pool_bin<T>(
                    address<T>(arguments.inputs[0]) + image * shape[1] * shape[2] * shape[3], shape,
                    {grid, row % op.height, shape[1]}, {grid + 4, x, shape[2]}, op.greatest,
                    address<T>(arguments.output) + (row * op.width + x) * shape[3]);
            }
        });
    });
}

}  // namespace

KernelPtr prepare_op(const Context& context, const Request& request, const NonMaxSuppression&) {
    return std::make_unique<SuppressionKernel>(context, request);
}

KernelPtr prepare_op(const Context& context, const Request& request, const RoiAlign& op) {
    return request.output.dtype == DType::f64 ? roi_align_kernel<double>(context, request, op)
                                              : roi_align_kernel<float>(context, request, op);
}

}  // namespace tandem::cpu
