#include "fragments/sub_group_unit.hpp"

#include "fusion/hooks.hpp"
#include "operators/attention_launch.hpp"
#include "operators/tiled_gemm.hpp"

namespace tandem::opencl::fragments {
namespace {

/// The instructions may truncate their accumulators instead of rounding them, as NVIDIA's do.
constexpr double sum_error = 0x1p-19;

void require_local_chunks(const CLContext& context, int64_t chunks) {
    if (std::cmp_greater(16 * chunks, context.options.local_bytes)) {
        fail(ErrorCode::unsupported, "its tiles do not fit the device's local memory");
    }
}

/// The same problem, with B as [n][k].
GemmProblem with_k_contiguous(GemmProblem problem) {
    problem.b.strides[0] *= problem.filters ? problem.k : 1;
    problem.ldb = problem.k;
    problem.b_transposed = true;
    return problem;
}

Pipeline::Slot pack_along_k(Pipeline& pipeline, const Request& request) {
    const int rank = request.inputs[1].shape.rank();
    const auto* product = std::get_if<MatMul>(&request.op);
    if (product == nullptr) {
        return pipeline.pack(Transpose{to_channels_last(rank)}, 1);
    }
    PerAxis axes;
    for (int axis = 0; axis < rank; ++axis) {
        axes.push_back(axis < rank - 2 ? axis : 2 * rank - 3 - axis);
    }
    return product->transpose_b ? 1 : pipeline.pack(Transpose{axes}, 1);
}

int64_t aligned_bytes(const GemmProblem& problem, bool (GemmProblem::*aligned)(int64_t) const,
                      int64_t element_bytes) {
    int64_t bytes = 16;
    while (!(problem.*aligned)(bytes / element_bytes)) {
        bytes /= 2;
    }
    return bytes;
}

bool has_whole_chunks(const AttentionGeometry& g) {
    const auto is_aligned = [](const AttentionGeometry::Strides& strides) {
        return (strides.batch | strides.head | strides.token | strides.first) % 8 == 0;
    };
    return (g.head_dim | g.value_dim) % 8 == 0 &&
           std::ranges::all_of(std::array{g.query, g.key, g.value}, is_aligned);
}

}  // namespace

std::optional<SubGroupInstruction> SubGroupInstruction::of(const CLDeviceOptions& device) {
    if (device.has_dpas() && (device.least_sub_group == 8 || device.least_sub_group == 16)) {
        return SubGroupInstruction{static_cast<int>(device.least_sub_group)};
    }
    // AMD's own driver names RDNA 3 so, and has Clang's builtins. Mesa's has neither.
    const bool is_rdna3 =
        device.target.vendor == GPUTarget::Vendor::amd && device.name.starts_with("gfx11");
    return is_rdna3 ? std::optional(SubGroupInstruction{32}) : std::nullopt;
}

std::optional<MatrixUnit::Fragment> SubGroupUnit::fragment_for(const Request& request) const {
    const auto bytes = static_cast<int>(size_of(request.inputs[0].dtype));
    if (is_off_ || bytes > 2) {
        return std::nullopt;
    }
    return Fragment{instruction_.lanes / instruction_.halves(), 8 * instruction_.halves(),
                    32 / bytes};
}

bool SubGroupUnit::suits(const Request& request, const GemmProblem& problem) const {
    const bool packs_each_time = !request.constant(1) && !problem.b_transposed;
    return problem.m >= (packs_each_time ? 256 : 16) && problem.n >= 16 && problem.k >= 16;
}

Variants SubGroupUnit::gemm_variants(CLContext& context, const Request& request,
                                     const GemmProblem& problem) {
    if (has_load_hook(request) || problem.k == 0) {
        return {};
    }
    const auto bytes = static_cast<int>(size_of(request.inputs[0].dtype));
    const int lanes = instruction_.lanes;
    GemmForm form{"fragment_gemm", instruction_.name(), true, sum_error};
    form.weights = pack_along_k;
    form.define = [=, &context](CLProgram& program, const GemmProblem& own, const GemmTile& tile) {
        require_local_chunks(context,
                             (2 * (tile.m + tile.n + 2) + tile.n / 4) * tile.k * bytes / 16);
        program.define("LANES", lanes).define("ELEMENT_BYTES", bytes);
        program.define("A_PIECE", aligned_bytes(own, &GemmProblem::a_aligned, bytes));
        program.define("B_PIECE", aligned_bytes(own, &GemmProblem::b_aligned, bytes));
        if (lanes < 32 && tile.item_m * tile.item_n >= 64) {
            program.define("LARGE_GRF", 1);
        }
    };
    // Intel's GPUs have few registers, with room to load only one step ahead.
    const int k = (lanes == 32 ? 64 : 32) / bytes;
    const std::array<GemmTile, 2> tiles{{
        {.m = 128, .n = 64, .k = k, .item_m = 2, .item_n = 32, .speed = 4, .fixed_k = 128},
        {.m = 64, .n = 64, .k = k, .item_m = 2, .item_n = 16, .speed = 3, .fixed_k = 128},
    }};
    return tiled_variants(context, request, with_k_contiguous(problem), tiles, form);
}

Variants SubGroupUnit::attention_variants(CLContext& context, const Request& request) {
    const AttentionGeometry g = std::get<Attention>(request.op).geometry(request.inputs);
    if (!has_whole_chunks(g)) {
        return {};
    }
    const auto build = [&context, &request, g, instruction = instruction_] {
        constexpr int queries = 64;
        constexpr int keys = 32;
        const int64_t steps = ceil_div(g.head_dim, 16);
        const int64_t turns = ceil_div(g.value_dim, int64_t{64} * instruction.halves());
        const int64_t columns = round_up(ceil_div(g.value_dim, turns), 16);
        require_local_chunks(context, 2 * steps * (queries + keys + 2) + keys / 8 * (columns + 1));
        const bool is_f16 = request.output.dtype == DType::f16;
        CLProgram program = program_for("fragment_attention", request);
        program.define("LANES", instruction.lanes).define("QUERIES", queries).define("KEYS", keys);
        program.define("HEAD_STEPS", steps).define("COLUMNS", columns);
        program.define("WEIGHT_SCALE", is_f16 ? "0x1p15f" : "1.0f");
        // Half a unit for the rounding of each weight, and as much for that of their sum.
        return attention_kernel(context, request, program, queries, queries * instruction.halves(),
                                is_f16 ? 0x1.1p-10 : 0x1.1p-7);
    };
    return {{instruction_.name(), build, fmt::format("{} attention", instruction_.name())}};
}

}  // namespace tandem::opencl::fragments
