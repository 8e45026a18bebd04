// The GEMM core in plain OpenCL C.

#include <algorithm>
#include <cmath>

#include "fusion/hooks.hpp"
#include "operators/extensions.hpp"
#include "operators/gemm_problem.hpp"
#include "operators/probe.hpp"

namespace tandem::opencl {
namespace {

struct GemmChoice {
    GemmTile tile;
    int64_t split_k;         ///< Splits of K, which give a small product enough work-groups.
    bool is_packed = false;  ///< Products of f16 in half, and of bytes by dot products.

    std::string name() const {
        const std::string name = fmt::format("{}{}x{}x{}/{}x{}", is_packed ? "packed " : "", tile.m,
                                             tile.n, tile.k, tile.item_m, tile.item_n);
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
                 const GemmChoice& choice)
        : CLKernel(context),
          epilogue_(choice.split_k == 1 ? problem.epilogue : Epilogue{}),
          operands_(request, problem, choice.k_per_split(problem), choice.split_k),
          item_cost_(choice.k_per_split(problem) * choice.tile.item_m * choice.tile.item_n) {
        const GemmTile& tile = choice.tile;
        if (tile.local_bytes() > context.options.local_bytes) {
            fail(ErrorCode::unsupported, "a GEMM tile does not fit the device's local memory");
        }
        CLProgram program = gemm_program("gemm", request, problem);
        program.define("TILE_M", tile.m).define("TILE_N", tile.n).define("TILE_K", tile.k);
        program.define("ITEM_M", tile.item_m).define("ITEM_N", tile.item_n);
        program.define("A_ALIGNED", problem.a_aligned(4)).define("B_ALIGNED", problem.b_aligned(4));
        program.define("B_TRANSPOSED", problem.b_transposed);
        const bool integers = is_integer(request.inputs[0].dtype);
        program.define("HALF_PRODUCTS", choice.is_packed && !integers);
        program.define("DOT_PRODUCTS", choice.is_packed && integers);
        if (choice.is_packed && integers) {
            use_newest_language(context.options, program);
        } else if (choice.is_packed) {
            term_error_ = tile.k * 0x1p-11;
        }
        if (integers) {
            program.define("INTEGERS");
            zero_input_ = 2;
        }

        define_epilogue(program, epilogue_, request.inputs,
                        choice.split_k == 1 ? request.output.dtype : DType::f32,
                        problem.n % 4 == 0);
        add_hooks(program, request, {true, choice.split_k == 1, problem.n % 4 == 0});
        define_index(program, request);
        configure(program, Window::flat(int64_t{narrow(choice.groups(problem))} * tile.items()),
                  (problem.convolution ? "implicit gemm " : "gemm ") + choice.name(), tile.items());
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
    double term_error_ = 0;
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
    const auto turns = static_cast<double>(ceil_div(choice.groups(problem), units));
    const double busy = std::min(1.0, turns * tile.items() / context.tuning.busy_items);
    const double terms = static_cast<double>(choice.k_per_split(problem)) + tile.fixed_k;
    const double time = turns * tile.m * tile.n * terms / (tile.speed * std::sqrt(busy));
    const auto summands =
        static_cast<double>(problem.m * problem.n * problem.batch.steps() * choice.split_k);
    return choice.split_k == 1 ? time : time + launch_cost + summands * summand_cost / units;
}

std::vector<GemmChoice> choices_for(const CLContext& context, const GemmProblem& problem) {
    constexpr int64_t least_k_per_split = 64;
    const int64_t full_device = int64_t{context.options.compute_units} * context.tuning.busy_items;
    std::vector<GemmChoice> choices;
    for (const GemmTile& tile : context.tuning.gemm_tiles) {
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
    // For devices whose limits rule out all of those.
    choices.push_back({{.m = 16, .n = 16, .k = 4, .item_m = 4, .item_n = 4}, 1});
    choices.push_back({{.m = 4, .n = 4, .k = 4, .item_m = 4, .item_n = 4}, 1});
    return choices;
}

KernelPtr build(CLContext& context, const Request& request, const GemmProblem& problem,
                const GemmChoice& choice) {
    auto gemm = std::make_unique<CLGemmKernel>(context, request, problem, choice);
    Pipeline pipeline(context.backend, request);
    Pipeline::Slots slots = with_packed_weights(pipeline, request);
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

/// A ragged product of small whole numbers. Those of f16 are scaled, so that a device which flushes
/// subnormal halves fails.
bool probe_packed(CLContext& context, const Request& like, const GemmTile& tile) {
    constexpr int64_t side = 36;
    const bool integers = is_integer(like.inputs[0].dtype);
    const double scale = integers ? 1 : 0x1p-12;
    const int zero = integers ? 3 : 0;
    const Op op = MatMul{};
    std::vector<TensorType> inputs{{like.inputs[0].dtype, {side, side}},
                                   {like.inputs[1].dtype, {side, side}}};
    if (integers) {
        inputs.push_back({DType::i32});
    }
    const auto value = [&](size_t tensor, int64_t i) {
        return scattered(i + static_cast<int64_t>(tensor)) -
               (inputs[tensor].dtype == DType::u8 ? 0 : 2);
    };
    const auto elements = [&](size_t tensor, int64_t i) -> double {
        if (tensor < inputs.size()) {
            return tensor == 2 ? zero : value(tensor, i) * scale;
        }
        int sum = 0;
        for (int64_t k = 0; k < side; ++k) {
            sum += (value(0, i / side * side + k) - zero) * value(1, k * side + i % side);
        }
        return sum * scale * scale;
    };
    const Request request{op, inputs, infer(op, inputs)};
    return gives(context.backend,
                 *build(context, request, matmul_problem(request), {tile, 1, true}), request,
                 elements);
}

bool can_pack(const CLContext& context, const Request& request) {
    const DType dtype = request.inputs[0].dtype;
    return is_integer(dtype) ? has_integer_dot_product(context.options)
                             : dtype == DType::f16 && request.allows_coarse_products &&
                                   has_half_arithmetic(context.options);
}

}  // namespace

Variants portable_gemm_variants(CLContext& context, const Request& request,
                                const GemmProblem& problem) {
    const auto shared = std::make_shared<const GemmProblem>(problem);
    Variants variants;
    Variants packed;
    for (GemmChoice choice : choices_for(context, problem)) {
        if (choice.split_k > 1 && is_integer(request.inputs[0].dtype)) {
            continue;  // The partial sums are f32.
        }
        variants.push_back({"gemm " + choice.name(), [&context, &request, shared, choice] {
                                return build(context, request, *shared, choice);
                            }});
        // Packed products need registers beside the accumulators, and a longer slice to pay.
        if (can_pack(context, request) && choice.tile.item_m <= 8 && choice.tile.items() >= 16) {
            choice.tile.k = 16;
            choice.is_packed = true;
            packed.push_back({"gemm " + choice.name(), [&context, &request, shared, choice] {
                                  context.matrix_unit->require_working(
                                      fmt::format("packed {} by {}", request.inputs[0].dtype,
                                                  request.inputs[1].dtype),
                                      [&] { return probe_packed(context, request, choice.tile); });
                                  return build(context, request, *shared, choice);
                              }});
        }
    }
    // A CPU emulates them.
    const bool pays = context.options.kind != DeviceKind::opencl_cpu;
    variants.insert(pays ? variants.begin() : variants.end(), packed.begin(), packed.end());
    return variants;
}

}  // namespace tandem::opencl
