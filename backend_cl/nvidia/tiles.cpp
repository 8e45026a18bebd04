#include "nvidia/tiles.hpp"

#include <algorithm>
#include <cmath>

namespace tandem::opencl::nvidia {
namespace {

/// The busiest multiprocessor's time in nanoseconds. The constants are a least-squares fit to what
/// bench/variants.cpp gives for the benchmark models.
double estimate(const CLContext& context, const Arithmetic& arithmetic, const GemmProblem& problem,
                const TensorChoice& choice) {
    constexpr double start_latency = 1100;
    constexpr double store_latency = 0.03;  // These are for each element of a tile.
    const double store_cost = arithmetic.tf32x3 ? 0.066 : 0.044;
    const double start_cost = arithmetic.tf32x3 ? 190 : 60;
    const double join_latency = arithmetic.tf32x3 ? 1900 : 1500;
    constexpr double part_latency = 0.04;
    constexpr double part_cost = 0.1;

    const TensorTile& tile = choice.tile;
    const double area = tile.m * tile.n;
    const auto steps = static_cast<double>(ceil_div(choice.k_per_split, arithmetic.step()));
    const auto together = [&](double groups) {
        return groups == 0 ? 0
                           : steps * std::hypot(tile.step_latency, groups * tile.step_cost) +
                                 start_latency + area * store_latency +
                                 groups * (start_cost + area * store_cost);
    };
    const auto groups = static_cast<double>(
        ceil_div(choice.tiles(problem) * choice.split_k, context.options.compute_units));
    const double time = std::floor(groups / tile.resident) * together(tile.resident) +
                        together(std::fmod(groups, tile.resident));
    return choice.split_k == 1 ? time
                               : time + join_latency +
                                     area * (static_cast<double>(choice.split_k) * part_latency +
                                             groups * part_cost);
}

}  // namespace

std::string TensorTile::name() const {
    return fmt::format("{} {}x{}/{}x{}", name_of(instruction), m, n, warps, stages);
}

Arithmetic::Arithmetic(const Request& request)
    : element_bytes(static_cast<int>(size_of(request.inputs[0].dtype))),
      tf32x3(element_bytes == 4 && !request.allows_coarse_products) {}

std::string TensorChoice::name() const {
    return split_k == 1 ? tile.name() : fmt::format("{} split {}", tile.name(), split_k);
}

int64_t TensorChoice::tiles(const GemmProblem& problem) const {
    return ceil_div(problem.m, tile.m) * ceil_div(problem.n, tile.n) * problem.batch.steps();
}

std::vector<TensorTile> tiles_for(Instruction instruction, const Arithmetic& arithmetic) {
    using enum Instruction;
    // Those for mma fit in 99 KB. tf32 reads A from registers, which cannot overlap.
    const bool overlaps = arithmetic.element_bytes < 4;
    const bool bytes = arithmetic.element_bytes == 1;
    // clang-format off
    if (instruction == mma && arithmetic.tf32x3) {
        //            m    n  warps stages resident overlaps cost latency
        return {{mma, 128, 64, 4, 3, 2, false, 850, 700},
                {mma,  64, 32, 4, 4, 3, false, 300, 350}};
    }
    if (instruction == mma) {
        return {{mma, 128, 128, 4, 3, 2, false, 600, 500},
                {mma, 128,  64, 4, 3, 3, false, 350, 350},
                {mma,  64,  32, 4, 4, 4, false, 160, 200}};
    }
    if (arithmetic.tf32x3) {
        return {{wgmma, 128, 128, 8, 4, 1, true,  890, 650},
                {wgmma, 128,  96, 8, 4, 1, true,  740, 550},
                {wgmma,  64,  64, 4, 3, 3, false,  320, 260},
                {wgmma,  64,  32, 4, 6, 2, false,  240, 220},
                {wgmma,  64,  32, 4, 2, 5, false,  245, 500}};
    }
    return {{wgmma, 128, 256, 8, 4, 1, overlaps, 545, 430},
            {wgmma, 128, 192, 8, 5, 1, overlaps, 430, 355},
            {wgmma, 128, 128, 8, 5, 1, overlaps, bytes ? 300.0 : 400.0, 100},
            {wgmma, 128, 128, 8, 3, 2, false,    420, 105},
            {wgmma, 128,  64, 8, 3, 3, false,    340, 185},
            {wgmma,  64, 128, 4, 2, 4, false,    275, 355},
            {wgmma,  64,  64, 4, 6, 2, overlaps, 185,  90},
            {wgmma,  64,  64, 4, 3, 4, false,    190, 160},
            {wgmma,  64,  32, 4, 8, 2, overlaps, 155, 120},
            {wgmma,  64,  32, 4, 2, 8, false,    150, 385}};
    // clang-format on
}

std::vector<TensorChoice> choices_for(const CLContext& context, Instruction best,
                                      const Arithmetic& arithmetic, const GemmProblem& problem) {
    const int64_t steps = ceil_div(problem.k, arithmetic.step());
    const int64_t most_groups =
        std::min<int64_t>(4 * context.options.compute_units, CLQueue::counter_count);
    std::multimap<std::pair<bool, double>, TensorChoice> ranked;
    for (const Instruction instruction : {Instruction::wgmma, Instruction::mma}) {
        for (const TensorTile& tile :
             instruction <= best ? tiles_for(instruction, arithmetic) : std::vector<TensorTile>{}) {
            for (const int64_t split_k : {1, 2, 3, 4, 6, 8, 12, 16}) {
                const int64_t split_steps = ceil_div(steps, split_k);
                const TensorChoice choice{tile, split_steps * arithmetic.step(), split_k};
                if (split_k == 1 || (tile.allows_split_k() && split_steps >= 2 &&
                                     ceil_div(steps, split_steps) == split_k &&
                                     choice.tiles(problem) * split_k <= most_groups)) {
                    ranked.emplace(std::pair(instruction == Instruction::mma,
                                             estimate(context, arithmetic, problem, choice)),
                                   choice);
                }
            }
        }
    }
    std::vector<TensorChoice> choices;
    for (const auto& [rank, choice] : ranked) {
        choices.push_back(choice);
    }
    return choices;
}

}  // namespace tandem::opencl::nvidia
