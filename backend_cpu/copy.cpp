#include <algorithm>
#include <cstring>

#include "drivers.hpp"

namespace tandem::cpu {
namespace {

/// A block of rows, with strides in bytes.
struct Rows {
    const std::byte* source;
    std::byte* target;
    int64_t rows;
    int64_t columns;
    std::array<int64_t, 2> source_strides;
    std::array<int64_t, 2> target_strides;
};

template <int64_t size>
void copy_rows(const Rows& block) {
    const int64_t source_step = block.source_strides[0];
    const int64_t target_step = block.target_strides[0];
    const int64_t columns = block.columns;
    for (int64_t row = 0; row < block.rows; ++row) {
        const std::byte* source = block.source + row * block.source_strides[1];
        std::byte* target = block.target + row * block.target_strides[1];
        if (target_step == size && source_step == size) {
            std::memcpy(target, source, columns * size);
        } else if (target_step == size && source_step == 0) {
            std::array<std::byte, size> value;
            std::memcpy(value.data(), source, size);
            for (int64_t column = 0; column < columns; ++column) {
                std::memcpy(target + column * size, value.data(), size);
            }
        } else {
            for (int64_t column = 0; column < columns; ++column) {
                std::memcpy(target + column * target_step, source + column * source_step, size);
            }
        }
    }
}

/// Brings a transposition's two contiguous dimensions to the front, and steps through them in
/// tiles that fit the first-level cache.
void tile_transposition(CopyRegion& region) {
    constexpr int64_t side = 32;
    region.bring_transposition_forward();
    region.window[0].step = side * side / std::min(side, region.window[1].extent());
    region.window[1].step = side * side / std::min(side, region.window[0].extent());
}

class CopyKernel final : public Kernel {
public:
    CopyKernel(const Context& context, CopyRegions regions, DType dtype)
        : context_(context),
          regions_(std::move(regions)),
          size_(static_cast<int64_t>(size_of(dtype))) {
        for (CopyRegion& region : regions_) {
            if (region.transposed_dimension() > 0) {
                tile_transposition(region);
            }
        }
    }

    std::string name() const override { return "copy"; }

    void run(const Arguments& arguments) const override {
        for (const CopyRegion& region : regions_) {
            const Window& window = region.window;
            const int64_t tile = window[0].step * window[1].step;
            context_.threads.split(window, std::min<int64_t>(tile, 1024), [&](const Window& piece) {
                piece.for_each_slice(tile > 1 ? 0 : 2,
                                     [&](const Window& block) { copy(arguments, region, block); });
            });
        }
    }

private:
    void copy(const Arguments& arguments, const CopyRegion& region, const Window& block) const {
        const auto& from = region.source.strides;
        const auto& to = region.target.strides;
        const Rows rows{
            address(arguments.inputs[region.input]) + region.source.first(block) * size_,
            address(arguments.output) + region.target.first(block) * size_,
            block[1].extent(),
            block[0].extent(),
            {from[0] * size_, from[1] * size_},
            {to[0] * size_, to[1] * size_}};
        if (size_ == 4 && from[1] == 1 && to[0] == 1) {
            context_.isa.transpose(
                {rows.source, from[0], rows.target, to[1], rows.columns, rows.rows});
            return;
        }
        constexpr std::array by_size{copy_rows<1>, copy_rows<2>, copy_rows<4>, copy_rows<8>};
        by_size[std::countr_zero(static_cast<size_t>(size_))](rows);
    }

    Context context_;
    CopyRegions regions_;
    int64_t size_;
};

}  // namespace

KernelPtr prepare_copy(const Context& context, CopyRegions regions, DType dtype) {
    return std::make_unique<CopyKernel>(context, std::move(regions), dtype);
}

}  // namespace tandem::cpu
