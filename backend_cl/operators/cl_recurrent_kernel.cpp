#include <bit>

#include "operators/cl_simple_kernel.hpp"
#include "pipeline.hpp"

namespace tandem::opencl {
namespace {

class CLRecurrentKernel final : public CLKernel {
public:
    CLRecurrentKernel(CLContext& context, const Request& request, int64_t items, bool tickets)
        : CLKernel(context),
          op_(std::get<Recurrent>(request.op)),
          g_(Recurrent::geometry(request.inputs)),
          tickets_(tickets) {
        // Past this, one work-group takes longer to read the weights than a launch takes.
        constexpr int64_t most_units = 256;
        const bool whole = !tickets && g_.hidden <= std::min(most_units, items);
        const int64_t units = whole ? static_cast<int64_t>(std::bit_ceil<size_t>(g_.hidden))
                                    : std::min<int64_t>(tickets ? 16 : 32, items);
        const int64_t splits = std::clamp<int64_t>(g_.hidden / 8, 1, items / units);
        const int64_t groups = g_.directions * g_.batch * ceil_div(g_.hidden, units);
        const int64_t work = groups * op_.gates() * g_.hidden * g_.hidden;
        constexpr int64_t most_ticks = 4096;  // They run one after another, however light they are.
        ticks_per_launch_ =
            whole || tickets
                ? std::clamp<int64_t>(static_cast<int64_t>(context.tuning.launch_work) / 16 / work,
                                      1, most_ticks)
                : 1;

        CLProgram program = program_for("recurrent", request);
        program.define("HIDDEN", g_.hidden).define("UNITS", units).define("SPLITS", splits);
        program.define("GATES", op_.gates()).define("STATES", op_.states());
        program.define("TICKETS", tickets);
        program.define("PHASES", op_.phases()).define("ROUNDS", op_.rounds_state);
        program.define("PEEPHOLES", op_.cell.has_peepholes).define("COUPLED", op_.cell.is_coupled);
        for (size_t i = 0;
             const char* role : {"GATE_FORMULA", "CANDIDATE_FORMULA", "OUTPUT_FORMULA"}) {
            program.define(
                role, fmt::format("formula_{}", facts_of(op_.cell.activations[i++].kind).name));
        }
        // With tickets, the work-groups of the next ticks load their weights while they wait.
        configure(program, Window::flat((tickets ? 3 : 1) * groups * units * splits),
                  fmt::format("recurrent {}x{}{}", units, splits, tickets ? " tickets" : ""),
                  units * splits);
    }

    size_t workspace_bytes() const override {
        return 4 * sizeof(float) * g_.directions * g_.batch * g_.hidden;
    }

    int launches() const override {
        return static_cast<int>(ceil_div(g_.steps * op_.phases(), ticks_per_launch_));
    }

private:
    void run(const Window& window, const CLQueue& queue, const Arguments& a) const override {
        const cl_long4 sizes{{g_.steps, g_.batch, g_.directions, op_.reverse ? 1 : 0}};
        const auto& [f, g, h] = op_.cell.activations;
        const cl_float8 form{
            {f.alpha, f.beta, g.alpha, g.beta, h.alpha, h.beta, -op_.cell.clip, op_.cell.clip}};
        const int64_t ticks = g_.steps * op_.phases();
        for (int64_t first = 0; first < ticks; first += ticks_per_launch_) {
            set_arguments(a.inputs[0], a.inputs[1], a.inputs[2], a.inputs[3], a.inputs[4], a.output,
                          a.workspace, sizes,
                          cl_long2{{first, std::min(first + ticks_per_launch_, ticks)}}, form,
                          tickets_ ? queue.counters : BoundBuffer{});
            enqueue(queue, *this, window);
        }
    }

    Recurrent op_;
    RecurrentGeometry g_;
    bool tickets_;
    int64_t ticks_per_launch_;
};

}  // namespace

Variants op_variants(CLContext& context, const Request& request, const Recurrent&) {
    const auto build = [&context, &request](size_t items, bool tickets) {
        Pipeline pipeline(context.backend, request);
        Pipeline::Slots inputs = pipeline.inputs();
        KernelPtr kernel = std::make_unique<CLRecurrentKernel>(context, request, items, tickets);
        inputs[1] = pipeline.pack(Transpose{{0, 3, 1, 2}}, 1);
        pipeline.add_output(std::move(kernel), inputs);
        return pipeline.finish();
    };
    // Each step waits for the last, so a work-group is as wide as the device can keep busy.
    const size_t usual = context.tuning.group_items;
    Variants variants = by_group_size(usual >= 256 ? 1024 : usual,
                                      [=](size_t items) { return build(items, false); });

    // Waiting for other work-groups pays where one would read many weights, and others are idle.
    const RecurrentGeometry g = Recurrent::geometry(request.inputs);
    if (context.matrix_unit->needs_counters() && g.hidden > 96 &&
        g.directions * g.batch * ceil_div(g.hidden, 16) <= 2 * context.options.compute_units) {
        variants.insert(variants.begin(), {"tickets", [&context, build] {
                                               context.matrix_unit->require_ordering(context);
                                               return build(256, true);
                                           }});
    }
    return variants;
}

}  // namespace tandem::opencl
