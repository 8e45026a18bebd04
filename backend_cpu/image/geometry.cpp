// Colour conversion, resizing with what is fused into it, and warping.
#include <cstring>

#include "image/bands.hpp"

namespace tandem::cpu {
namespace {

using namespace imaging;

/// Converts pixels [first, first + pixels) of a frame's row.
void convert_row(const ImageTable& isa, const ConvertColor& op, const Images& frames,
                 const Band& band, int64_t y, int64_t first, int64_t pixels, void* target) {
    const Place place = band.arguments.inputs[0];
    const auto* chroma =
        has_planes(op.from)
            ? frames.row<std::uint8_t>(place, band.image, frames.height / 3 * 2 + y / 2) + first
            : nullptr;
    isa.recolor(frames.dtype,
                {op.from, op.to, op.bt709 ? bt709_weights : bt601_weights,
                 frames.row(place, band.image, y) + first * channels_of(op.from) * frames.element,
                 chroma, target, pixels});
}

class ConvertColorKernel final : public BandKernel {
public:
    ConvertColorKernel(const Context& context, const Request& request, const ConvertColor& op)
        : BandKernel(context, request, request.output.shape[1]), op_(op), output_(request.output) {}

private:
    void run_band(const Band& band) const override {
        // Unless they share a plane of chroma, the rows are one long one.
        const int64_t rows = has_planes(op_.from) ? 1 : band.end - band.first;
        for (int64_t y = band.first; y < band.end; y += rows) {
            convert_row(isa, op_, input, band, y, 0, rows * output_.width,
                        output_.row(band.arguments.output, band.image, y));
        }
    }

    ConvertColor op_;
    Images output_;
};

template <size_t bytes>
void pick_pixels(const std::byte* source, const AxisTaps& taps, int64_t origin, std::byte* target) {
    for (const std::int32_t first : taps.firsts) {
        std::memcpy(target, source + (first - origin) * static_cast<int64_t>(bytes), bytes);
        target += bytes;
    }
}

/// Colours are converted as rows are read, unless that only drops or reorders channels. Then it is
/// done as the fewer pixels are written.
class ResizeKernel final : public BandKernel {
public:
    ResizeKernel(const Context& context, const Request& request, const Resize& op)
        : BandKernel(context, request, op.output.height, 1),
          op_(op),
          tables_(op, input.dtype),
          dtype_(request.output.dtype),
          converts_(is_yuv(op.color.from) ||
                    channels_of(op.color.from) < channels_of(op.color.to) ||
                    (op.color.to == Color::gray && op.color.from != Color::gray)),
          channels_(channels_of(converts_ ? op.color.to : op.color.from)),
          is_plain_((converts_ || op.color.from == op.color.to) && dtype_ == input.dtype &&
                    !op.planar && op.factors == Resize{}.factors && op.shifts == Resize{}.shifts),
          first_(tables_.across.firsts.front() / 2 * 2),
          span_(std::min(round_up(tables_.across.firsts.back() + tables_.across.count, 2),
                         op.picture.width) -
                first_),
          count_(tables_.across.outputs() * channels_) {
        const int64_t taps = tables_.down.count;
        converted_ = reserve(converts_ ? span_ * channels_ * input.element : 0,
                             tables_.down_first ? taps : 1);
        halfway_ = tables_.down_first ? reserve(4 * span_ * channels_) : reserve(4 * count_, taps);
        sums_ = reserve(4 * count_);
        line_ = reserve(4 * op.output.width * channels_);
        pointers_ = reserve(taps * static_cast<int64_t>(sizeof(void*)));
    }

private:
    /// A row is made in the frame's type: where it belongs, unless there is more to do to it.
    void run_band(const Band& band) const override {
        const AxisTaps& down = tables_.down;
        const int64_t left = tables_.across.begin * channels_;
        const int64_t length = op_.output.width * channels_;
        const std::byte* last = nullptr;
        for (int64_t y = band.first, next = 0; y < band.end; ++y) {
            std::byte* line = is_plain_ ? output_at(band, y) : band.in(line_);
            const int64_t index = y - down.begin;
            if (index < 0 || index >= down.outputs()) {
                fill_with(line, length, input.dtype, op_.fill);
            } else if (op_.sampling == Sampling::nearest && last != nullptr &&
                       down.firsts[index] == down.firsts[index - 1]) {
                std::memmove(line, last, length * input.element);
            } else {
                std::byte* inner = line + left * input.element;
                op_.sampling == Sampling::nearest ? pick_row(band, index, inner)
                                                  : sample_row(band, index, next, inner);
                fill_with(line, left, input.dtype, op_.fill);
                fill_with(inner + count_ * input.element, length - left - count_, input.dtype,
                          op_.fill);
                last = line;
            }
            if (!is_plain_) {
                write_channels(band, y, line);
            }
        }
    }

    /// The pixels of a row that are needed, from `first_` on.
    const std::byte* source_row(const Band& band, int64_t y, bool is_new = true) const {
        if (!converts_) {
            return input.row(band.arguments.inputs[0], band.image, y) +
                   first_ * channels_ * input.element;
        }
        if (is_new) {
            convert_row(isa, op_.color, input, band, y, first_, span_, band.in(converted_, y));
        }
        return band.in(converted_, y);
    }

    void sum_across(const void* source, DType dtype, float* target) const {
        const AxisTaps& across = tables_.across;
        isa.taps(dtype, channels_)({source, span_, across.firsts.data(), first_,
                                    across.weights.data(), across.count, target, across.outputs()});
    }

    void clamp_halfway(float* row, int64_t count) const {
        for (int64_t i = 0; tables_.clamps_between && i < count; ++i) {
            row[i] = std::min(std::max(row[i], 0.0F), 255.0F);
        }
    }

    /// Source rows before `next` are in their ring already.
    void sample_row(const Band& band, int64_t index, int64_t& next, std::byte* target) const {
        const AxisTaps& down = tables_.down;
        const void** rows = band.in<const void*>(pointers_);
        for (int64_t tap = 0, y = down.firsts[index]; tap < down.count; ++tap, ++y) {
            auto* halfway = band.in<float>(halfway_, y);
            rows[tap] = tables_.down_first
                            ? static_cast<const void*>(source_row(band, y, y >= next))
                            : halfway;
            if (!tables_.down_first && y >= next) {
                sum_across(source_row(band, y), input.dtype, halfway);
                clamp_halfway(halfway, count_);
            }
        }
        next = down.firsts[index] + down.count;

        const float* weights = &down.weights[index * down.count];
        if (!tables_.down_first) {
            return isa.weigh(DType::f32, input.dtype)({rows, weights, down.count, target, count_});
        }
        auto* halfway = band.in<float>(halfway_);
        auto* sums =
            input.dtype == DType::u8 ? band.in<float>(sums_) : reinterpret_cast<float*>(target);
        isa.weigh(input.dtype, DType::f32)({rows, weights, down.count, halfway, span_ * channels_});
        clamp_halfway(halfway, span_ * channels_);
        sum_across(halfway, DType::f32, sums);
        if (input.dtype == DType::u8) {
            isa.narrow(sums, reinterpret_cast<std::uint8_t*>(target), count_);
        }
    }

    void pick_row(const Band& band, int64_t index, std::byte* target) const {
        const int64_t bytes = channels_ * input.element;
        const auto pick = bytes == 1    ? pick_pixels<1>
                          : bytes == 3  ? pick_pixels<3>
                          : bytes == 4  ? pick_pixels<4>
                          : bytes == 12 ? pick_pixels<12>
                                        : pick_pixels<16>;
        pick(source_row(band, tables_.down.firsts[index]), tables_.across, first_, target);
    }

    /// Where a row starts, or its first plane's does.
    std::byte* output_at(const Band& band, int64_t y) const {
        const int64_t channels = channels_of(op_.color.to);
        const int64_t row =
            band.image * op_.output.height * channels + y * (op_.planar ? 1 : channels);
        return address(band.arguments.output) +
               row * op_.output.width * static_cast<int64_t>(size_of(dtype_));
    }

    void write_channels(const Band& band, int64_t y, const std::byte* line) const {
        const auto [height, width] = op_.output;
        const int64_t channels = channels_of(op_.color.to);
        const bool swaps =
            !converts_ && has_blue_first(op_.color.from) != has_blue_first(op_.color.to);
        const int order[] = {swaps ? 2 : 0, 1, swaps ? 0 : 2, 3};
        std::byte* target = output_at(band, y);
        if (dtype_ == DType::f32) {
            return isa.normalise({line, input.dtype, channels_, order, op_.factors.data(),
                                  op_.shifts.data(), channels, reinterpret_cast<float*>(target),
                                  op_.planar ? height * width : 0, width});
        }
        const int64_t step = op_.planar ? 1 : channels;
        for (int64_t c = 0; c < channels; ++c) {
            std::byte* to = target + c * (op_.planar ? height * width : 1);
            for (int64_t x = 0, from = channels_; x < width; ++x) {
                to[x * step] = line[x * from + order[c]];
            }
        }
    }

    Resize op_;
    ResizeTables tables_;
    DType dtype_;
    bool converts_;
    int64_t channels_;  ///< While it is resampled.
    bool is_plain_;     ///< A resampled row has only to be stored.
    int64_t first_;     ///< The source's columns that are read, in whole pairs.
    int64_t span_;
    int64_t count_;  ///< The elements of a resampled row.
    Ring converted_;
    Ring halfway_;
    Ring sums_;
    Ring line_;
    Ring pointers_;
};

class WarpKernel final : public BandKernel {
public:
    WarpKernel(const Context& context, const Request& request, const Warp& op)
        : BandKernel(context, request, op.output.height), op_(op), output_(request.output) {}

private:
    void run_band(const Band& band) const override {
        const WarpFunction function = isa.warp(input.dtype, input.channels);
        for (int64_t y = band.first; y < band.end; ++y) {
            function({input.row(band.arguments.inputs[0], band.image, 0),
                      {input.height, input.width},
                      op_.matrix.data(),
                      op_.is_affine(),
                      op_.linear,
                      op_.outside,
                      y,
                      output_.row(band.arguments.output, band.image, y),
                      output_.width});
        }
    }

    Warp op_;
    Images output_;
};

}  // namespace

KernelPtr prepare_image(const Context& context, const Request& request, const ConvertColor& op) {
    return std::make_unique<ConvertColorKernel>(context, request, op);
}

KernelPtr prepare_image(const Context& context, const Request& request, const Resize& op) {
    return std::make_unique<ResizeKernel>(context, request, op);
}

KernelPtr prepare_image(const Context& context, const Request& request, const Warp& op) {
    return std::make_unique<WarpKernel>(context, request, op);
}

}  // namespace tandem::cpu
