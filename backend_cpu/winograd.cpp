// 3 x 3 convolution by Winograd's F(4x4, 3x3): a tile of 16 outputs from 36 products in place of
// 144. Each of those 36 planes is a GEMM of [tiles][inputs] by [inputs][outputs]. Two more planes
// say which tiles it would get wrong (winograd_guard.hpp), and those are worked out directly.
//
// Transformed weights would be four times as large, and reading them from memory would cost more
// than the transform does. So they stay in the implicit GEMM's panels, and are transformed into the
// cache as they are needed.
#include "winograd.hpp"

#include <algorithm>

#include "gemm.hpp"

namespace tandem::cpu {
namespace {

constexpr int64_t planes = winograd_energy_plane + 1;

/// Keeps planes, whose sizes are often powers of two, out of each other's cache sets.
constexpr int64_t skew = 16;

constexpr int64_t most_block_tiles = 120;

int64_t tiles_of(const SlidingWindow& conv) {
    return conv.batch * ceil_div(conv.y.output, winograd_outputs) *
           ceil_div(conv.x.output, winograd_outputs);
}

class WinogradKernel final : public Kernel {
public:
    WinogradKernel(const Context& context, const Request& request, const SlidingWindow& conv)
        : isa_(context.isa),
          micro_(context.micro_kernel()),
          threads_(context.threads),
          conv_(conv),
          epilogue_(isa_, request, with_bias(request.epilogue), conv.output_channels),
          tiles_(tiles_of(conv)),
          passes_(ceil_div(conv.input_channels, winograd_pass_channels)),
          is_fused_(tiles_ <= winograd_few_tiles),
          kc_(is_fused_ ? winograd_pass_channels
                        : round_up(ceil_div(conv.input_channels, passes_), 16)),
          slice_(choose_slice()),
          slices_(ceil_div(conv.output_channels, slice_)),
          blocks_(choose_blocks(context.caches)),
          block_tiles_(largest_part(tiles_, micro_.mr, blocks_)),
          together_(std::min<int64_t>(blocks_, threads_.count())) {}

    std::string name() const override { return "winograd " + std::string(isa_.name); }

    /// As far as the guard lets an input meet weights that it has no term with.
    double term_error() const override { return 0x1p-13; }

    size_t workspace_bytes() const override {
        const int64_t floats = together_ * block_floats() + threads_.count() * scratch_floats();
        return floats * sizeof(float);
    }

    void run(const Arguments& arguments) const override {
        for (int64_t first = 0; first < blocks_; first += together_) {
            const int64_t blocks = std::min(together_, blocks_ - first);
            float* inputs = address<float>(arguments.workspace);
            float* scratch = inputs + together_ * block_floats();
            threads_.run(blocks * passes_, [&](int64_t task, int) {
                const int64_t block = task / passes_;
                transform_inputs(arguments, first + block, task % passes_,
                                 inputs + block * block_floats());
            });
            threads_.run(blocks * slices_, [&](int64_t task, int thread) {
                const int64_t block = task / slices_;
                multiply(arguments, first + block, task % slices_, inputs + block * block_floats(),
                         scratch + thread * scratch_floats());
            });
        }
        run_epilogue_passes(arguments);
    }

private:
    /// With few tiles and many threads, narrower slices keep each from transforming the same
    /// weights.
    int64_t choose_slice() const {
        constexpr int64_t enough_tiles = 24;
        int64_t slice = micro_.nr;
        for (; slice > isa_.lanes; slice /= 2) {
            const int64_t blocks =
                ceil_div(threads_.count(), ceil_div(conv_.output_channels, slice));
            if (blocks == 1 || tiles_ / blocks >= enough_tiles) {
                break;
            }
        }
        return slice;
    }

    /// A block's tiles share each transform of the weights, so there should be many. But its
    /// transformed inputs are read again for each panel, and should stay near.
    int64_t choose_blocks(const Caches& caches) const {
        const int64_t tile_bytes = planes * (passes_ * kc_ + micro_.nr) * 4;
        const int64_t blocks =
            ceil_div(tiles_, std::clamp<int64_t>(caches.l2 / 2 / tile_bytes, 60, most_block_tiles));
        const int64_t busy = ceil_div(threads_.count(), slices_);
        return std::max(blocks, std::min(busy, ceil_div(tiles_, micro_.mr)));
    }

    int64_t input_plane() const {
        return is_fused_ ? winograd_small_plane : block_tiles_ * kc_ + skew;
    }
    int64_t weight_plane() const { return kc_ * micro_.nr + skew; }
    int64_t product_plane() const { return block_tiles_ * micro_.nr + skew; }
    int64_t block_floats() const { return passes_ * planes * input_plane(); }
    int64_t scratch_floats() const {
        return winograd_points * weight_plane() + planes * product_plane();
    }

    int64_t k_of_pass(int64_t pass) const {
        return std::min(kc_, conv_.input_channels - pass * kc_);
    }

    void transform_inputs(const Arguments& arguments, int64_t block, int64_t pass,
                          float* inputs) const {
        const auto [first, tiles] = partition(tiles_, micro_.mr, block, blocks_);
        isa_.winograd_input({&conv_, first, tiles, pass * kc_, k_of_pass(pass),
                             inputs + pass * planes * input_plane(), input_plane(), kc_},
                            address<float>(arguments.inputs[0]));
    }

    struct SliceData {
        const float* weights;
        int64_t panel_width;
        int64_t width;
        int64_t tiles;
        const float* inputs;
        float* products;
    };

    /// Transforms a pass's weights into `scratch`, six planes at a time. `next` has the next
    /// pass's.
    void multiply_planes(const SliceData& slice, int64_t pass, const float* next,
                         float* scratch) const {
        const int64_t width = slice.width;
        const int64_t tap_stride = conv_.input_channels * slice.panel_width;
        GemmBlock gemm{.lda = kc_,
                       .ldc = width,
                       .m = slice.tiles,
                       .n = width,
                       .k = k_of_pass(pass),
                       .accumulates = pass > 0};
        const int64_t runs = width == slice.panel_width ? 1 : gemm.k;
        for (int64_t plane = 0; plane < planes; ++plane) {
            if (plane % winograd_points == 0) {
                isa_.winograd_weights({slice.weights + pass * kc_ * slice.panel_width, tap_stride,
                                       runs, slice.panel_width, gemm.k * width / runs,
                                       plane / winograd_points, scratch, weight_plane()});
            }
            gemm.a = slice.inputs + (pass * planes + plane) * input_plane();
            gemm.b = scratch + plane % winograd_points * weight_plane();
            gemm.c = slice.products + plane * product_plane();
            // Four planes fetch each of the next pass's nine taps.
            gemm.prefetch_count = runs == 1 && plane < winograd_floor_plane ? kc_ * width / 4 : 0;
            gemm.prefetch = next + plane / 4 * tap_stride + plane % 4 * gemm.prefetch_count;
            micro_.run(gemm);
        }
    }

    void multiply_fused(const SliceData& slice, int64_t pass, const float* next) const {
        for (int64_t column = 0; column < slice.width; column += isa_.lanes) {
            isa_.winograd_products(
                {.weights = slice.weights + pass * kc_ * slice.panel_width + column,
                 .tap_stride = conv_.input_channels * slice.panel_width,
                 .channel_stride = slice.panel_width,
                 .channels = k_of_pass(pass),
                 .inputs = slice.inputs + pass * planes * input_plane(),
                 .tiles = slice.tiles,
                 .products = slice.products + column,
                 .product_plane = product_plane(),
                 .product_stride = slice.width,
                 .accumulates = pass > 0,
                 .prefetch = next + column * kc_});
        }
    }

    /// One slice of one block's outputs.
    void multiply(const Arguments& arguments, int64_t block, int64_t slice, const float* inputs,
                  float* scratch) const {
        const auto [first, tiles] = partition(tiles_, micro_.mr, block, blocks_);
        const int64_t column = slice * slice_;
        const int64_t columns = std::min(slice_, conv_.output_channels - column);
        const int64_t width = round_up(columns, isa_.lanes);
        const int64_t skipped = column % micro_.nr;  // Of its panel's columns.
        const int64_t panel_width = std::min<int64_t>(
            micro_.nr, round_up(conv_.output_channels - column + skipped, isa_.lanes));
        const int64_t tap_stride = conv_.input_channels * panel_width;
        const float* panel =
            address<float>(arguments.inputs[1]) + (column - skipped) * 9 * conv_.input_channels;
        float* products = scratch + winograd_points * weight_plane();

        const SliceData own{panel + skipped, panel_width, width, tiles, inputs, products};
        for (int64_t pass = 0; pass < passes_; ++pass) {
            const float* next = pass + 1 < passes_ ? own.weights + (pass + 1) * kc_ * panel_width
                                                   : panel + 9 * tap_stride;
            is_fused_ ? multiply_fused(own, pass, next) : multiply_planes(own, pass, next, scratch);
        }
        const TileEpilogue epilogue = epilogue_.in_registers(arguments, {});
        std::array<std::uint8_t, 2 * most_block_tiles> rejected{};
        isa_.winograd_output(
            {&conv_, first, tiles, column, columns, products, product_plane(), width}, epilogue,
            address<float>(arguments.output), rejected.data());
        for (int64_t tile = 0; tile < tiles; ++tile) {
            if (rejected[tile] == 0) {
                continue;
            }
            const OutputTile place = tile_at(first + tile);
            sum_directly(place, address<float>(arguments.inputs[0]), panel, panel_width, scratch,
                         products);
            for (int64_t at = 0; at < columns; at += isa_.lanes) {
                if ((rejected[tile] >> at / isa_.lanes & 1) != 0) {
                    store(place, products + skipped + at, panel_width,
                          {0, 0, column + at, std::min<int64_t>(isa_.lanes, columns - at)},
                          epilogue, address<float>(arguments.output));
                }
            }
        }
    }

    /// A tile's outputs, less any that lie past the image.
    struct OutputTile {
        int64_t image;
        int64_t y;
        int64_t x;
        int64_t height;
        int64_t width;
    };

    OutputTile tile_at(int64_t index) const {
        const int64_t across = ceil_div(conv_.x.output, winograd_outputs);
        const int64_t down = ceil_div(conv_.y.output, winograd_outputs);
        const int64_t y = index / across % down * winograd_outputs;
        const int64_t x = index % across * winograd_outputs;
        return {index / across / down, y, x,
                std::min<int64_t>(winograd_outputs, conv_.y.output - y),
                std::min<int64_t>(winograd_outputs, conv_.x.output - x)};
    }

    /// One panel of a tile's sums, a row of `width` for each pixel. `rows` is room for their
    /// inputs.
    void sum_directly(const OutputTile& tile, const float* images, const float* panel,
                      int64_t width, float* rows, float* sums) const {
        const int64_t channels = conv_.input_channels;
        GemmBlock gemm{.a = rows,
                       .lda = kc_,
                       .c = sums,
                       .ldc = width,
                       .m = tile.height * tile.width,
                       .n = width};
        for (int64_t step = 0; step < 9 * passes_; ++step) {
            const int64_t tap = step / passes_;
            const int64_t channel = step % passes_ * kc_;
            gemm.k = k_of_pass(step % passes_);
            for (int64_t row = 0; row < gemm.m; ++row) {
                const int64_t y = tile.y + row / tile.width + tap / 3 - conv_.y.pad_start;
                const int64_t x = tile.x + row % tile.width + tap % 3 - conv_.x.pad_start;
                if (y >= 0 && y < conv_.y.input && x >= 0 && x < conv_.x.input) {
                    const int64_t pixel = (tile.image * conv_.y.input + y) * conv_.x.input + x;
                    std::copy_n(images + pixel * channels + channel, gemm.k, rows + row * kc_);
                } else {
                    std::fill_n(rows + row * kc_, gemm.k, 0.0F);
                }
            }
            gemm.b = panel + (tap * channels + channel) * width;
            gemm.accumulates = step > 0;
            micro_.run(gemm);
        }
    }

    void store(const OutputTile& tile, const float* sums, int64_t width, const OutputBlock& panel,
               const TileEpilogue& epilogue, float* images) const {
        for (int64_t row = 0; row < tile.height * tile.width; ++row) {
            const int64_t pixel =
                (tile.image * conv_.y.output + tile.y + row / tile.width) * conv_.x.output +
                tile.x + row % tile.width;
            for (int64_t i = 0; i < panel.columns; ++i) {
                const int64_t at = pixel * conv_.output_channels + panel.column + i;
                float value = sums[row * width + i] +
                              (epilogue.bias != nullptr ? epilogue.bias[panel.column + i] : 0);
                value = epilogue.residual != nullptr ? value + epilogue.residual[at] : value;
                images[at] = std::min(std::max(value, epilogue.lowest), epilogue.highest);
            }
        }
    }

    void run_epilogue_passes(const Arguments& arguments) const {
        if (epilogue_.has_passes()) {
            const int64_t channels = conv_.output_channels;
            const Window pixels = Window::flat(conv_.batch * conv_.y.output * conv_.x.output);
            threads_.split(pixels, channels, [&](const Window& piece) {
                epilogue_.after_store(arguments, {piece[0].start, piece[0].extent(), 0, channels});
            });
        }
    }

    const IsaTable& isa_;
    const GemmMicroKernel& micro_;
    const Threads& threads_;
    SlidingWindow conv_;
    EpilogueRunner epilogue_;
    int64_t tiles_;
    int64_t passes_;
    bool is_fused_;  ///< There are so few tiles that the weights are transformed in registers.
    int64_t kc_;
    int64_t slice_;  ///< The output channels of one task: a panel's, or some of its vectors.
    int64_t slices_;
    int64_t blocks_;
    int64_t block_tiles_;  ///< In the largest block.
    int64_t together_;     ///< The blocks whose inputs are transformed at once.
};

}  // namespace

bool winograd_wins(const SlidingWindow& conv) {
    // With fewer channels, the guard rejects so many tiles that nothing is left of the gain.
    constexpr int64_t least_inputs = 24;
    if (!conv.suits_winograd() || conv.input_channels < least_inputs) {
        return false;
    }
    // In multiply-adds: one channel of a tile's transform, and one filter's.
    constexpr double tile_cost = 800;
    constexpr double filter_cost = 110;
    const auto inputs = static_cast<double>(conv.input_channels);
    const auto outputs = static_cast<double>(conv.output_channels);
    const double each_tile =
        1.2 * winograd_floor_plane * inputs * outputs + tile_cost * (inputs + outputs);
    return static_cast<double>(tiles_of(conv)) * each_tile + filter_cost * inputs * outputs <
           static_cast<double>(conv.batch * conv.y.output * conv.x.output) * 9 * inputs * outputs;
}

KernelPtr winograd_kernel(const Context& context, const Request& request,
                          const SlidingWindow& conv) {
    return std::make_unique<WinogradKernel>(context, request, conv);
}

}  // namespace tandem::cpu
