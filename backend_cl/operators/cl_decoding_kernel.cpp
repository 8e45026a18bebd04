// Attention for one query.
#include "operators/attention_launch.hpp"
#include "pipeline.hpp"

namespace tandem::opencl {
namespace {

constexpr int64_t tile_keys = 64;

/// The query heads of one work-group: as many as share their keys, up to 8.
int64_t shared_heads(const AttentionGeometry& g) {
    int64_t heads = std::min<int64_t>(g.group, 8);
    while (g.group % heads != 0) {
        --heads;
    }
    return heads;
}

size_t decoding_local_bytes(const AttentionGeometry& g, size_t items) {
    const int64_t shared = shared_heads(g);
    const int64_t sums =
        std::max<int64_t>(2 * shared * (g.value_dim + 4), 8 * static_cast<int64_t>(items));
    return sizeof(float) * (shared * (g.head_dim + 160) + sums);
}

/// Attention, alone or after other steps.
struct DecodingSteps {
    DecodingSteps(const Request& whole, const Pipeline& pipeline)
        : op(whole.op), inputs(whole.inputs.begin(), whole.inputs.end()), slots(pipeline.inputs()) {
        const auto* fused = std::get_if<Fused>(&whole.op);
        if (fused == nullptr) {
            return;
        }
        const Graph& steps = *fused->steps;
        const Node& attention = steps.nodes.back();
        const Node& update = steps.nodes[attention.inputs[1]];
        const Node& packed = steps.nodes[attention.inputs[0]];
        op = *attention.op;
        inputs = steps.input_types(attention);
        slots = attention.inputs;
        slots[1] = slots[2] = update.inputs[0];
        slots.push_back(update.inputs[2]);
        has_offset_for_each = steps.nodes[update.inputs[2]].type.shape[0] > 1;
        if (const auto* rotation = packed.as<Rotary>()) {
            rotary = *rotation;
            table = steps.nodes[packed.inputs[1]].type.shape;
            slots[0] = packed.inputs[0];
            slots.insert(slots.end(), packed.inputs.begin() + 1, packed.inputs.end());
        }
        slots = values_at(owners_of(steps), slots);
    }

    bool updates() const { return slots.size() > inputs.size(); }

    Op op;
    std::vector<TensorType> inputs;
    /// The attention's inputs, and then any offsets of the new rows, cosines and sines.
    Pipeline::Slots slots;
    bool has_offset_for_each = false;
    std::optional<Rotary> rotary;
    Shape table{1, 1, 1};
};

CLProgram decoding_program(const std::string& name, const Request& request, bool last_merges) {
    const AttentionArguments operands(request);
    CLProgram program = program_for(name, request);
    operands.define(program);
    program.define("FIXED_VALUE_DIM", operands.geometry().value_dim);
    return program.define("LAST_MERGES", last_merges);
}

class CLDecodingKernel final : public CLKernel {
public:
    CLDecodingKernel(CLContext& context, const Request& request, const DecodingSteps& steps,
                     size_t items, bool last_merges)
        : CLKernel(context),
          operands_(request),
          own_inputs_(request.inputs.size()),
          update_sizes_{{steps.has_offset_for_each ? 1 : 0,
                         narrow(steps.rotary ? steps.rotary->pairs : 0), narrow(steps.table[0]),
                         narrow(steps.table[2])}},
          last_merges_(last_merges) {
        const AttentionGeometry& g = operands_.geometry();
        const int64_t shared = shared_heads(g);
        if (decoding_local_bytes(g, items) > context.options.local_bytes) {
            fail(ErrorCode::unsupported,
                 "an attention tile does not fit the device's local memory");
        }
        matrices_ = narrow(g.batch * g.heads / shared);
        if (last_merges && matrices_ > CLQueue::counter_count) {
            fail(ErrorCode::unsupported, "there are too many heads to count");
        }
        // Work-groups past the length leave at once, so few are launched that cannot be resident.
        splits_ = narrow(std::min(ceil_div(g.keys, tile_keys),
                                  ceil_div(int64_t{2} * context.options.compute_units, matrices_)));
        CLProgram program = decoding_program("attention_decoding", request, last_merges);
        program.define("ITEMS", items)
            .define("SHARED", shared)
            .define("FIXED_HEAD_DIM", g.head_dim);
        program.define("UPDATES", steps.updates());
        if (steps.rotary) {
            define_rotary(program, *steps.rotary);
        }
        configure(program, Window::flat(int64_t{matrices_} * splits_ * static_cast<int64_t>(items)),
                  "attention_decoding", items);
    }

    size_t workspace_bytes() const override {
        const AttentionGeometry& g = operands_.geometry();
        return g.batch * g.heads * ceil_div(g.keys, tile_keys) * (g.value_dim + 4) * sizeof(float);
    }

private:
    void run(const Window& window, const CLQueue& queue,
             const Arguments& arguments) const override {
        ArgumentBinder bind = binder();
        operands_.bind(bind, arguments);
        bind(arguments.workspace, splits_, matrices_);
        last_merges_ ? bind(queue.counters) : bind(BoundBuffer{});
        if (const auto more = arguments.inputs.subspan(own_inputs_); !more.empty()) {
            bind(arguments.fault, update_sizes_);
            for (const Place& place : more) {
                bind(place);
            }
        }
        enqueue(queue, *this, window);
    }

    AttentionArguments operands_;
    size_t own_inputs_;
    cl_int4 update_sizes_;
    bool last_merges_;
    cl_int matrices_ = 0;
    cl_int splits_ = 0;
};

}  // namespace

bool is_decoding(const AttentionGeometry& g) {
    return g.queries == 1 && g.head_dim % 8 == 0 && g.value_dim % 8 == 0 &&
           std::max(g.head_dim, g.value_dim) <= 512;
}

bool can_update_cache(const CLContext& context, const AttentionGeometry& g) {
    return is_decoding(g) && shared_heads(g) == g.group &&
           decoding_local_bytes(g, 1) <= context.options.local_bytes;
}

KernelPtr decoding_kernel(CLContext& context, const Request& request, size_t items,
                          bool last_merges) {
    Pipeline pipeline(context.backend, request);
    const DecodingSteps steps(request, pipeline);
    const Request attention{steps.op, steps.inputs, request.output};
    pipeline.add_output(
        std::make_unique<CLDecodingKernel>(context, attention, steps, items, last_merges),
        steps.slots);
    if (!last_merges) {
        // The stages of a pipeline share their workspace, which is how the partials reach this one.
        const AttentionArguments operands(attention);
        const cl_int quads = narrow(request.output.shape.count() / 4);
        pipeline.add_output(
            simple_kernel(context, decoding_program("attention_merge", attention, false), {quads},
                          [=](ArgumentBinder& bind, const Arguments& a) {
                              operands.bind(bind, a);
                              bind(a.workspace, quads);
                          }),
            steps.slots);
    }
    return pipeline.finish();
}

Variants decoding_variants(CLContext& context, const Request& request) {
    Variants variants = context.matrix_unit->decoding_variants(context, request);
    const size_t fewest = std::holds_alternative<Fused>(request.op) ? 1 : 16;
    for (size_t items = std::min<size_t>(context.tuning.group_items, 256); items >= fewest;
         items /= 2) {
        variants.push_back({fmt::format("decoding, {} items", items), [&context, &request, items] {
                                return decoding_kernel(context, request, items, false);
                            }});
    }
    return variants;
}

}  // namespace tandem::opencl
