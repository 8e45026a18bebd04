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

CLProgram decoding_program(const std::string& name, const Request& request, bool last_merges) {
    const AttentionArguments operands(request);
    CLProgram program = program_for(name, request);
    operands.define(program);
    program.define("FIXED_VALUE_DIM", operands.geometry().value_dim);
    return program.define("LAST_MERGES", last_merges);
}

class CLDecodingKernel final : public CLKernel {
public:
    CLDecodingKernel(CLContext& context, const Request& request, size_t items, bool last_merges)
        : CLKernel(context), operands_(request), last_merges_(last_merges) {
        const AttentionGeometry& g = operands_.geometry();
        const int64_t shared = shared_heads(g);
        const int64_t sums =
            std::max<int64_t>(2 * shared * (g.value_dim + 4), 8 * static_cast<int64_t>(items));
        if (sizeof(float) * (shared * (g.head_dim + 160) + sums) > context.options.local_bytes) {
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
        last_merges_ ? bind(queue.counters) : bind(CLQueue::Counters{});
        enqueue(queue, *this, window);
    }

    AttentionArguments operands_;
    bool last_merges_;
    cl_int matrices_ = 0;
    cl_int splits_ = 0;
};

}  // namespace

bool is_decoding(const AttentionGeometry& g) {
    return g.queries == 1 && g.head_dim % 8 == 0 && g.value_dim % 8 == 0 &&
           std::max(g.head_dim, g.value_dim) <= 512;
}

KernelPtr decoding_kernel(CLContext& context, const Request& request, size_t items,
                          bool last_merges) {
    KernelPtr kernel = std::make_unique<CLDecodingKernel>(context, request, items, last_merges);
    if (last_merges) {
        return kernel;
    }
    // The stages of a pipeline share their workspace, which is how the partials reach the second.
    const AttentionArguments operands(request);
    const cl_int quads = narrow(request.output.shape.count() / 4);
    Pipeline pipeline(context.backend, request);
    pipeline.add_output(std::move(kernel), pipeline.inputs());
    pipeline.add_output(
        simple_kernel(context, decoding_program("attention_merge", request, false), {quads},
                      [=](ArgumentBinder& bind, const Arguments& a) {
                          operands.bind(bind, a);
                          bind(a.workspace, quads);
                      }),
        pipeline.inputs());
    return pipeline.finish();
}

}  // namespace tandem::opencl
