#include <numeric>

#include "fusion/hooks.hpp"
#include "operators/definitions.hpp"
#include "operators/variants.hpp"
#include "pipeline.hpp"

namespace tandem::opencl {
namespace {

/// The bytes of the widest word that a region's contiguous rows can be moved in.
size_t word_size(const CopyRegion& region, size_t element) {
    if (region.source.strides[0] != 1 || region.target.strides[0] != 1) {
        return element;
    }
    int64_t lanes = std::gcd(static_cast<int64_t>(16 / element), region.window[0].end);
    for (const View& view : {region.source, region.target}) {
        lanes = std::accumulate(view.strides.begin() + 1, view.strides.end(),
                                std::gcd(lanes, view.offset), std::gcd<int64_t, int64_t>);
    }
    return lanes * element;
}

/// One region, a word to a work-item.
class CLStridedCopyKernel final : public CLKernel {
public:
    CLStridedCopyKernel(CLContext& context, const Request& request, const CopyRegion& region)
        : CLKernel(context),
          element_(size_of(request.output.dtype)),
          source_offset_(region.source.offset * element_),
          target_offset_(region.target.offset * element_),
          word_(word_size(region, element_)),
          box_(in_words(region)),
          count_(static_cast<cl_long>(region.window.steps() * element_ / word_)) {
        CLProgram program = CLProgram::built_in("strided_copy");
        program.define("WORD", word_type(word_));
        define_index(program, request);
        configure(program, Window::flat(count_), "copy");
    }

private:
    StridedPair in_words(CopyRegion region) const {
        const auto lanes = static_cast<int64_t>(word_ / element_);
        region.window[0].end /= lanes;
        for (int d = 1; d < Window::dimensions; ++d) {
            region.source.strides[d] /= lanes;
            region.target.strides[d] /= lanes;
        }
        return {region.window, region.source, region.target};
    }

    void run(const Window& window, const CLQueue& queue,
             const Arguments& arguments) const override {
        set_arguments(arguments.inputs[0] + source_offset_, arguments.output + target_offset_, box_,
                      count_);
        enqueue(queue, *this, window);
    }

    size_t element_;
    size_t source_offset_;
    size_t target_offset_;
    size_t word_;
    StridedPair box_;
    cl_long count_;
};

constexpr int64_t tile_side = 32;

/// One region that transposes, a tile to a work-group.
class CLTransposeKernel final : public CLKernel {
public:
    CLTransposeKernel(CLContext& context, const Request& request, CopyRegion region, size_t items)
        : CLKernel(context) {
        const size_t element = size_of(request.output.dtype);
        if (element * tile_side * (tile_side + 1) > context.options.local_bytes) {
            fail(ErrorCode::unsupported, "a tile does not fit the device's local memory");
        }
        region.bring_transposition_forward();
        Window& tiles = region.window;
        tiles[0].step = tile_side;
        tiles[1].step = tile_side;
        tiles_.emplace(tiles, region.source, region.target);
        matrix_ = {
            {tiles[0].end, tiles[1].end, region.source.strides[0], region.target.strides[1]}};
        source_offset_ = region.source.offset * element;
        target_offset_ = region.target.offset * element;

        CLProgram program = CLProgram::built_in("transpose");
        program.define("WORD",
                       request.fused_steps ? type_name(request.output.dtype) : word_type(element));
        program.define("SIDE", tile_side).define("ITEMS", items);
        add_hooks(program, request, {.stores = true, .stores_quads = false});
        define_index(program, request);
        configure(program, Window::flat(tiles.steps() * static_cast<int64_t>(items)), "transpose",
                  items);
    }

private:
    void run(const Window& window, const CLQueue& queue,
             const Arguments& arguments) const override {
        set_arguments(arguments.inputs[0] + source_offset_, arguments.output + target_offset_,
                      *tiles_, matrix_);
        enqueue(queue, *this, window);
    }

    size_t source_offset_ = 0;
    size_t target_offset_ = 0;
    std::optional<StridedPair> tiles_;
    cl_long4 matrix_{};
};

}  // namespace

bool suits_tiles(const CopyRegion& region) {
    const int other = region.transposed_dimension();
    return other > 0 && std::min(region.window[0].end, region.window[other].end) >= tile_side / 4;
}

Variants copy_variants(CLContext& context, const Request& request, const CopyRegions& regions) {
    const auto build = [&context, &request, regions](size_t tile_items) {
        Pipeline pipeline(context.backend, request);
        for (const CopyRegion& region : regions) {
            KernelPtr kernel;
            if (tile_items > 0 && suits_tiles(region)) {
                kernel = std::make_unique<CLTransposeKernel>(context, request, region, tile_items);
            } else {
                kernel = std::make_unique<CLStridedCopyKernel>(context, request, region);
            }
            pipeline.add_output(std::move(kernel), {region.input});
        }
        return pipeline.finish();
    };
    if (request.fused_steps != nullptr) {
        return by_group_size(context.tuning.group_items, build);  // Only tiles run a hook.
    }
    Variants variants;
    if (std::any_of(regions.begin(), regions.end(), suits_tiles)) {
        variants.push_back(
            {"tiled", [&context, build] { return build(context.tuning.group_items); }});
    }
    variants.push_back({"strided", [build] { return build(0); }});
    return variants;
}

}  // namespace tandem::opencl
