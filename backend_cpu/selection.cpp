// ArgSort and ArgBest.
#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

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

    size_t workspace_bytes() const override {
        return (rows_ > 1 ? threads_.count() : 1) * scratch_entries() * sizeof(Entry);
    }

    void run(const Arguments& arguments) const override {
        threads_.run(rows_, [&](int64_t row, int thread) {
            const std::byte* values = address(arguments.inputs[0]) + row * length_ * size_;
            Entry* entries = address<Entry>(arguments.workspace) + thread * scratch_entries();
            const Entry* sorted = size_ == 1   ? sort<std::uint8_t>(values, entries)
                                  : size_ == 2 ? sort<std::uint16_t>(values, entries)
                                  : size_ == 4 ? sort<std::uint32_t>(values, entries)
                                               : sort<std::uint64_t>(values, entries);
            std::transform(sorted, sorted + op_.keep,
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

    bool keeps_few() const { return op_.keep <= length_ / 16; }

    int64_t scratch_entries() const { return keeps_few() ? op_.keep : 2 * length_; }

    template <class Word>
    const Entry* sort(const std::byte* values, Entry* entries) const {
        const auto entry = [&](int64_t i) {
            return Entry{key_of(reinterpret_cast<const Word*>(values)[i]), i};
        };
        const int64_t count = keeps_few() ? op_.keep : length_;
        for (int64_t i = 0; i < count; ++i) {
            entries[i] = entry(i);
        }
        if (keeps_few()) {
            // The heap has the best so far, with the worst of them on top.
            std::make_heap(entries, entries + count);
            for (int64_t i = count; i < length_; ++i) {
                if (const Entry next = entry(i); next.key < entries[0].key) {
                    std::pop_heap(entries, entries + count);
                    entries[count - 1] = next;
                    std::push_heap(entries, entries + count);
                }
            }
        }
        if (count >= 256 && !keeps_few()) {
            return radix_sort(entries, entries + count);
        }
        std::sort(entries, entries + count);
        return entries;
    }

    /// A stable counting sort by each byte in which the keys differ, from the lowest.
    const Entry* radix_sort(Entry* source, Entry* target) const {
        std::uint64_t differing = 0;
        for (const Entry& entry : std::span(source, length_)) {
            differing |= entry.key ^ source->key;
        }
        for (int shift = 0; shift < 64; shift += 8) {
            if ((differing >> shift & 255) == 0) {
                continue;
            }
            std::array<int64_t, 256> starts{};
            for (const Entry& entry : std::span(source, length_)) {
                ++starts[entry.key >> shift & 255];
            }
            std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), int64_t{0});
            for (const Entry& entry : std::span(source, length_)) {
                target[starts[entry.key >> shift & 255]++] = entry;
            }
            std::swap(source, target);
        }
        return source;
    }

    std::uint64_t key_of(std::uint64_t bits) const {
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

/// The order of a mask is the positions of one value, and then those of the other.
void partition_mask(const ArgSort& op, const std::uint8_t* mask, int64_t length, int64_t* order) {
    int64_t size = 0;
    for (const bool wanted : {op.descending, !op.descending}) {
        for (int64_t i = 0; i < length && size < op.keep; ++i) {
            order[size] = i;
            size += (mask[i] != 0) == wanted ? 1 : 0;
        }
    }
}

template <class T>
class BestFinder {
public:
    BestFinder(const Context& context, const Request& request)
        : op_(std::get<ArgBest>(request.op)),
          g_(op_.geometry(request.inputs)),
          reduce_(context.isa.reduce(
              op_.greatest ? ReduceKind::max : ReduceKind::min,
              request.inputs[0].dtype == DType::boolean ? DType::u8 : request.inputs[0].dtype)) {}

    /// For some columns of one window of a slab [length, inner].
    void find(const T* slab, int64_t window, int64_t columns, int64_t* positions) const {
        int64_t first = op_.start + window * op_.stride;
        const int64_t end = std::min(first + (op_.taps - 1) * op_.dilation + 1, g_.length);
        first += first < 0 ? ceil_div(-first, op_.dilation) * op_.dilation : 0;
        if (first >= end) {
            std::fill_n(positions, columns, 0);
        } else if (g_.inner == 1 && op_.dilation == 1 && end - first >= 32) {
            T best{};
            reduce_({slab + first, &best, 1, 1, end - first, 1, end - first, 1});
            *positions = (best == best ? std::find(slab + first, slab + end, best)
                                       : std::find_if(slab + first, slab + end,
                                                      [](T x) { return x != x; })) -
                         slab;
        } else {
            op_.greatest ? compare(slab, first, end, columns, positions, std::less_equal())
                         : compare(slab, first, end, columns, positions, std::greater_equal());
        }
    }

    static constexpr int64_t most_columns = 256;

private:
    template <class NoBetter>
    void compare(const T* slab, int64_t first, int64_t end, int64_t columns, int64_t* positions,
                 NoBetter no_better) const {
        T best[most_columns];
        std::copy_n(slab + first * g_.inner, columns, best);
        std::fill_n(positions, columns, first);
        for (int64_t at = first + op_.dilation; at < end; at += op_.dilation) {
            for (int64_t c = 0; c < columns; ++c) {
                const T x = slab[at * g_.inner + c];
                // Masks, since a branch would be mispredicted.
                const int64_t wins =
                    -int64_t{!no_better(x, best[c])} & -int64_t{best[c] == best[c]};
                positions[c] ^= (positions[c] ^ at) & wins;
                best[c] = slab[positions[c] * g_.inner + c];
            }
        }
    }

    ArgBest op_;
    GatherGeometry g_;
    ReduceFunction reduce_;
};

template <class T>
KernelPtr best_kernel(const Context& context, const Request& request, const ArgBest& op) {
    const GatherGeometry g = op.geometry(request.inputs);
    const int64_t blocks = ceil_div(g.inner, BestFinder<T>::most_columns);
    const int64_t width = ceil_div(g.inner, blocks);
    return kernel_of(op.name(), [=, finder = BestFinder<T>(context, request)](const Arguments& a) {
        const Window all = Window::of({g.outer, g.count, ceil_div(g.inner, width)});
        context.threads.split(all, op.taps * width, [&](const Window& piece) {
            for (int64_t slab = piece[2].start; slab < piece[2].end; ++slab) {
                for (int64_t window = piece[1].start; window < piece[1].end; ++window) {
                    for (int64_t c = piece[0].start * width; c < piece[0].end * width; c += width) {
                        finder.find(
                            address<T>(a.inputs[0]) + slab * g.length * g.inner + c, window,
                            std::min(width, g.inner - c),
                            address<int64_t>(a.output) + (slab * g.count + window) * g.inner + c);
                    }
                }
            }
        });
    });
}

}  // namespace

KernelPtr prepare_op(const Context& context, const Request& request, const ArgSort& op) {
    if (request.inputs[0].dtype != DType::boolean) {
        return std::make_unique<SortKernel>(context, request);
    }
    const int64_t length = request.inputs[0].shape[-1];
    const int64_t rows = request.inputs[0].shape.count() / length;
    return kernel_of("partition", [=](const Arguments& arguments) {
        context.threads.run(rows, [&](int64_t row, int) {
            partition_mask(op, address<std::uint8_t>(arguments.inputs[0]) + row * length, length,
                           address<int64_t>(arguments.output) + row * op.keep);
        });
    });
}

KernelPtr prepare_op(const Context& context, const Request& request, const ArgBest& op) {
    using Maker = KernelPtr (*)(const Context&, const Request&, const ArgBest&);
    // In the order of DType. 16-bit floats have been widened.
    constexpr Maker makers[] = {best_kernel<float>,
                                nullptr,
                                nullptr,
                                best_kernel<double>,
                                best_kernel<std::uint8_t>,
                                best_kernel<std::int8_t>,
                                best_kernel<std::int16_t>,
                                best_kernel<std::int32_t>,
                                best_kernel<std::int64_t>,
                                best_kernel<std::uint8_t>,
                                best_kernel<std::uint16_t>,
                                best_kernel<std::uint32_t>,
                                best_kernel<std::uint64_t>};
    return makers[static_cast<int>(request.inputs[0].dtype)](context, request, op);
}

}  // namespace tandem::cpu
