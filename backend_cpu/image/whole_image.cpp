// The operators that look at a whole image, or at a table.
#include <cstring>
#include <numeric>

#include "image/bands.hpp"

namespace tandem::cpu {
namespace {

using namespace imaging;
using std::int32_t;
using std::uint8_t;

/// Calls `body` with the number of channels as a constant.
template <class Body>
void with_channels(int64_t channels, const Body& body) {
    channels == 1   ? body(std::integral_constant<int, 1>())
    : channels == 3 ? body(std::integral_constant<int, 3>())
                    : body(std::integral_constant<int, 4>());
}

/// A kernel whose bands leave something for each other, after the threads' own memory.
class SharingKernel : public BandKernel {
public:
    size_t workspace_bytes() const override { return BandKernel::workspace_bytes() + shared_bytes; }

protected:
    using BandKernel::BandKernel;

    template <class T>
    T* shared(const Arguments& arguments) const {
        return reinterpret_cast<T*>(address(arguments.workspace) + BandKernel::workspace_bytes());
    }

    size_t shared_bytes = 0;
};

/// Each band floods its own rows. Whatever is then left to do starts on a seam.
class LinkEdgesKernel final : public SharingKernel {
public:
    LinkEdgesKernel(const Context& context, const Request& request)
        : SharingKernel(context, request, request.output.shape[1]) {
        shared_bytes = request.output.shape.count() * sizeof(int32_t);
    }

    void run(const Arguments& arguments) const override {
        SharingKernel::run(arguments);
        for (int64_t image = 0; image < input.count; ++image) {
            for (int64_t band = 1; band < bands(); ++band) {
                flood({arguments, image, 0, input.height, nullptr}, first_of(band) - 1,
                      first_of(band) + 1);
            }
        }
        for_each_band(arguments, [&](const Band& band) {
            auto* marks = input.row<uint8_t>(arguments.output, band.image, band.first);
            for (int64_t i = 0, count = (band.end - band.first) * input.width; i < count; ++i) {
                marks[i] = marks[i] == strong_edge ? 255 : 0;
            }
        });
    }

private:
    void run_band(const Band& band) const override {
        std::memcpy(input.row(band.arguments.output, band.image, band.first),
                    input.row(band.arguments.inputs[0], band.image, band.first),
                    (band.end - band.first) * input.width);
        flood(band, band.first, band.end);
    }

    /// Floods a band from each weak edge of rows [first, end) that touches a strong one.
    void flood(const Band& band, int64_t first, int64_t end) const {
        const auto width = static_cast<int32_t>(input.width);
        const auto height = static_cast<int32_t>(band.end - band.first);
        auto* marks = input.row<uint8_t>(band.arguments.output, band.image, band.first);
        int32_t* const stack =
            shared<int32_t>(band.arguments) + (band.image * input.height + band.first) * width;
        const auto around = [=](int32_t at, const auto& visit) {
            const int32_t y = at / width;
            const int32_t left = at % width > 0 ? -1 : 0;
            const int32_t right = at % width < width - 1 ? 1 : 0;
            for (const int32_t row :
                 {y > 0 ? at - width : at, at, y < height - 1 ? at + width : at}) {
                visit(row + left);
                visit(row);
                visit(row + right);
            }
        };
        const uint8_t* stop = marks + (end - band.first) * width;
        for (uint8_t* weak = marks + (first - band.first) * width;
             (weak = static_cast<uint8_t*>(std::memchr(weak, weak_edge, stop - weak))) != nullptr;
             ++weak) {
            const auto start = static_cast<int32_t>(weak - marks);
            bool touches = false;
            around(start, [&](int32_t at) { touches |= marks[at] == strong_edge; });
            int32_t* top = stack;
            const auto take = [&](int32_t at) {
                if (marks[at] == weak_edge) {
                    marks[at] = strong_edge;
                    *top++ = at;
                }
            };
            if (touches) {
                take(start);
            }
            while (top != stack) {
                around(*--top, take);
            }
        }
    }
};

template <class T>
class LookupKernel final : public BandKernel {
public:
    LookupKernel(const Context& context, const Request& request)
        : BandKernel(context, request, request.output.shape[1]),
          output_(request.output),
          tables_(request.inputs[1].shape) {}

private:
    void run_band(const Band& band) const override {
        const T* tables =
            address<T>(band.arguments.inputs[1]) + band.image % tables_[0] * tables_[1] * 256;
        const auto* source = input.row<uint8_t>(band.arguments.inputs[0], band.image, band.first);
        T* target = output_.row<T>(band.arguments.output, band.image, band.first);
        const int64_t count = (band.end - band.first) * input.row_bytes();
        with_channels(tables_[1], [=](auto channels) {
            constexpr int together = 12;  // Read before any is written, since they might overlap.
            int64_t at = 0;
            for (; at + together <= count; at += together) {
                T values[together];
#pragma GCC unroll 12
                for (int i = 0; i < together; ++i) {
                    values[i] = tables[i % channels * 256 + source[at + i]];
                }
                std::memcpy(target + at, values, sizeof(values));
            }
            for (; at < count; ++at) {
                target[at] = tables[at % channels * 256 + source[at]];
            }
        });
    }

    Images output_;
    Shape tables_;
};

class HistogramKernel final : public SharingKernel {
public:
    HistogramKernel(const Context& context, const Request& request, const Histogram& op)
        : SharingKernel(context, request, request.inputs[0].shape[1]),
          op_(op),
          edges_(bin_edges(op)),
          factor_(static_cast<float>(op.bins) / (op.high - op.low)),
          size_(input.channels * op.bins) {
        shared_bytes = input.count * bands() * size_ * sizeof(int32_t);
    }

    void run(const Arguments& arguments) const override {
        SharingKernel::run(arguments);
        auto* totals = address<int32_t>(arguments.output);
        std::fill_n(totals, input.count * size_, 0);
        for (int64_t part = 0; part < input.count * bands(); ++part) {
            int32_t* total = totals + part / bands() * size_;
            std::transform(total, total + size_, shared<int32_t>(arguments) + part * size_, total,
                           std::plus());
        }
    }

private:
    void add(int32_t* counts, float value, int32_t times) const {
        if (value >= edges_.front() && value < edges_.back()) {
            int64_t bin = std::min(static_cast<int64_t>((value - op_.low) * factor_), op_.bins - 1);
            for (; value < edges_[bin]; --bin) {
            }
            for (; value >= edges_[bin + 1]; ++bin) {
            }
            counts[bin] += times;
        }
    }

    void run_band(const Band& band) const override {
        int32_t* counts = shared<int32_t>(band.arguments) + index_of(band) * size_;
        std::fill_n(counts, size_, 0);
        const int64_t count = (band.end - band.first) * input.width * input.channels;
        if (input.dtype == DType::f32) {
            const auto* values = input.row<float>(band.arguments.inputs[0], band.image, band.first);
            for (int64_t at = 0; at < count; at += input.channels) {
                for (int64_t c = 0; c < input.channels; ++c) {
                    add(counts + c * op_.bins, values[at + c], 1);
                }
            }
            return;
        }
        // Neighbours are often equal, and would wait for each other at one counter.
        constexpr int ways = 12;
        int32_t seen[ways][256 + 8] = {};
        const auto* values = input.row<uint8_t>(band.arguments.inputs[0], band.image, band.first);
        int64_t at = 0;
        for (; at + ways <= count; at += ways) {
#pragma GCC unroll 12
            for (int way = 0; way < ways; ++way) {
                ++seen[way][values[at + way]];
            }
        }
        for (; at < count; ++at) {
            ++seen[at % ways][values[at]];
        }
        for (int64_t c = 0; c < input.channels; ++c) {
            for (int level = 0; level < 256; ++level) {
                int32_t times = 0;
                for (int64_t way = c; way < ways; way += input.channels) {
                    times += seen[way][level];
                }
                add(counts + c * op_.bins, static_cast<float>(level), times);
            }
        }
    }

    Histogram op_;
    std::vector<float> edges_;
    float factor_;
    int64_t size_;
};

/// A row is the running sum of the columns' sums so far, which a band gets from those above it.
/// Floats stay in one band, so that the number of threads does not change their sums.
template <class T, class Sum>
class IntegralKernel final : public SharingKernel {
public:
    IntegralKernel(const Context& context, const Request& request)
        : SharingKernel(context, request, std::is_integral_v<T> ? request.inputs[0].shape[1] : 1),
          output_(request.output),
          count_(input.width * input.channels),
          columns_(reserve(count_ * sizeof(Sum))) {
        shared_bytes = input.count * bands() * count_ * sizeof(Sum);
    }

    void run(const Arguments& arguments) const override {
        for_each_band(arguments, [&](const Band& band) {
            Sum* sums = shared<Sum>(arguments) + index_of(band) * count_;
            std::fill_n(sums, count_, 0);
            for (int64_t y = band.first; y < band.end && band.end != first_of(bands()); ++y) {
                add(sums, input.row<T>(arguments.inputs[0], band.image, y));
            }
        });
        SharingKernel::run(arguments);
    }

private:
    template <class Term>
    void add(Sum* __restrict sums, const Term* __restrict row) const {
        for (int64_t i = 0, count = count_; i < count; ++i) {
            sums[i] += row[i];
        }
    }

    void add(int32_t* sums, const uint8_t* row) const { isa.accumulate(row, sums, count_); }

    void sum_along(const Sum* columns, Sum* row) const {
        if constexpr (std::is_same_v<Sum, int32_t>) {
            if (input.channels == 1) {
                return isa.running_sums(columns, row, count_);
            }
        }
        with_channels(input.channels, [=, count = count_](auto channels) {
            Sum totals[channels] = {};
#pragma GCC unroll 4
            for (int64_t at = 0; at < count; at += channels) {
                for (int c = 0; c < channels; ++c) {
                    row[at + c] = totals[c] += columns[at + c];
                }
            }
        });
    }

    void run_band(const Band& band) const override {
        Sum* columns = band.in<Sum>(columns_);
        std::fill_n(columns, count_, 0);
        for (int64_t above = band.image * bands(); above < index_of(band); ++above) {
            add(columns, shared<Sum>(band.arguments) + above * count_);
        }
        if (band.first == 0) {
            std::memset(output_.row(band.arguments.output, band.image, 0), 0, output_.row_bytes());
        }
        for (int64_t y = band.first; y < (std::is_integral_v<T> ? band.end : input.height); ++y) {
            add(columns, input.row<T>(band.arguments.inputs[0], band.image, y));
            Sum* row = output_.row<Sum>(band.arguments.output, band.image, y + 1);
            sum_along(columns, std::fill_n(row, input.channels, 0));
        }
    }

    Images output_;
    int64_t count_;
    Ring columns_;
};

}  // namespace

KernelPtr prepare_image(const Context& context, const Request& request, const LinkEdges&) {
    return std::make_unique<LinkEdgesKernel>(context, request);
}

KernelPtr prepare_image(const Context& context, const Request& request, const Lookup&) {
    if (request.output.dtype == DType::u8) {
        return std::make_unique<LookupKernel<uint8_t>>(context, request);
    }
    return std::make_unique<LookupKernel<float>>(context, request);
}

KernelPtr prepare_image(const Context& context, const Request& request, const Histogram& op) {
    return std::make_unique<HistogramKernel>(context, request, op);
}

KernelPtr prepare_image(const Context&, const Request& request, const Equalizer&) {
    return kernel_of("equalizer", [entries = request.output.shape.count()](const Arguments& a) {
        for (int64_t first = 0; first < entries; first += 256) {
            const std::span counts(address<int32_t>(a.inputs[0]) + first, 256);
            const auto used = std::ranges::find_if(counts, [](int32_t count) { return count > 0; });
            const int64_t darkest = used == counts.end() ? 0 : *used;
            const int64_t rest = std::accumulate(counts.begin(), counts.end(), -darkest);
            for (int64_t level = 0, above = -darkest; level < 256; ++level) {
                above += counts[level];
                address<uint8_t>(a.output)[first + level] = static_cast<uint8_t>(
                    rest == 0 ? level : (std::max<int64_t>(above, 0) * 510 + rest) / (rest * 2));
            }
        }
    });
}

KernelPtr prepare_image(const Context& context, const Request& request, const Integral&) {
    switch (request.output.dtype) {
    case DType::i32:
        return std::make_unique<IntegralKernel<uint8_t, int32_t>>(context, request);
    case DType::i64:
        return std::make_unique<IntegralKernel<uint8_t, int64_t>>(context, request);
    default:
        return std::make_unique<IntegralKernel<float, double>>(context, request);
    }
}

}  // namespace tandem::cpu
