#include "gemm.hpp"

#include <algorithm>
#include <limits>

#include "fail.hpp"

namespace tandem::cpu {
namespace {

// A block of A (at most 96 x 384) and its block of C share the second-level cache. The cut of the
// terms depends on nothing else, so the number of threads never changes a result.
constexpr int64_t most_rows = 96;
constexpr int64_t most_columns = 512;
constexpr int64_t most_terms = 384;

/// Part `index` of `parts`, in whole units, of a length.
std::pair<int64_t, int64_t> share(int64_t length, int64_t unit, int64_t index, int64_t parts) {
    const int64_t units = ceil_div(length, unit);
    const int64_t first = units * index / parts * unit;
    return {first, std::min(length, units * (index + 1) / parts * unit) - first};
}

int64_t largest_share(int64_t length, int64_t unit, int64_t parts) {
    return std::min(length, ceil_div(ceil_div(length, unit), parts) * unit);
}

}  // namespace

GemmKernel::GemmKernel(const Context& context, const GemmSize& size, const Epilogue& epilogue,
                       int64_t output_columns, bool gathers)
    : context_(context),
      size_(size),
      finisher_(context.isa, epilogue, output_columns),
      output_columns_(output_columns),
      gathers_(gathers),
      has_epilogue_(!epilogue.empty()),
      blocking_(choose_blocking()) {}

/// Of the cuts that fit the caches, takes the one whose busiest thread has the least to do.
GemmKernel::Blocking GemmKernel::choose_blocking() const {
    const IsaTable& isa = context_.isa;
    const int64_t threads = context_.threads.count();
    const int64_t depth = std::max<int64_t>(size_.k, 1);
    const int64_t terms = round_up(ceil_div(depth, ceil_div(depth, most_terms)), 4);
    const Blocking coarsest{ceil_div(size_.m, most_rows), ceil_div(size_.n, most_columns), terms};

    // Costs count vector multiply-adds. Fetching a block's A and B costs as much as a few more
    // columns and rows would.
    const int64_t extra_columns = (gathers_ ? 3 : 1) * int64_t{isa.lanes};
    const int64_t extra_rows = 8;
    const int64_t task_cost = 4000;

    const int64_t choices = std::min<int64_t>(threads, 32);
    const int64_t row_limit =
        std::min(coarsest.row_blocks + choices, ceil_div(size_.m, isa.gemm_rows));
    const int64_t column_limit =
        std::min(coarsest.column_blocks + choices, ceil_div(size_.n, isa.gemm_columns));
    Blocking best = coarsest;
    int64_t least = std::numeric_limits<int64_t>::max();
    for (int64_t down = coarsest.row_blocks; down <= row_limit; ++down) {
        for (int64_t across = coarsest.column_blocks; across <= column_limit; ++across) {
            const int64_t tasks = size_.products * down * across;
            const int64_t rows = ceil_div(size_.m, down) + extra_rows;
            const int64_t columns =
                largest_share(size_.n, isa.gemm_columns, across) + extra_columns;
            const int64_t work = rows * columns / isa.lanes * depth;
            const int64_t cost = ceil_div(tasks, threads) * (work + (tasks > 1 ? task_cost : 0));
            if (cost < least) {
                least = cost;
                best = {down, across, terms};
            }
        }
    }
    return best;
}

std::string GemmKernel::tile_name() const {
    const IsaTable& isa = context_.isa;
    return fmt::format("{}{} {}x{}", size_.integers ? "int8 " : "", isa.name, isa.gemm_rows,
                       isa.gemm_columns);
}

size_t GemmKernel::gather_bytes() const {
    const int64_t rows = largest_share(size_.m, context_.isa.gemm_rows, blocking_.row_blocks);
    return gathers_ ? aligned_size(rows * blocking_.terms * sizeof(float)) : 0;
}

size_t GemmKernel::scratch_bytes() const {
    const int64_t rows = largest_share(size_.m, context_.isa.gemm_rows, blocking_.row_blocks);
    const int64_t columns =
        largest_share(size_.n, context_.isa.gemm_columns, blocking_.column_blocks);
    return gather_bytes() +
           (finisher_.narrows() ? aligned_size(rows * columns * sizeof(float)) : 0);
}

size_t GemmKernel::workspace_bytes() const { return scratch_bytes() * context_.threads.count(); }

void GemmKernel::run(const Arguments& arguments) const {
    const int64_t tasks = size_.products * blocking_.row_blocks * blocking_.column_blocks;
    const size_t scratch = scratch_bytes();
    context_.threads.run(tasks, [&](int64_t task, int thread) {
        run_task(arguments, task, arguments.workspace + scratch * thread);
    });
}

void GemmKernel::run_task(const Arguments& arguments, int64_t task, Place scratch) const {
    const IsaTable& isa = context_.isa;
    const auto [down, across, terms] = blocking_;
    const int64_t product = task / (down * across);
    const auto [row, rows] = share(size_.m, isa.gemm_rows, task / across % down, down);
    const auto [column, columns] = share(size_.n, isa.gemm_columns, task % across, across);
    const Placement placement = place(product);
    const OutputBlock output{placement.row + row, rows, placement.column + column, columns};
    const int64_t packed_column = placement.b_matrix * round_up(size_.n, isa.lanes) + column;

    GemmBlock block{};
    block.b = address<float>(arguments.inputs[1]) + packed_column * size_.k;
    if (finisher_.narrows()) {
        block.c = address<float>(scratch + gather_bytes());
        block.c_stride = columns;
    } else {
        block.c = address<float>(arguments.output) + output.row * output_columns_ + output.column;
        block.c_stride = output_columns_;
    }
    block.to_float = has_epilogue_;
    block.rows = rows;
    block.columns = columns;
    block.all_terms = size_.k;
    block.finish = finisher_.in_registers(arguments, output);
    do {  // Once even with no terms, to store the zeros.
        block.depth = std::min(terms, size_.k - block.first_term);
        const Rows a = load_a(address<float>(arguments.inputs[0]),
                              {product, row, rows, block.first_term, block.depth},
                              gathers_ ? address<float>(scratch) : nullptr);
        block.a = a.data;
        block.a_stride = a.stride;
        (size_.integers ? isa.integer_gemm : isa.gemm)(block);
        block.first_term += terms;
    } while (block.first_term < size_.k);
    finisher_.after_store(arguments, output, block.c);
}

}  // namespace tandem::cpu
