// Convolution as an implicit GEMM: a row of A is an output pixel, and its terms are the kernel's
// [y][x][channel]. Each group is a product.
#include <algorithm>

#include "gemm.hpp"

namespace tandem::cpu {
namespace {

class ConvKernel final : public GemmKernel {
public:
    ConvKernel(const Context& context, const Sliding& conv, const Epilogue& epilogue, bool integers,
               DType weights = DType::f32)
        : GemmKernel(context,
                     {conv.groups, conv.batch * conv.y.output * conv.x.output,
                      conv.output_channels / conv.groups, depth_of(conv), integers, weights},
                     integers ? epilogue : with_bias(epilogue), conv.output_channels,
                     is_pointwise(conv) ? std::optional(conv.input_channels) : std::nullopt),
          isa_(context.isa),
          conv_(conv),
          channels_(conv.input_channels / conv.groups),
          run_taps_(conv.groups == 1 && conv.x.dilation == 1 ? conv.x.kernel : 1) {}

    std::string name() const override {
        return (is_pointwise(conv_) ? "pointwise gemm " : "implicit gemm ") + tile_name();
    }

private:
    Placement place(int64_t group) const override { return {group, 0, group * size().n}; }

    Rows load_a(const float* input, const Region& region, float* scratch) const override {
        input += region.product * channels_;
        if (is_pointwise(conv_)) {
            return {input + region.row * conv_.input_channels + region.term, conv_.input_channels};
        }
        const int64_t run_terms = run_taps_ * channels_;
        for (int64_t done = 0; done < region.terms;) {
            const int64_t term = region.term + done;
            const int64_t skipped = term % run_terms;
            const int64_t count = std::min(run_terms - skipped, region.terms - done);
            gather_run(input, region, term / run_terms * run_taps_, skipped, count, scratch + done);
            done += count;
        }
        return {scratch, region.terms};
    }

    /// For each row, copies `count` terms of the run that starts at `tap`, after the `skipped`
    /// ones.
    void gather_run(const float* input, const Region& region, int64_t tap, int64_t skipped,
                    int64_t count, float* target) const {
        const SlidingAxis y = conv_.y;
        const SlidingAxis x = conv_.x;
        const int64_t y_shift = tap / x.kernel * y.dilation - y.pad_start;
        const int64_t x_shift = tap % x.kernel * x.dilation - x.pad_start;
        // Before this column, no run reaches past the end of its line.
        const int64_t room = x.input - x_shift - ceil_div(skipped + count, channels_);
        const int64_t inner_end = room < 0 ? 0 : std::min(room / x.stride + 1, x.output);
        int64_t column = region.row % x.output;
        int64_t line = region.row / x.output % y.output;
        int64_t image = region.row / x.output / y.output;
        for (int64_t row = 0; row < region.rows;) {
            const int64_t top = line * y.stride + y_shift;
            const int64_t left = column * x.stride + x_shift;
            const bool inside = top >= 0 && top < y.input;
            const int64_t first = std::clamp<int64_t>(-left * channels_ - skipped, 0, count);
            const int64_t last =
                inside ? std::clamp((x.input - left) * channels_ - skipped, first, count) : first;
            const bool whole = last - first == count;
            const int64_t rows = whole ? std::min(inner_end - column, region.rows - row) : 1;
            if (!whole) {
                std::fill_n(target, count, 0.0F);
            }
            if (first < last) {
                const int64_t pixel = (image * y.input + top) * x.input + left;
                isa_.copy({input + (pixel * conv_.input_channels + skipped + first),
                           x.stride * conv_.input_channels, target + first, region.terms, rows,
                           last - first});
            }
            row += rows;
            target += rows * region.terms;
            column += rows;
            if (column == x.output) {
                column = 0;
                line = line + 1 == y.output ? 0 : line + 1;
                image += line == 0 ? 1 : 0;
            }
        }
    }

    const IsaTable& isa_;
    Sliding conv_;
    int64_t channels_;  ///< In one group.
    int64_t run_taps_;  ///< How many taps' terms are neighbours in the image too.
};

/// The transforms would spoil exact sums, and the guard would reject every tile of sparse filters.
bool suits_winograd(const FilterTraits& traits) {
    return !traits.has_exact_filter && !traits.is_sparse;
}

}  // namespace

KernelPtr prepare_conv(const Context& context, const Request& request, const Sliding& geometry) {
    const int64_t taps = geometry.y.kernel * geometry.x.kernel;
    const WeightLayout layout{.matrices = geometry.groups,
                              .taps = taps,
                              .term_stride = taps,
                              .column_stride = depth_of(geometry)};
    if (is_float(request.inputs[0].dtype)) {
        // An eager call is the cross-check's reference, and adds plain products.
        HostBufferPtr weights;
        const bool winograd = request.constant(1) && winograd_wins(geometry) &&
                              suits_winograd(request.constant(1)->filter_traits(weights));
        auto direct = std::make_unique<ConvKernel>(context, geometry, request.epilogue, false,
                                                   winograd ? DType::f32 : stored_weights(request));
        const GemmSize size = direct->size();
        KernelPtr kernel = std::move(direct);
        if (winograd) {
            kernel = winograd_kernel(context, geometry, request.epilogue);
        }
        return with_packed_weights(context, request, std::move(kernel), size, layout);
    }
    if (KernelPtr winograd = integer_winograd_kernel(context, request, geometry)) {
        return winograd;
    }
    // A pair of channels moves as one float does.
    const int64_t channels = geometry.input_channels / geometry.groups;
    Sliding pairs = geometry;
    pairs.input_channels = ceil_div(channels, 2) * geometry.groups;
    return with_integer_pairs(context, request,
                              std::make_unique<ConvKernel>(context, pairs, request.epilogue, true),
                              layout, channels);
}

}  // namespace tandem::cpu
