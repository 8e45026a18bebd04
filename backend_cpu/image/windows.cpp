// The operators that slide a window. The rows under it are kept in a ring, with their borders.
#include <cmath>
#include <cstring>

#include "image/bands.hpp"

namespace tandem::cpu {
namespace {

using namespace imaging;

class WindowKernel : public BandKernel {
protected:
    /// The ring's rows have the image's type, or f32.
    WindowKernel(const Context& context, const Request& request, Extent extent, Border outside,
                 DType kept)
        : BandKernel(context, request, request.output.shape[1], extent.height - 1),
          output(request.output),
          window(extent),
          count(input.width * input.channels),
          padded(count + (extent.width - 1) * input.channels),
          kept_(kept),
          pixel_bytes_(input.channels * static_cast<int64_t>(size_of(kept))),
          outside_(outside),
          ring_(reserve((input.width + extent.width - 1) * pixel_bytes_, extent.height)),
          pointers_(reserve_pointers(extent.height)) {}

    /// Calls `body(y, rows)` with the window's rows for each y in [first, end).
    template <class Body>
    void slide(const Band& band, int64_t first, int64_t end, const Body& body) const {
        const void** rows = band.in<const void*>(pointers_);
        for (int64_t y = first, next = first; y < end; ++y) {
            for (; next < y + window.height; ++next) {
                load_row(band, next - window.height / 2, band.in(ring_, next));
            }
            for (int64_t k = 0; k < window.height; ++k) {
                rows[k] = band.in(ring_, y + k);
            }
            body(y, rows);
        }
    }

    Ring reserve_pointers(int64_t number) {
        return reserve(number * static_cast<int64_t>(sizeof(void*)));
    }

    /// A row as each position of the window's width sees it.
    template <class T>
    const void** shifted(const Band& band, const Ring& pointers, const T* row,
                         int64_t element = 1) const {
        const void** starts = band.in<const void*>(pointers);
        for (int64_t k = 0; k < window.width; ++k) {
            starts[k] = row + k * input.channels * element;
        }
        return starts;
    }

    std::byte* output_row(const Band& band, int64_t y) const {
        return output.row(band.arguments.output, band.image, y);
    }

    /// A weighted sum of f32 rows, as the output's type.
    void weigh_into(std::byte* target, const void** rows, const std::vector<float>& weights) const {
        isa.weigh(DType::f32,
                  output.dtype)({rows, weights.data(), std::ssize(weights), target, count});
    }

    const Images output;
    const Extent window;
    const int64_t count;   ///< The elements of a row.
    const int64_t padded;  ///< With its borders.

private:
    void load_row(const Band& band, int64_t y, std::byte* target) const {
        y = inside(y, input.height, outside_.mode);
        if (y < 0) {
            return fill_with(target, padded, kept_, outside_.value);
        }
        const int64_t margin = window.width / 2;
        std::byte* body = target + margin * pixel_bytes_;
        const auto* source = input.row<std::uint8_t>(band.arguments.inputs[0], band.image, y);
        if (kept_ == input.dtype) {
            std::memcpy(body, source, input.row_bytes());
        } else {
            isa.widen(source, reinterpret_cast<float*>(body), count);
        }
        for (int64_t step = 1; step <= margin; ++step) {
            for (const int64_t x : {-step, input.width - 1 + step}) {
                if (const int64_t from = inside(x, input.width, outside_.mode); from >= 0) {
                    std::memcpy(body + x * pixel_bytes_, body + from * pixel_bytes_, pixel_bytes_);
                } else {
                    fill_with(body + x * pixel_bytes_, input.channels, kept_, outside_.value);
                }
            }
        }
    }

    DType kept_;
    int64_t pixel_bytes_;
    Border outside_;
    Ring ring_;
    Ring pointers_;
};

/// The weights in 16 bits, if an i16 result can be had in those exactly.
std::optional<FixedWeights> whole_weights(const Separable& op, DType result) {
    FixedWeights whole{};
    double largest = 255;
    for (const auto& [from, to] : {std::pair{&op.down, &whole.down}, {&op.across, &whole.across}}) {
        double total = 0;
        for (const float weight : *from) {
            if (result != DType::i16 || weight != std::floor(weight) ||
                std::abs(weight) > INT16_MAX) {
                return std::nullopt;
            }
            to->push_back(static_cast<std::uint16_t>(static_cast<int>(weight)));
            total += std::abs(weight);
        }
        largest *= total;
    }
    return largest <= INT16_MAX ? std::optional(whole) : std::nullopt;
}

class SeparableKernel final : public WindowKernel {
public:
    SeparableKernel(const Context& context, const Request& request, const Separable& op,
                    std::optional<FixedWeights> fixed)
        : WindowKernel(context, request, op.window(), op.outside, fixed ? DType::u8 : DType::f32),
          op_(op),
          fixed_(std::move(fixed)) {}

private:
    void run_band(const Band& band) const override {
        slide(band, band.first, band.end, [&](int64_t y, const void** rows) {
            if (fixed_) {
                // Each pass fetches what the other would wait for.
                auto* sums = band.in<std::uint16_t>(sums_);
                isa.fixed_down({rows, fixed_->down.data(), window.height, sums, padded, 0,
                                output_row(band, y)});
                const int64_t below = std::min(y + window.height / 2 + 1, input.height - 1);
                (op_.to_i16 ? isa.whole_across : isa.fixed_across)(
                    {shifted(band, starts_, sums), fixed_->across.data(), window.width,
                     output_row(band, y), count, fixed_->bias,
                     input.row(band.arguments.inputs[0], band.image, below)});
            } else {
                auto* sums = band.in<float>(sums_);
                isa.weigh(DType::f32,
                          DType::f32)({rows, op_.down.data(), window.height, sums, padded});
                weigh_into(output_row(band, y), shifted(band, starts_, sums), op_.across);
            }
        });
    }

    Separable op_;
    std::optional<FixedWeights> fixed_;
    Ring sums_ = reserve(4 * padded);
    Ring starts_ = reserve_pointers(window.width);
};

class FilterKernel final : public WindowKernel {
public:
    FilterKernel(const Context& context, const Request& request, const Filter& op)
        : WindowKernel(context, request, op.window, op.outside, DType::f32) {
        for (int64_t cell = 0; cell < std::ssize(op.weights); ++cell) {
            if (op.weights[cell] != 0) {
                cells_.push_back({cell / window.width, cell % window.width});
                weights_.push_back(op.weights[cell]);
            }
        }
        starts_ = reserve_pointers(std::ssize(cells_));
    }

private:
    void run_band(const Band& band) const override {
        slide(band, band.first, band.end, [&](int64_t y, const void** rows) {
            if (cells_.empty()) {
                return fill_with(output_row(band, y), count, output.dtype, 0);
            }
            const void** starts = band.in<const void*>(starts_);
            std::ranges::transform(cells_, starts, [&](Extent cell) {
                return static_cast<const float*>(rows[cell.height]) + cell.width * input.channels;
            });
            weigh_into(output_row(band, y), starts, weights_);
        });
    }

    std::vector<Extent> cells_;
    std::vector<float> weights_;
    Ring starts_;
};

class MorphologyKernel final : public WindowKernel {
public:
    MorphologyKernel(const Context& context, const Request& request, const Morphology& op)
        : WindowKernel(context, request, op.window, op.outside, request.output.dtype),
          function_(isa.extreme(input.dtype, op.greatest)) {}

private:
    void run_band(const Band& band) const override {
        slide(band, band.first, band.end, [&](int64_t y, const void** rows) {
            function_({rows, nullptr, window.height, band.in(columns_), padded});
            function_({shifted(band, starts_, band.in(columns_), input.element), nullptr,
                       window.width, output_row(band, y), count});
        });
    }

    CombineFunction function_;
    Ring columns_ = reserve(padded * input.element);
    Ring starts_ = reserve_pointers(window.width);
};

class MedianKernel final : public WindowKernel {
public:
    MedianKernel(const Context& context, const Request& request, const Median& op)
        : WindowKernel(context, request, {op.size, op.size}, op.outside, request.output.dtype) {}

private:
    void run_band(const Band& band) const override {
        const MedianFunction function = isa.median(input.dtype, window.width);
        slide(band, band.first, band.end, [&](int64_t y, const void** rows) {
            function({rows, band.in(sorted_), input.channels, output_row(band, y), count});
        });
    }

    Ring sorted_ = reserve(window.height * padded * input.element);
};

class MarkEdgesKernel final : public WindowKernel {
public:
    MarkEdgesKernel(const Context& context, const Request& request, const MarkEdges& op)
        : WindowKernel(context, request, {3, 3}, {}, DType::f32), op_(op) {}

private:
    /// Row y's gradients are in place y + 1 of their rings. Beyond the image they are 0.
    void run_band(const Band& band) const override {
        const auto strengths = [&](int64_t y) { return band.in<float>(strengths_, y + 1); };
        const auto directions = [&](int64_t y) {
            return band.in<std::int32_t>(directions_, y + 1);
        };
        const auto mark = [&](int64_t y) {
            isa.peaks({{strengths(y - 1), strengths(y), strengths(y + 1)},
                       directions(y),
                       op_.low,
                       op_.high,
                       reinterpret_cast<std::uint8_t*>(output_row(band, y)),
                       input.width});
        };
        std::memset(band.in(strengths_), 0, strengths_.count * strengths_.stride);
        slide(band, std::max<int64_t>(band.first - 1, 0), std::min(band.end + 1, input.height),
              [&](int64_t y, const void** rows) {
                  isa.gradient({rows, input.channels, op_.squares, strengths(y), directions(y),
                                input.width});
                  if (y > band.first) {
                      mark(y - 1);
                  }
              });
        if (band.end == input.height) {
            std::memset(strengths(band.end), 0, strengths_.stride);
            mark(band.end - 1);
        }
    }

    MarkEdges op_;
    Ring strengths_ = reserve(4 * (input.width + 2), 3);
    Ring directions_ = reserve(4 * input.width, 2);
};

}  // namespace

KernelPtr prepare_image(const Context& context, const Request& request, const Separable& op) {
    return std::make_unique<SeparableKernel>(context, request, op,
                                             op.to_i16
                                                 ? whole_weights(op, request.output.dtype)
                                                 : fixed_weights(op, request.inputs[0].dtype));
}

KernelPtr prepare_image(const Context& context, const Request& request, const Filter& op) {
    return std::make_unique<FilterKernel>(context, request, op);
}

KernelPtr prepare_image(const Context& context, const Request& request, const Morphology& op) {
    return std::make_unique<MorphologyKernel>(context, request, op);
}

KernelPtr prepare_image(const Context& context, const Request& request, const Median& op) {
    return std::make_unique<MedianKernel>(context, request, op);
}

KernelPtr prepare_image(const Context& context, const Request& request, const MarkEdges& op) {
    return std::make_unique<MarkEdgesKernel>(context, request, op);
}

}  // namespace tandem::cpu
