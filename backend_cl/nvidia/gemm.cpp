#include <fmt/ranges.h>

#include <numeric>

#include "fusion/hooks.hpp"
#include "nvidia/ptx.hpp"
#include "nvidia/tiles.hpp"
#include "operators/cl_simple_kernel.hpp"
#include "operators/probe.hpp"

namespace tandem::opencl::nvidia {
namespace {

void define_tile(CLProgram& program, const TensorTile& tile, const Arithmetic& arithmetic) {
    const int ahead = tile.stages - (tile.overlaps ? 2 : 1);
    const int accumulators = tile.m * tile.n / tile.warps / 32;
    program.define("TILE_M", tile.m).define("TILE_N", tile.n).define("WARPS", tile.warps);
    program.define("STAGES", tile.stages)
        .define("OVERLAP", tile.overlaps && !arithmetic.tf32x3)
        .define("PING_PONG", tile.overlaps && arithmetic.tf32x3)
        .define("PREFETCHED", ahead)
        .define("PENDING", ahead - 1);
    program.define("ALLOWS_SPLIT_K", tile.allows_split_k())
        .define("PARTIALS_AT_ONCE", std::max(1, 128 / accumulators / tile.resident));
    program.define("HOPPER", tile.instruction == Instruction::wgmma);
    const int most_registers = std::min(255, 256 / tile.warps / tile.resident * 8);
    program.options.insert(fmt::format("-cl-nv-maxrregcount={}", most_registers));
    program.registers = std::min(most_registers, 96 + accumulators * (arithmetic.tf32x3 ? 3 : 1));
    if (tile.instruction == Instruction::wgmma) {
        std::vector<std::string> names;
        std::vector<std::string> operands;
        for (int i = 0; i < tile.n / 2; ++i) {
            names.push_back(fmt::format("%{}", i));
            operands.push_back(fmt::format("ACC_OPERAND(acc[{}])", i));
        }
        program.source.insert(
            0, fmt::format("#define ACC_NAMES \"{}\"\n#define ACC_OPERANDS(acc) {}\n",
                           fmt::join(names, ","), fmt::join(operands, ",")));
        program.rewrite_binary = [most_registers](std::string ptx) {
            return with_register_limit(for_sm_90a(std::move(ptx)), most_registers);
        };
    }
}

void define_elements(CLProgram& program, const Arithmetic& arithmetic) {
    program.define("ELEMENT_BYTES", arithmetic.element_bytes).define("TF32X3", arithmetic.tf32x3);
}

/// 16-bit matrices need no packing. A constant is packed all the same, unless K runs along
/// its rows.
bool reads_b_as_it_is(const Request& request, const GemmProblem& problem) {
    return is_16_bit_float(request.inputs[1].dtype) && !problem.filters && problem.b_aligned(8) &&
           (problem.b_transposed || !request.constant(1));
}

/// The elements in a row that kernels/nvidia_pack.cl makes.
int64_t packed_pitch(const Arithmetic& arithmetic, int64_t k) {
    return round_up(k, arithmetic.run()) * (arithmetic.tf32x3 ? 2 : 1) +
           (arithmetic.element_bytes == 1 ? 16 : 0);
}

/// Narrow groups of a convolution leave most of a tile empty, so several share one.
GemmProblem with_merged_groups(GemmProblem problem, const Arithmetic& arithmetic) {
    constexpr int64_t narrowest_tile = 32;
    const int64_t groups = problem.filters ? problem.batch.steps() : 1;
    const int64_t inputs = problem.a.strides[0];
    const auto merit = [&](int64_t count) {
        return std::pair(std::gcd(inputs * count, arithmetic.run()),
                         -std::abs(problem.n * count - narrowest_tile));
    };
    int64_t best = 1;
    for (int64_t count = 2; count <= groups && problem.n * count <= 2 * narrowest_tile; ++count) {
        best = groups % count == 0 && merit(count) > merit(best) ? count : best;
    }
    if (best > 1) {
        problem.merged_groups = best;
        problem.batch = Window::flat(groups / best);
        for (int64_t* size :
             {&problem.n, &problem.k, &problem.a.strides[0], &problem.b.strides[0]}) {
            *size *= best;
        }
        if (problem.convolution) {
            problem.convolution->groups /= best;
        }
    }
    return problem;
}

/// The argument of kernels/nvidia_pack.cl, and of the GEMM.
cl_int4 groups_of(const Request& request, const GemmProblem& problem) {
    return {{narrow(problem.filters ? request.inputs[1].shape[1] : problem.k),
             narrow(problem.n / problem.merged_groups), narrow(problem.merged_groups), 0}};
}

class CLTensorGemmKernel final : public CLKernel {
public:
    CLTensorGemmKernel(CLContext& context, const Request& request, const GemmProblem& problem,
                       const TensorChoice& choice, int64_t b_elements)
        : CLKernel(context),
          arithmetic_(request),
          operands_(request, problem, choice.k_per_split, choice.split_k),
          epilogue_(problem.epilogue),
          groups_(groups_of(request, problem)) {
        const TensorTile& tile = choice.tile;
        const int64_t items = int64_t{32} * tile.warps;
        const int64_t groups = narrow(choice.tiles(problem) * choice.split_k);
        // A tensor core does the work of many work-items.
        item_cost_ = choice.k_per_split * tile.m * tile.n / items / 2;
        workspace_bytes_ = choice.split_k > 1 ? groups * tile.m * tile.n * sizeof(float) : 0;

        const int64_t tiles_m = ceil_div(problem.m, tile.m);
        const int64_t tiles_n = ceil_div(problem.n, tile.n);
        raster_ =
            reciprocals_of({choice.split_k, tiles_m * tiles_n, band * tiles_n, tiles_m % band});

        CLProgram program = gemm_program("nvidia_gemm", request, problem);
        define_tile(program.define("BAND", band), tile, arithmetic_);
        define_elements(program, arithmetic_);
        int64_t piece = arithmetic_.run();
        while (!problem.a_aligned(piece)) {
            piece /= 2;
        }
        program.define("ELEMENT_WORD", word_type(arithmetic_.element_bytes));
        program.define("A_PIECE", piece * arithmetic_.element_bytes);
        program.define("B_N_MAJOR", !problem.b_transposed)
            .define("MERGED", problem.merged_groups > 1);
        add_hooks(program, request, {true, true, problem.n % 4 == 0});
        define_epilogue(program, epilogue_, request.inputs, request.output.dtype,
                        problem.n % 4 == 0);
        // A tile's last rows may lie past the end.
        define_index(program,
                     std::max({request.inputs[0].shape.count(),
                               request.output.shape.count() + 256 * request.output.shape[-1],
                               b_elements + 256 * problem.ldb}));
        configure(program, Window::flat(groups * items),
                  (problem.convolution ? "implicit " : "") + choice.name(), items);
    }

    size_t workspace_bytes() const override { return workspace_bytes_; }
    int64_t item_cost() const override { return item_cost_; }

    /// In 3xTF32, each part is truncated to 11 bits and the low parts' product is left out. In
    /// every form, tensor cores truncate their accumulators instead of rounding them.
    double term_error() const override {
        return arithmetic_.element_bytes == 4 && !arithmetic_.tf32x3 ? 0x1.1p-10 : 0x1p-19;
    }

private:
    void run(const Window& window, const CLQueue& queue,
             const Arguments& arguments) const override {
        ArgumentBinder bind = binder();
        operands_.bind(bind, arguments);
        const bool splits = workspace_bytes_ > 0;
        bind(arithmetic_.element_bytes == 1 ? arguments.inputs[2] : Place{},
             splits ? arguments.workspace : Place{});
        splits ? bind(queue.counters) : bind(BoundBuffer{});
        bind(groups_, raster_, EpilogueArguments{epilogue_, arguments.inputs});
        enqueue(queue, *this, window);
    }

    /// Tiles are rasterised in bands of this many rows, for locality in the L2 cache.
    static constexpr int64_t band = 16;

    Arithmetic arithmetic_;
    GemmArguments operands_;
    SplitEpilogue epilogue_;
    cl_int4 groups_;
    cl_int8 raster_{};
    int64_t item_cost_ = 0;
    size_t workspace_bytes_ = 0;
};

/// The same problem, on the result of `pack`.
GemmProblem after_packing(GemmProblem problem, const Arithmetic& arithmetic) {
    problem.b_transposed = true;
    problem.ldb = packed_pitch(arithmetic, problem.k);
    for (int64_t& stride : problem.b.strides) {
        stride = (problem.filters ? stride : stride / problem.k) * problem.ldb;
    }
    return problem;
}

TensorType packed_type(const Request& request, const GemmProblem& problem) {
    const TensorType& b = request.inputs[1];
    return {b.dtype,
            {b.shape.count() * problem.merged_groups / problem.k,
             packed_pitch(Arithmetic(request), problem.k)}};
}

Pipeline::Slot pack(CLContext& context, Pipeline& pipeline, const Request& request,
                    const GemmProblem& problem) {
    const Arithmetic arithmetic(request);
    const TensorType type = packed_type(request, problem);
    const cl_int4 groups = groups_of(request, problem);
    const int64_t tap_length = groups.s[0] * problem.merged_groups;
    const bool k_major = !problem.filters && !problem.b_transposed;
    const cl_long4 sizes{
        {problem.filters ? type.shape[0] : problem.n, problem.k, type.shape[0], type.shape[1]}};
    const cl_long4 strides{{k_major ? 1 : problem.k / problem.merged_groups,
                            k_major ? problem.n : problem.k / tap_length, tap_length, 0}};

    CLProgram program = CLProgram::built_in("nvidia_pack");
    program.define("B_KIND", type.dtype);
    define_elements(program, arithmetic);
    define_index(program, 2 * type.shape.count());
    const int64_t items = type.shape[0] * round_up(ceil_div(problem.k, arithmetic.run()), 2);
    return pipeline.pack(fmt::format("tensor cores {} {} {}", type, strides.s, groups.s),
                         simple_kernel(context, program, {items},
                                       [=](ArgumentBinder& bind, const Arguments& a) {
                                           bind(a.inputs[0], a.output, sizes, strides, groups);
                                       }),
                         1, type);
}

KernelPtr build(CLContext& context, const Request& request, const GemmProblem& problem,
                const TensorChoice& choice) {
    const bool direct = reads_b_as_it_is(request, problem);
    auto gemm = std::make_unique<CLTensorGemmKernel>(
        context, request, direct ? problem : after_packing(problem, Arithmetic(request)), choice,
        (direct ? request.inputs[1] : packed_type(request, problem)).shape.count());
    Pipeline pipeline(context.backend, request);
    Pipeline::Slots slots = pipeline.inputs();
    slots[1] = direct ? 1 : pack(context, pipeline, request, problem);
    pipeline.add_output(std::move(gemm), slots);
    return pipeline.finish();
}

/// A ragged product of small whole numbers. For 3xTF32, some of them need their low parts.
bool probe(CLContext& context, const Request& like, const TensorTile& tile) {
    const Arithmetic arithmetic(like);
    const int64_t m = 131;
    const int64_t n = 72;
    const int64_t k = 6 * arithmetic.step() + 16;
    const Op op = MatMul{};
    std::vector<TensorType> inputs{{like.inputs[0].dtype, {m, k}}, {like.inputs[1].dtype, {k, n}}};
    if (arithmetic.element_bytes == 1) {
        inputs.push_back({DType::i32});
    }
    const TensorType output = infer(op, inputs);
    const Request request{.op = op,
                          .inputs = inputs,
                          .output = output,
                          .allows_coarse_products = like.allows_coarse_products};

    // Most of B is zero, so that 16 bits hold every sum.
    const auto a = [&](int64_t i) {
        return scattered(i) + (arithmetic.tf32x3 && i % k % 2 == 0 ? 4096 : 0);
    };
    const auto b = [&](int64_t i) {
        return i / n % 13 != i % n % 13
                   ? 0
                   : scattered(i) / 4 + (arithmetic.tf32x3 && i / n % 2 == 1 ? 4096 : 0);
    };
    const auto elements = [&](size_t tensor, int64_t i) -> double {
        if (tensor < inputs.size()) {
            return tensor == 0 ? a(i) : tensor == 1 ? b(i) : 0;
        }
        int sum = 0;
        for (int64_t term = i % n % 13; term < k; term += 13) {
            sum += a(i / n * k + term) * b(term * n + i % n);
        }
        return sum;
    };
    const TensorChoice choice{tile, round_up(k, arithmetic.step()), 1};
    return gives(context.backend, *build(context, request, matmul_problem(request), choice),
                 request, elements);
}

/// A tile is vouched for by the probe of any with as much local memory or more. No query tells how
/// much a card and its driver allow, so the largest is tried first. Those for `wgmma` are made for
/// Hopper's, and first contact tries the very programs, so a probe would only be one more to build.
void require_tile(CLContext& context, const Request& request, const TensorTile& wanted) {
    if (wanted.instruction == Instruction::wgmma) {
        return;
    }
    for (const TensorTile& tile : tiles_for(wanted.instruction, Arithmetic(request))) {
        const std::string form = fmt::format("{} on {} and {}{}", tile.name(),
                                             request.inputs[0].dtype, request.inputs[1].dtype,
                                             Arithmetic(request).tf32x3 ? " in three parts" : "");
        const auto own_probe = [&] { return probe(context, request, tile); };
        if (request.is_rehearsal && context.verdicts.is_probing(form)) {
            return;  // Other programs are built meanwhile.
        }
        if (tile.name() == wanted.name()) {
            return context.verdicts.require_working(form, own_probe);
        }
        if (context.verdicts.works(form, own_probe)) {
            return;
        }
    }
}

}  // namespace

bool TensorCores::suits(const Request& request, const GemmProblem& given) const {
    const GemmProblem problem = with_merged_groups(given, Arithmetic(request));
    const bool packs_each_time = !request.constant(1) && !reads_b_as_it_is(request, problem);
    return problem.k >= (Arithmetic(request).tf32x3 ? 32 : 16) &&
           (problem.n >= 8 || problem.k >= 64) &&
           (!packs_each_time || (problem.m >= 256 && problem.m * problem.n * problem.k >= 1 << 27));
}

Variants TensorCores::gemm_variants(CLContext& context, const Request& request,
                                    const GemmProblem& given) {
    const Arithmetic arithmetic(request);
    const GemmProblem problem = with_merged_groups(given, arithmetic);
    if (problem.k == 0) {
        return {};
    }
    const bool across = reads_b_as_it_is(request, problem) && !problem.b_transposed;
    const auto shared = std::make_shared<const GemmProblem>(problem);
    Variants variants;
    for (const TensorChoice& choice : choices_for(context, best_, arithmetic, problem)) {
        if (across && choice.tile.n % 64 != 0) {
            continue;
        }
        variants.push_back({choice.name(),
                            [&context, &request, shared, choice] {
                                require_tile(context, request, choice.tile);
                                return build(context, request, *shared, choice);
                            },
                            "", true});
    }
    return variants;
}

}  // namespace tandem::opencl::nvidia
