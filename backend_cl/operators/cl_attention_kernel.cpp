#include <algorithm>

#include "operators/attention_launch.hpp"

namespace tandem::opencl {
namespace {

/// The parameters of kernels/attention.cl.
struct AttentionTile {
    int rows;
    int items_y;

    int queries() const { return rows * items_y; }
    size_t local_bytes() const {
        return sizeof(cl_float4) * (17 * (2 * queries() + 64) + 4 * queries());
    }
};

cl_long4 vector_of(const AttentionGeometry::Strides& strides) {
    return {{strides.batch, strides.head, strides.token, 0}};
}

KernelPtr build(CLContext& context, const Request& request, const AttentionTile& tile) {
    if (tile.local_bytes() > context.options.local_bytes) {
        fail(ErrorCode::unsupported, "an attention tile does not fit the device's local memory");
    }
    const AttentionGeometry g = std::get<Attention>(request.op).geometry(request.inputs);
    CLProgram program = program_for("attention", request);
    program.define("ROWS", tile.rows).define("ITEMS_Y", tile.items_y);
    program.define("CHUNKS", ceil_div(g.value_dim, 64));
    program.define("ALIGNED", g.head_dim % 4 == 0 && g.value_dim % 4 == 0);
    return attention_kernel(context, request, program, tile.queries(), 16 * tile.items_y);
}

}  // namespace

KernelPtr attention_kernel(CLContext& context, const Request& request, CLProgram program,
                           int queries, int items, double term_error) {
    const auto& op = std::get<Attention>(request.op);
    const AttentionGeometry g = op.geometry(request.inputs);
    const int64_t reach = std::clamp(op.causal.value_or(g.keys), -g.queries, g.keys);
    narrow(g.queries + g.keys);
    const cl_int8 sizes{{narrow(g.heads), narrow(g.group), narrow(g.queries), narrow(g.keys),
                         narrow(g.head_dim), narrow(g.value_dim), static_cast<cl_int>(reach),
                         request.inputs.size() > 3}};
    program.define("STORED", request.output.dtype);
    program.define("RULE", static_cast<int>(op.rule)).define("KEPT", request.inputs.size() > 4);

    const int64_t groups = narrow(g.batch * g.heads * ceil_div(g.queries, queries));
    const CLSimpleKernel::Geometry launch{groups * items, static_cast<size_t>(items),
                                          2 * g.keys * (g.head_dim + g.value_dim) * queries / items,
                                          term_error};
    const size_t size = size_of(request.output.dtype);
    return simple_kernel(context, program, launch, [=](ArgumentBinder& bind, const Arguments& a) {
        bind(a.inputs[0] + g.query.first * size, vector_of(g.query),
             a.inputs[1] + g.key.first * size, vector_of(g.key), a.inputs[2] + g.value.first * size,
             vector_of(g.value), a.inputs[std::min<size_t>(a.inputs.size(), 4) - 1],
             vector_of(g.mask), a.inputs.back(), a.output, vector_of(g.output), sizes, op.scale);
    });
}

Variants op_variants(CLContext& context, const Request& request, const Attention& op) {
    const AttentionGeometry g = op.geometry(request.inputs);
    std::vector<AttentionTile> tiles{{4, 8}, {2, 8}, {1, 8}, {4, 2}, {1, 1}};
    // A tile that is mostly empty, or that leaves compute units idle, waits behind the smallest.
    std::stable_partition(tiles.begin(), tiles.end(), [&](const AttentionTile& tile) {
        const int64_t groups = g.batch * g.heads * ceil_div(g.queries, tile.queries());
        return tile.rows == 1 ||
               (2 * g.queries > tile.queries() && 2 * groups >= context.options.compute_units);
    });

    MatrixUnit& unit = *context.matrix_unit;
    Variants variants =
        unit.fragment_for(request) ? unit.attention_variants(context, request) : Variants{};
    for (const AttentionTile& tile : tiles) {
        variants.push_back({fmt::format("{} queries, {} items", tile.queries(), 16 * tile.items_y),
                            [&context, &request, tile] { return build(context, request, tile); }});
    }
    return variants;
}

}  // namespace tandem::opencl
