// Convolution as an implicit GEMM. A row of A is an output pixel, K is the filter's
// [y][x][channel], and the batch is the groups. Patches are gathered (im2col) a block at a time.
#include <algorithm>
#include <cstring>

#include "direct_conv.hpp"
#include "packing.hpp"
#include "winograd.hpp"

namespace tandem::cpu {
namespace {

/// Whether a tap in the padding is known to add nothing.
bool has_finite_weights(const Request& request) {
    return request.inputs[1].dtype == DType::f32 && request.constant(1) &&
           request.constant(1)->magnitudes().all_finite;
}

class ConvKernel final : public GemmKernel {
public:
    /// The geometry's input channels count KGroups.
    ConvKernel(const Context& context, const Request& request, const SlidingWindow& conv,
               const GemmSpec& spec)
        : GemmKernel(context, request, spec,
                     is_float(spec.micro.packed) ? with_bias(request.epilogue) : request.epilogue,
                     conv.output_channels,
                     is_pointwise(conv) ? std::optional(conv.input_channels) : std::nullopt),
          isa_(context.isa),
          conv_(conv),
          channels_(conv.input_channels / conv.groups),
          run_taps_(conv.groups == 1 && conv.x.dilation == 1 ? conv.x.kernel : 1),
          skips_padding_(conv.y.dilation > 1 && has_finite_weights(request)) {}

    std::string name() const override {
        return (is_pointwise(conv_) ? "pointwise gemm " : "implicit gemm ") + tile_name();
    }

private:
    Placement place(int64_t group) const override { return {group, 0, group * spec().n}; }

    ABlock load_a(const KGroup* input, const ARegion& region, KGroup* scratch) const override {
        input += region.batch * channels_;
        if (is_pointwise(conv_)) {
            return {input + region.row * conv_.input_channels + region.k_begin,
                    conv_.input_channels};
        }
        const int64_t run_length = run_taps_ * channels_;
        for (int64_t done = 0; done < region.k;) {
            const int64_t k_begin = region.k_begin + done;
            const int64_t skipped = k_begin % run_length;
            const int64_t count = std::min(run_length - skipped, region.k - done);
            gather_run(input, region, k_begin / run_length * run_taps_, skipped, count,
                       scratch + done);
            done += count;
        }
        return {scratch, region.k};
    }

    ARegion trimmed(const ARegion& region) const override {
        if (!skips_padding_ || region.k == 0) {
            return region;
        }
        int64_t first_line = conv_.y.output;
        int64_t end_line = 0;
        for (int64_t tap = region.k_begin / channels_; tap * channels_ < region.k_begin + region.k;
             ++tap) {
            const auto [left, right] = outputs_reaching(conv_.x, tap % conv_.x.kernel);
            const auto [top, bottom] = outputs_reaching(conv_.y, tap / conv_.x.kernel);
            if (left < right && top < bottom) {
                first_line = std::min(first_line, top);
                end_line = std::max(end_line, bottom);
            }
        }
        const int64_t pixels = conv_.y.output * conv_.x.output;
        const int64_t last = region.row + region.rows - 1;
        ARegion used = region;
        used.row = std::max(region.row, region.row / pixels * pixels + first_line * conv_.x.output);
        const int64_t end = std::min(last + 1, last / pixels * pixels + end_line * conv_.x.output);
        used.rows = std::max<int64_t>(end - used.row, 0);
        return used;
    }

    /// For each row, copies `count` KGroups of the run that starts at `tap`, after the `skipped`
    /// ones.
    void gather_run(const KGroup* input, const ARegion& region, int64_t tap, int64_t skipped,
                    int64_t count, KGroup* target) const {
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
                std::memset(target, region.zero, count * sizeof(KGroup));
            }
            if (first < last) {
                const int64_t pixel = (image * y.input + top) * x.input + left;
                isa_.copy({input + (pixel * conv_.input_channels + skipped + first),
                           x.stride * conv_.input_channels, target + first, region.k, rows,
                           last - first});
            }
            row += rows;
            target += rows * region.k;
            column += rows;
            if (column == x.output) {
                column = 0;
                line = line + 1 == y.output ? 0 : line + 1;
                image += line == 0 ? 1 : 0;
            }
        }
    }

    const IsaTable& isa_;
    SlidingWindow conv_;
    int64_t channels_;    ///< In one group.
    int64_t run_taps_;    ///< How many taps are neighbours in the image too.
    bool skips_padding_;  ///< Many taps of a dilated filter are in it.
};

/// The transforms would spoil exact sums, and the guard would reject every tile of sparse filters.
bool suits_winograd(const FilterTraits& traits) {
    return !traits.has_exact_filter && !traits.is_sparse;
}

}  // namespace

KernelPtr prepare_conv(const Context& context, const Request& request,
                       const SlidingWindow& geometry) {
    const GemmMicroKernel& micro =
        context.micro_kernel(request.inputs[0].dtype, request.inputs[1].dtype);
    if (micro.packed == DType::i16) {
        if (KernelPtr kernel = integer_winograd_kernel(context, request, geometry)) {
            return kernel;
        }
    }
    // An eager call is the cross-check's reference, and adds plain products.
    HostBufferPtr weights;
    const bool winograd = micro.packed == DType::f32 && request.constant(1) &&
                          winograd_wins(geometry) &&
                          suits_winograd(request.constant(1)->filter_traits(weights));

    if (micro.packed == DType::f32 && !winograd) {
        const std::optional<DirectLayout> direct = direct_layout(geometry, context.isa.lanes);
        if (direct && has_finite_weights(request)) {
            return direct_conv_kernel(context, request, geometry, *direct);
        }
    }

    const int64_t taps = geometry.y.kernel * geometry.x.kernel;
    const WeightLayout layout{.matrices = geometry.groups,
                              .taps = taps,
                              .run = geometry.input_channels / geometry.groups,
                              .k_stride = taps,
                              .n_stride = gemm_k_of(geometry)};
    SlidingWindow packed = geometry;
    packed.input_channels = ceil_div(layout.run, micro.kr) * geometry.groups;
    const GemmSpec spec{micro,
                        geometry.groups,
                        geometry.batch * geometry.y.output * geometry.x.output,
                        geometry.output_channels / geometry.groups,
                        gemm_k_of(packed),
                        winograd ? std::nullopt : narrow_weights(request)};
    KernelPtr kernel = winograd ? winograd_kernel(context, request, geometry)
                                : std::make_unique<ConvKernel>(context, request, packed, spec);
    return with_packed_operands(context, request, std::move(kernel), spec, layout);
}

}  // namespace tandem::cpu
