#include <algorithm>
#include <bit>

#include "operators/projection.hpp"
#include "pipeline.hpp"

namespace tandem::opencl {
namespace {

int64_t rows_in(const Request& request) {
    return request.output.shape.count() / request.output.shape[-1];
}

/// The request's inputs, with any weights that are [k][n] transposed.
Pipeline::Slots with_rows_of_weights(Pipeline& pipeline, const Projection& op) {
    Pipeline::Slots slots = pipeline.inputs();
    if (op.product == decltype(op.product){MatMul{false}}) {
        for (size_t i = 1; i < op.norm_input(); ++i) {
            slots[i] = pipeline.pack(Transpose{{1, 0}}, i);
        }
    }
    return slots;
}

KernelPtr projection_gemm(CLContext& context, const Request& request, const Projection& op) {
    if (op.norm || op.gate) {
        fail(ErrorCode::unsupported, "a norm or a gate is fused only for a few rows");
    }
    if (op.blocks() != nullptr) {
        return widening_gemm(context, request, *op.blocks());
    }
    Pipeline pipeline(context.backend, request);
    pipeline.add_output(MatMul{true}, with_rows_of_weights(pipeline, op), request.epilogue);
    return pipeline.finish();
}

Variants projection_variants(CLContext& context, const Request& request) {
    const Projection op = projection_of(request);
    Variants variants;
    if (rows_in(request) <= context.tuning.gemv_rows) {
        if (op.blocks() != nullptr) {
            variants = context.matrix_unit->block_gemv_variants(context, request);
        }
        for (const ProjectionTile& tile : projection_tiles(context, request)) {
            variants.push_back({tile.name(), [&context, &request, tile] {
                                    return projection_kernel(context, request, tile);
                                }});
        }
    }
    if (variants.empty() || !(op.norm || op.gate)) {
        variants.push_back(
            {"gemm", [&context, &request, op] { return projection_gemm(context, request, op); }});
    }
    return variants;
}

}  // namespace

std::string ProjectionTile::name() const {
    return fmt::format("{}{} columns, {} items{}",
                       instruction != nullptr ? fmt::format("{} ", instruction) : "", columns,
                       items, steps == 2 ? "" : fmt::format(", {} steps", steps));
}

Projection projection_of(const Request& request) {
    const auto* blocks = std::get_if<BlockMatMul>(&request.op);
    return blocks != nullptr ? Projection{*blocks} : std::get<Projection>(request.op);
}

void define_blocks(CLProgram& program, const BlockMatMul& op, TensorTypes inputs) {
    program.define("BITS", op.format.bits).define("BLOCK", op.format.block_size);
    program.define("SCALES", inputs[2].dtype);
    if (op.has_zeros) {
        program.define("ZEROS", inputs[3].dtype);
    }
    if (op.format.codebook != Codebook::integers) {
        program.source.insert(
            0, fmt::format("#define CODEBOOK {:a}f\n", fmt::join(op.code_values(), "f, ")));
    }
}

std::vector<ProjectionTile> projection_tiles(const CLContext& context, const Request& request) {
    const Projection op = projection_of(request);
    const bool quantized = op.blocks() != nullptr;
    const int64_t columns = !quantized ? 4 : op.gate ? 8 : 16;
    // One pass along K is best, since each waits for memory.
    const auto wanted =
        std::bit_ceil<size_t>(ceil_div(request.inputs[0].shape[-1], quantized ? 8 : 16));
    const size_t usual = std::min<size_t>(context.tuning.group_items, 256);
    const auto items = static_cast<int64_t>(std::min(std::max<size_t>(wanted, 32), usual));

    std::vector<ProjectionTile> tiles{{items, columns}, {items, 2 * columns}};
    if (wanted >= 2 * usual) {
        tiles.insert(tiles.begin(), {items, columns, 4});
    }
    if (items > 32) {
        tiles.insert(tiles.end(), {{items / 2, columns, 4}, {items / 2, 2 * columns}});
    }
    if (!quantized && 2 * items <= static_cast<int64_t>(usual)) {
        tiles.insert(tiles.end(), {{2 * items, columns, 1}, {2 * items, 2 * columns, 1}});
    }
    for (const int64_t fewer : {128, 64, 32, 8, 1}) {
        tiles.insert(tiles.end(), fewer < items ? 1 : 0, {fewer, columns});
    }

    // Work-groups that come in several waves hide each other's waits, and wide ones read x less.
    const int64_t waves = request.output.shape[-1] / columns / context.options.compute_units;
    if (quantized ? waves >= 6 : waves >= 64 && !op.gate) {
        const ProjectionTile wide{quantized && items > 32 ? items / 2 : items, 2 * columns};
        std::ranges::stable_partition(tiles, [&](const auto& tile) { return tile == wide; });
    }
    return tiles;
}

KernelPtr projection_kernel(CLContext& context, const Request& request,
                            const ProjectionTile& tile) {
    const Projection op = projection_of(request);
    const BlockMatMul* blocks = op.blocks();
    const int64_t m = rows_in(request);
    const int64_t n = request.output.shape[-1];
    const int64_t k = request.inputs[0].shape[-1];
    const int64_t sums = (op.gate ? 2 : 1) * tile.columns;
    const int64_t local_floats =
        blocks == nullptr ? (sums + 1) * (tile.items + 8)
                          : ceil_div(tile.items, 8) * (40 * tile.steps + sums + 8) + 2 * sums;
    if (sizeof(float) * local_floats > context.options.local_bytes) {
        fail(ErrorCode::unsupported, "a projection's tile does not fit the device's local memory");
    }

    const SplitEpilogue epilogue(request.epilogue);
    CLProgram program = program_for(blocks != nullptr ? "block_projection" : "projection", request);
    program.define("ITEMS", tile.items).define("COLUMNS", tile.columns);
    program.define("ALIGNED", k % 8 == 0).define("NORM", op.norm.has_value());
    program.define("STEPS_AT_ONCE", tile.steps);
    if (blocks != nullptr) {
        program.define("INT8", blocks->format.int8_activations);
        program.define("UNITS_BY_PTX", tile.instruction != nullptr);
        define_blocks(program, *blocks, request.inputs);
    }
    if (tile.instruction != nullptr && sums * tile.steps * blocks->format.bits <= 128) {
        program.options.insert("-cl-nv-maxrregcount=64");
    }
    if (op.gate) {
        program.define("GATE", fmt::format("formula_{}", op.gate->name()));
    }
    define_epilogue(program, epilogue, request.inputs, request.output.dtype, n % 4 == 0);

    const cl_int4 sizes{{narrow(m), narrow(n), narrow(k),
                         narrow(round_up(k, blocks != nullptr ? blocks->format.block_size : 1))}};
    const auto bind_all = [=](ArgumentBinder& bind, const Arguments& a) {
        for (const Place& place : a.inputs.first(op.norm_input())) {
            bind(place);
        }
        if (op.gate) {
            bind(cl_float2{{op.gate->alpha, op.gate->beta}});
        }
        bind(op.norm ? a.inputs[op.norm_input()] : Place{}, op.norm ? op.norm->epsilon : 0.0F,
             a.output, sizes, EpilogueArguments{epilogue, a.inputs});
    };
    // For a tensor core, x is two bf16.
    const bool is_split = tile.instruction != nullptr && !blocks->format.int8_activations;
    const CLSimpleKernel::Geometry launch{
        narrow(m * ceil_div(n, tile.columns)) * tile.items, static_cast<size_t>(tile.items),
        2 * tile.columns * ceil_div(k, tile.items), is_split ? 0x1p-15 : 0};
    Pipeline pipeline(context.backend, request);
    KernelPtr kernel = simple_kernel(context, program, launch, bind_all, "gemv " + tile.name());
    pipeline.add_output(std::move(kernel), with_rows_of_weights(pipeline, op));
    return pipeline.finish();
}

Variants op_variants(CLContext& context, const Request& request, const BlockMatMul&) {
    return projection_variants(context, request);
}

Variants op_variants(CLContext& context, const Request& request, const Projection&) {
    return projection_variants(context, request);
}

}  // namespace tandem::opencl
