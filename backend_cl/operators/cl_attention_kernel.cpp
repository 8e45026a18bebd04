#include <algorithm>

#include "operators/attention_launch.hpp"
#include "pipeline.hpp"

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

KernelPtr attention_launch(CLContext& context, const AttentionArguments& operands,
                           CLProgram program, int queries, int items, double term_error) {
    const AttentionGeometry& g = operands.geometry();
    operands.define(program);
    const int64_t groups = narrow(g.batch * g.heads * ceil_div(g.queries, queries));
    const CLSimpleKernel::Geometry launch{groups * items, static_cast<size_t>(items),
                                          2 * g.keys * (g.head_dim + g.value_dim) * queries / items,
                                          term_error};
    return simple_kernel(context, program, launch,
                         [=](ArgumentBinder& bind, const Arguments& a) { operands.bind(bind, a); });
}

KernelPtr build(CLContext& context, const Request& request, const AttentionTile& tile) {
    if (tile.local_bytes() > context.options.local_bytes) {
        fail(ErrorCode::unsupported, "an attention tile does not fit the device's local memory");
    }
    // The accumulators are unrolled, so wider values take a launch for each run of their columns.
    constexpr int64_t most_columns = 512;
    const AttentionArguments operands(request);
    const AttentionGeometry& g = operands.geometry();
    CLProgram program = program_for("attention", request);
    program.define("ROWS", tile.rows).define("ITEMS_Y", tile.items_y);
    program.define("CHUNKS", ceil_div(std::min(g.value_dim, most_columns), 64));
    program.define("ALIGNED", g.head_dim % 4 == 0 && g.value_dim % 4 == 0);
    Pipeline pipeline(context.backend, request);
    for (int64_t first = 0; first < g.value_dim; first += most_columns) {
        const AttentionArguments part =
            operands.with_columns(first, std::min(most_columns, g.value_dim - first));
        pipeline.add_output(
            attention_launch(context, part, program, tile.queries(), 16 * tile.items_y, 0),
            pipeline.inputs());
    }
    return pipeline.finish();
}

}  // namespace

AttentionArguments::AttentionArguments(const Request& request)
    : op_(std::get<Attention>(request.op)),
      g_(op_.geometry(request.inputs)),
      dtype_(request.output.dtype) {
    const int64_t reach = std::max(op_.causal.value_or(g_.keys), -g_.queries);
    const int64_t offset = op_.window || op_.has_lengths ? reach : std::min(reach, g_.keys);
    narrow(g_.queries + g_.keys + std::abs(offset));
    sizes_ = {{narrow(g_.heads), narrow(g_.group), narrow(g_.queries), narrow(g_.keys),
               narrow(g_.head_dim), narrow(g_.value_dim), static_cast<cl_int>(offset),
               g_.masks > 0}};
    more_sizes_ = {{narrow(std::min(op_.window.value_or(0), g_.queries + std::abs(offset))),
                    request.inputs.back().shape.count() > 1, narrow(g_.mask_batch), 0}};
}

AttentionArguments AttentionArguments::with_columns(int64_t first, int64_t count) const {
    AttentionArguments part = *this;
    part.g_.value.first += first;
    part.g_.output.first += first;
    part.g_.value_dim = count;
    part.sizes_.s[5] = narrow(count);
    return part;
}

void AttentionArguments::define(CLProgram& program) const {
    program.define("STORED", dtype_).define("RULE", static_cast<int>(op_.rule));
    program.define("KEPT", g_.masks > 1).define("SINKS", op_.has_sinks);
    program.define("LENGTHS", op_.has_lengths).define("WINDOWED", op_.window.has_value());
    program.define("CAPPED", op_.soft_cap > 0);
}

void AttentionArguments::bind(ArgumentBinder& binder, const Arguments& arguments) const {
    const auto bind_heads = [&](Place place, const AttentionGeometry::Strides& strides) {
        binder(place + strides.first * size_of(dtype_), vector_of(strides));
    };
    const auto input = [&](bool present, size_t i) {
        return present ? arguments.inputs[i] : Place{};
    };
    bind_heads(arguments.inputs[0], g_.query);
    bind_heads(arguments.inputs[1], g_.key);
    bind_heads(arguments.inputs[2], g_.value);
    bind_heads(input(g_.masks > 0, 3), g_.mask);
    binder(input(g_.masks > 1, 4), input(op_.has_sinks, 3 + g_.masks),
           input(op_.has_lengths, 3 + g_.masks + op_.has_sinks));
    bind_heads(arguments.output, g_.output);
    binder(sizes_, more_sizes_, cl_float2{{op_.scale, op_.soft_cap}});
}

KernelPtr attention_kernel(CLContext& context, const Request& request, CLProgram program,
                           int queries, int items, double term_error) {
    return attention_launch(context, AttentionArguments(request), std::move(program), queries,
                            items, term_error);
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
    Variants variants = is_decoding(g)               ? decoding_variants(context, request)
                        : unit.fragment_for(request) ? unit.attention_variants(context, request)
                                                     : Variants{};
    for (const AttentionTile& tile : tiles) {
        variants.push_back({fmt::format("{} queries, {} items", tile.queries(), 16 * tile.items_y),
                            [&context, &request, tile] { return build(context, request, tile); }});
    }
    return variants;
}

}  // namespace tandem::opencl
