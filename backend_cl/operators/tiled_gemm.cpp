#include "operators/tiled_gemm.hpp"

#include <algorithm>
#include <cmath>

#include "fusion/hooks.hpp"

namespace tandem::opencl {
namespace {

struct GemmChoice {
    GemmTile tile;
    int64_t split_k;  ///< Splits of K, which give a small product enough work-groups.

    std::string name(const GemmForm& form) const {
        const std::string name =
            fmt::format("gemm {}{}{}x{}x{}/{}x{}", form.label, form.label.empty() ? "" : " ",
                        tile.m, tile.n, tile.k, tile.item_m, tile.item_n);
        return split_k == 1 ? name : fmt::format("{} split {}", name, split_k);
    }

    int64_t k_per_split(const GemmProblem& problem) const {
        return round_up(ceil_div(problem.k, split_k), tile.k);
    }

    int64_t groups(const GemmProblem& problem) const {
        return ceil_div(problem.m, tile.m) * ceil_div(problem.n, tile.n) * problem.batch.steps() *
               split_k;
    }
};

class CLGemmKernel final : public CLKernel {
public:
    CLGemmKernel(CLContext& context, const Request& request, const GemmProblem& problem,
                 const GemmChoice& choice, const GemmForm& form)
        : CLKernel(context),
          epilogue_(choice.split_k == 1 ? problem.epilogue : Epilogue{}),
          operands_(request, problem, choice.k_per_split(problem), choice.split_k),
          item_cost_(choice.k_per_split(problem) * choice.tile.item_m * choice.tile.item_n),
          term_error_(form.term_error) {
        const GemmTile& tile = choice.tile;
        CLProgram program = gemm_program(form.kernel, request, problem);
        program.define("TILE_M", tile.m).define("TILE_N", tile.n).define("TILE_K", tile.k);
        program.define("ITEM_M", tile.item_m).define("ITEM_N", tile.item_n);
        form.define(program, problem, tile);
        if (is_integer(request.inputs[0].dtype)) {
            program.define("INTEGERS");
            zero_input_ = 2;
        }

        define_epilogue(program, epilogue_, request.inputs,
                        choice.split_k == 1 ? request.output.dtype : DType::f32,
                        problem.n % 4 == 0);
        add_hooks(program, request, {true, choice.split_k == 1, problem.n % 4 == 0});
        define_index(program, request);
        configure(program, Window::flat(int64_t{narrow(choice.groups(problem))} * tile.items()),
                  (problem.convolution ? "implicit " : "") + choice.name(form), tile.items());
    }

    int64_t item_cost() const override { return item_cost_; }
    double term_error() const override { return term_error_; }

private:
    void run(const Window& window, const CLQueue& queue,
             const Arguments& arguments) const override {
        ArgumentBinder bind = binder();
        operands_.bind(bind, arguments);
        bind(arguments.inputs[zero_input_], EpilogueArguments{epilogue_, arguments.inputs});
        enqueue(queue, *this, window);
    }

    SplitEpilogue epilogue_;
    GemmArguments operands_;
    int64_t item_cost_;
    double term_error_;
    size_t zero_input_ = 0;  ///< Only integers read it.
};

/// Input 0 holds the partial sums. The others are the request's, for the epilogue.
class CLGemmSumKernel final : public CLKernel {
public:
    CLGemmSumKernel(CLContext& context, const Request& request, const Epilogue& epilogue,
                    int64_t split_k)
        : CLKernel(context), epilogue_(epilogue) {
        const int64_t columns = request.output.shape[-1];
        const int64_t rows = request.output.shape.count() / columns;
        sizes_ = {{rows, columns, split_k, 0}};
        CLProgram program = CLProgram::built_in("gemm_sum");
        define_epilogue(program, epilogue_, request.inputs, request.output.dtype, columns % 4 == 0);
        add_hooks(program, request, {.stores = true});
        define_index(program, request);
        configure(program, Window::flat(rows * ceil_div(columns, 4)), "sum");
    }

private:
    void run(const Window& window, const CLQueue& queue,
             const Arguments& arguments) const override {
        set_arguments(arguments.inputs[0], arguments.output, sizes_,
                      EpilogueArguments{epilogue_, arguments.inputs});
        enqueue(queue, *this, window);
    }

    SplitEpilogue epilogue_;
    cl_long4 sizes_{};
};

/// The time of the busiest compute unit, in multiply-adds at the best tile's speed.
double estimate(const CLContext& context, const GemmProblem& problem, const GemmChoice& choice) {
    constexpr double launch_cost = 600'000;  // The second kernel of a split.
    constexpr double summand_cost = 64;      // Storing and loading one element of a part.
    const GemmTile& tile = choice.tile;
    const int units = context.options.compute_units;
    const bool reads_residual = choice.split_k == 1 && SplitEpilogue(problem.epilogue).residual;
    const double terms =
        static_cast<double>(choice.k_per_split(problem)) + tile.fixed_k * (reads_residual ? 2 : 1);
    const auto together = [&](int64_t groups) {
        const auto items = static_cast<double>(groups * tile.items());
        const double busy = std::min(1.0, items / context.tuning.busy_items);
        return groups == 0 ? 0
                           : static_cast<double>(groups * tile.m * tile.n) * terms /
                                 (tile.speed * std::sqrt(busy));
    };
    // The work-groups after the last full wave are not spread evenly, but go where room is made.
    const int64_t resident = problem.convolution ? tile.resident_convolving : tile.resident;
    const int64_t groups = choice.groups(problem);
    const int64_t waves = resident > 0 ? groups / (resident * units) : 0;
    const int64_t rest = groups - waves * resident * units;
    const double time =
        static_cast<double>(waves) * together(resident) +
        together(waves > 0 ? std::min(resident, ceil_div(2 * rest, units)) : ceil_div(rest, units));
    const auto summands =
        static_cast<double>(problem.m * problem.n * problem.batch.steps() * choice.split_k);
    return choice.split_k == 1 ? time : time + launch_cost + summands * summand_cost / units;
}

std::vector<GemmChoice> choices_for(const CLContext& context, const GemmProblem& problem,
                                    std::span<const GemmTile> tiles) {
    constexpr int64_t least_k_per_split = 64;
    const int64_t full_device = int64_t{context.options.compute_units} * context.tuning.busy_items;
    std::vector<GemmChoice> choices;
    for (const GemmTile& tile : tiles) {
        choices.push_back({tile, 1});
        const int64_t items = choices.back().groups(problem) * tile.items();
        for (const int64_t split_k : {2, 3, 4, 6, 8, 12, 16, 24, 32}) {
            if (split_k * least_k_per_split <= problem.k && items * split_k <= 8 * full_device) {
                choices.push_back({tile, split_k});
            }
        }
    }
    std::stable_sort(choices.begin(), choices.end(), [&](const GemmChoice& a, const GemmChoice& b) {
        return estimate(context, problem, a) < estimate(context, problem, b);
    });
    return choices;
}

KernelPtr build(CLContext& context, const Request& request, const GemmProblem& problem,
                const GemmChoice& choice, const GemmForm& form) {
    form.vouch(choice.tile);
    auto gemm = std::make_unique<CLGemmKernel>(context, request, problem, choice, form);
    Pipeline pipeline(context.backend, request);
    Pipeline::Slots slots = pipeline.inputs();
    slots[1] = form.weights(pipeline, request);
    if (choice.split_k == 1) {
        pipeline.add_output(std::move(gemm), slots);
    } else {
        const TensorType partials{DType::f32, {choice.split_k, request.output.shape.count()}};
        slots[0] = pipeline.add(std::move(gemm), {slots[0], slots[1]}, partials);
        pipeline.add_output(
            std::make_unique<CLGemmSumKernel>(context, request, problem.epilogue, choice.split_k),
            slots);
    }
    return pipeline.finish();
}

/// What the variants of one form share.
using SharedForm = std::shared_ptr<const std::pair<GemmProblem, GemmForm>>;

Variant variant_of(CLContext& context, const Request& request, const SharedForm& shared,
                   const GemmChoice& choice) {
    const GemmForm& form = shared->second;
    return {choice.name(form),
            [&context, &request, shared, choice] {
                return build(context, request, shared->first, choice, shared->second);
            },
            form.must_win ? form.label : ""};
}

}  // namespace

Variants tiled_variants(CLContext& context, const Request& request, const GemmProblem& problem,
                        std::span<const GemmTile> tiles, const GemmForm& form) {
    const auto shared = std::make_shared<SharedForm::element_type>(problem, form);
    Variants variants;
    for (const GemmChoice& choice : choices_for(context, problem, tiles)) {
        // The partial sums are f32.
        if (choice.split_k == 1 || is_float(request.inputs[0].dtype)) {
            variants.push_back(variant_of(context, request, shared, choice));
        }
    }
    return variants;
}

Variant tiled_variant(CLContext& context, const Request& request, const GemmProblem& problem,
                      const GemmTile& tile, const GemmForm& form) {
    return variant_of(context, request, std::make_shared<SharedForm::element_type>(problem, form),
                      {tile, 1});
}

}  // namespace tandem::opencl
