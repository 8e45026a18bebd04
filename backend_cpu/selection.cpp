// ArgSort and NonMaxSuppression.
#include <algorithm>
#include <cstring>

#include "drivers.hpp"

namespace tandem::cpu {
namespace {

class SortKernel final : public Kernel {
public:
    SortKernel(const Context& context, const Request& request)
        : threads_(context.threads),
          op_(std::get<ArgSort>(request.op)),
          key_(request.inputs[0].dtype),
          size_(size_of(request.inputs[0].dtype)),
          length_(request.inputs[0].shape[-1]),
          rows_(request.inputs[0].shape.count() / length_) {}

    std::string name() const override { return "sort"; }
    size_t workspace_bytes() const override { return threads_.count() * length_ * sizeof(Entry); }

    void run(const Arguments& arguments) const override {
        threads_.run(rows_, [&](int64_t row, int thread) {
            Entry* entries = address<Entry>(arguments.workspace) + thread * length_;
            for (int64_t i = 0; i < length_; ++i) {
                entries[i] = {key_of(address(arguments.inputs[0]) + (row * length_ + i) * size_),
                              i};
            }
            std::nth_element(entries, entries + op_.keep, entries + length_);
            std::sort(entries, entries + op_.keep);
            std::transform(entries, entries + op_.keep,
                           address<int64_t>(arguments.output) + row * op_.keep,
                           [](const Entry& entry) { return entry.index; });
        });
    }

private:
    struct Entry {
        std::uint64_t key;
        int64_t index;

        auto operator<=>(const Entry&) const = default;
    };

    std::uint64_t key_of(const std::byte* element) const {
        std::uint64_t bits = 0;
        std::memcpy(&bits, element, size_);
        std::uint64_t key = bits ^ key_.sign;
        if (key_.infinity != 0) {
            const std::uint64_t magnitude = bits & ~key_.sign;
            key = magnitude > key_.infinity ? ~std::uint64_t{0}
                  : magnitude == bits       ? key_.sign + magnitude
                                            : key_.sign - magnitude;
        }
        return op_.descending ? ~key : key;
    }

    const Threads& threads_;
    ArgSort op_;
    SortKey key_;
    size_t size_;
    int64_t length_;
    int64_t rows_;
};

using Box = std::array<float, 4>;

float area_of(const Box& box) { return (box[2] - box[0]) * (box[3] - box[1]); }

bool overlaps(const Box& a, const Box& b, float limit) {
    const float height = std::min(a[2], b[2]) - std::max(a[0], b[0]);
    const float width = std::min(a[3], b[3]) - std::max(a[1], b[1]);
    const float shared = height * width;
    return height > 0 && width > 0 && shared / (area_of(a) + area_of(b) - shared) > limit;
}

void suppress(const NonMaxSuppression& op, const Box* boxes, bool* kept, int64_t count) {
    for (int64_t i = 0, room = op.most; i < count; ++i) {
        kept[i] = kept[i] && room > 0;
        room -= kept[i] ? 1 : 0;
        for (int64_t j = i + 1; kept[i] && j < count; ++j) {
            kept[j] = kept[j] && !overlaps(boxes[i], boxes[j], op.overlap);
        }
    }
}

}  // namespace

KernelPtr prepare_op(const Context& context, const Request& request, const ArgSort&) {
    return std::make_unique<SortKernel>(context, request);
}

KernelPtr prepare_op(const Context& context, const Request& request, const NonMaxSuppression& op) {
    const int64_t lists = request.output.shape[0];
    const int64_t count = request.output.shape[1];
    return kernel_of("suppress", [=](const Arguments& arguments) {
        std::memcpy(address(arguments.output), address(arguments.inputs[1]), lists * count);
        context.threads.run(lists, [&](int64_t list, int) {
            suppress(op, address<Box>(arguments.inputs[0]) + list * count,
                     address<bool>(arguments.output) + list * count, count);
        });
    });
}

}  // namespace tandem::cpu
