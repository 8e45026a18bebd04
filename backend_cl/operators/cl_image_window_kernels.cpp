// The image operators that combine a window of pixels: in tiles if it is small, and otherwise with
// a work-item to a pixel.
#include "operators/image_builder.hpp"

namespace tandem::opencl {
namespace {

using namespace imaging;

/// The ways to combine pixels that image_tile.cl and image_window.cl have.
enum class TileSum { separable, fixed, least, greatest, filter, median };
enum class WindowSum { weighted, skipping_zeros, fixed_down, fixed_across, least, greatest };

/// A Separable's weights, which for fixed point are whole numbers.
struct FilterPasses {
    FilterPasses(const Separable& op, DType dtype) : down(op.down), across(op.across) {
        if (const std::optional<FixedWeights> fixed = fixed_weights(op, dtype)) {
            down.assign(fixed->down.begin(), fixed->down.end());
            across.assign(fixed->across.begin(), fixed->across.end());
            bias = fixed->bias;
        }
    }

    std::vector<float> down;
    std::vector<float> across;
    std::optional<cl_int> bias;  ///< Only in fixed point.
};

class WindowKernels : ImageBuilder {
public:
    using ImageBuilder::ImageBuilder;

    Variants variants(const Separable& op) const {
        const FilterPasses passes(op, input_.dtype);
        std::vector<float> weights = passes.down;
        weights.insert(weights.end(), passes.across.begin(), passes.across.end());
        return with_plain(op, tiles(passes.bias ? TileSum::fixed : TileSum::separable, op.window(),
                                    op.outside, weights, passes.bias.value_or(0)));
    }

    Variants variants(const Filter& op) const {
        return with_plain(op, tiles(TileSum::filter, op.window, op.outside, op.weights));
    }

    Variants variants(const Morphology& op) const {
        return with_plain(
            op, tiles(op.greatest ? TileSum::greatest : TileSum::least, op.window, op.outside));
    }

    Variants variants(const Median& op) const {
        return tiles(TileSum::median, {op.size, op.size}, op.outside);
    }

private:
    /// None for a window that would take too many registers, or most of a work-group for its
    /// margins.
    Variants tiles(TileSum sum, Extent window, Border outside,
                   const std::vector<float>& weights = {}, cl_int bias = 0) const {
        const bool separable = sum < TileSum::filter;
        const int64_t rows = separable ? 16 : 8;
        const int64_t margins = (window.width - 1) * channels_;
        const auto build = [=, *this](size_t items) {
            const auto group = static_cast<int64_t>(items);
            const Extent grid{ceil_div(extent_.height, rows),
                              ceil_div(extent_.width * channels_, group - margins) * group};
            return over(
                grid_size(images_, grid),
                program("image_tile", input_.dtype, request_.output.dtype)
                    .define("COMBINE", static_cast<int>(sum))
                    .define("HEIGHT", window.height)
                    .define("WIDTH", window.width)
                    .define("ROWS", rows)
                    .define("ITEMS", items),
                0,
                [=, size = own_size(outside), channels = narrow(channels_),
                 table = upload(weights)](ArgumentBinder& bind, const Arguments& a) {
                    bind(a.inputs[0], Place{table.get()}, a.output, size, channels, outside.value,
                         bias);
                },
                items);
        };
        Variants variants;
        const bool small = std::max(window.height, window.width) <= (separable ? 31 : 7);
        for (size_t items = context_.tuning.group_items;
             small && items >= std::max<size_t>(2 * margins, 32); items /= 2) {
            variants.push_back(
                {fmt::format("tiles of {} items", items), [=] { return build(items); }});
        }
        return variants;
    }

    Variants with_plain(const auto& op, Variants variants) const {
        variants.push_back({"pixels", [&op, *this] { return plain(op); }});
        return variants;
    }

    KernelPtr plain(const Separable& op) const {
        const auto [down, across, bias] = FilterPasses(op, input_.dtype);
        Border beside{op.outside.mode, 0};
        for (const float weight : down) {
            beside.value += op.outside.value * weight;
        }
        const DType halfway = bias ? DType::u16 : DType::f32;
        return in_turn(window(bias ? WindowSum::fixed_down : WindowSum::weighted, input_.dtype,
                              halfway, {op.window().height, 1}, op.outside, down),
                       halfway,
                       window(bias ? WindowSum::fixed_across : WindowSum::weighted, halfway,
                              request_.output.dtype, {1, op.window().width}, beside, across,
                              bias.value_or(0)));
    }

    KernelPtr plain(const Filter& op) const {
        return window(WindowSum::skipping_zeros, input_.dtype, input_.dtype, op.window, op.outside,
                      op.weights);
    }

    KernelPtr plain(const Morphology& op) const {
        const auto pass = [&](Extent part) {
            return window(op.greatest ? WindowSum::greatest : WindowSum::least, input_.dtype,
                          input_.dtype, part, op.outside);
        };
        return in_turn(pass({op.window.height, 1}), input_.dtype, pass({1, op.window.width}));
    }

    KernelPtr window(WindowSum sum, DType from, DType to, Extent extent, Border outside,
                     const std::vector<float>& weights = {}, cl_int bias = 0) const {
        return over(own_size(),
                    program("image_window", from, to)
                        .define("CHANNELS", channels_)
                        .define("COMBINE", static_cast<int>(sum)),
                    extent.height * extent.width,
                    [=, size = own_size(outside), table = upload(weights)](ArgumentBinder& bind,
                                                                           const Arguments& a) {
                        bind(a.inputs[0], Place{table.get()}, a.output, size, outside.value,
                             cl_int2{{narrow(extent.width), narrow(extent.height)}}, bias);
                    });
    }
};

}  // namespace

Variants image_window_variants(CLContext& context, const Request& request) {
    const WindowKernels kernels(context, request);
    const auto variants = [&](const auto& op) -> Variants {
        if constexpr (requires { kernels.variants(op); }) {
            return kernels.variants(op);
        }
        return {};
    };
    return std::visit(variants, std::get<ImageOp>(request.op).kind);
}

}  // namespace tandem::opencl
