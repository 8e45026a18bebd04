#include "gemm.hpp"

#include <algorithm>
#include <limits>

#include "fail.hpp"

namespace tandem::cpu {
namespace {

constexpr int64_t word = sizeof(float);

/// Rows this far apart compete for the same few sets of the caches. Copying them pays only where
/// panels are narrow, so that each row is read many times.
constexpr int64_t crowded_stride = 512;
constexpr int narrow_panel = 16;

/// A Finish for the columns from one on.
Finish from_column(Finish finish, int64_t column) {
    finish.bias += finish.bias != nullptr ? column : 0;
    finish.residual += finish.residual != nullptr ? column : 0;
    return finish;
}

}  // namespace

DType stored_weights(const Request& request) {
    const ConstantPtr source = request.constant(1) ? request.constant(1)->before_cast() : nullptr;
    const bool narrow =
        source && is_16_bit_float(source->type().dtype) && request.inputs[1].dtype == DType::f32;
    return narrow ? source->type().dtype : DType::f32;
}

std::pair<int64_t, int64_t> share(int64_t length, int64_t unit, int64_t index, int64_t parts) {
    const int64_t units = ceil_div(length, unit);
    const int64_t first = units * index / parts * unit;
    return {first, std::min(length, units * (index + 1) / parts * unit) - first};
}

int64_t largest_share(int64_t length, int64_t unit, int64_t parts) {
    return std::min(length, ceil_div(ceil_div(length, unit), parts) * unit);
}

GemmKernel::GemmKernel(const Context& context, const GemmSize& size, const Epilogue& epilogue,
                       int64_t output_columns, std::optional<int64_t> a_stride)
    : context_(context),
      size_(size),
      finisher_(context.isa, epilogue, output_columns),
      output_columns_(output_columns),
      gathers_(!a_stride),
      has_epilogue_(!epilogue.empty()),
      blocking_(choose_blocking()),
      copies_a_(a_stride && *a_stride % crowded_stride == 0 && !blocking_.rows_first &&
                size.m > context.isa.gemm_rows && context.isa.gemm_columns <= narrow_panel &&
                size.n / blocking_.column_blocks >= int64_t{8} * context.isa.gemm_columns),
      scratch_(lay_out_scratch()) {}

/// Of the cuts that fit the caches, takes the one whose busiest thread has the least to do.
GemmKernel::Blocking GemmKernel::choose_blocking() const {
    const IsaTable& isa = context_.isa;
    const int64_t threads = context_.threads.count();
    const int64_t depth = std::max<int64_t>(size_.k, 1);

    // A panel's terms fill half of the first cache, or more if the second is large. Their cut
    // depends on nothing else, so the number of threads never changes a result. The blocks of A and
    // C share the second cache.
    const Caches& caches = context_.caches;
    const int64_t most_terms = std::clamp<int64_t>(
        std::max(caches.first / 2 / word / isa.gemm_columns, caches.second / 2048), 256, 512);
    const int64_t terms = round_up(ceil_div(depth, ceil_div(depth, most_terms)), 4);
    const int64_t most_rows = std::clamp<int64_t>(caches.second / 5 / word / most_terms, 48, 200);
    const int64_t most_columns = std::clamp<int64_t>(caches.second / 1024, 512, 1024);
    const Blocking coarsest{ceil_div(size_.m, most_rows), ceil_div(size_.n, most_columns), terms,
                            false};

    // Costs count vector multiply-adds. Fetching a block's A and B costs as much as a few more
    // columns and rows would.
    const int64_t extra_columns = (gathers_ ? 3 : 1) * int64_t{isa.lanes};
    const int64_t extra_rows = 8;
    const int64_t task_cost = 1000;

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
                const int64_t b_bytes = (columns - extra_columns) * depth * word;
                best = {down, across, terms, b_bytes <= caches.second / 8};
            }
        }
    }
    return best;
}

std::string GemmKernel::tile_name() const {
    const IsaTable& isa = context_.isa;
    return fmt::format("{}{} {}x{}", size_.integers ? integer_label(isa) : "", isa.name,
                       isa.gemm_rows, isa.gemm_columns);
}

GemmKernel::Scratch GemmKernel::lay_out_scratch() const {
    const IsaTable& isa = context_.isa;
    const int64_t rows = largest_share(size_.m, isa.gemm_rows, blocking_.row_blocks);
    const int64_t columns = largest_share(size_.n, isa.gemm_columns, blocking_.column_blocks);
    const auto bytes = [](bool needed, int64_t floats) {
        return needed ? aligned_size(floats * word) : 0;
    };
    const size_t panel = bytes(gathers_ || copies_a_, rows * blocking_.terms);
    const size_t sums =
        panel + bytes(size_.weights != DType::f32, blocking_.terms * isa.gemm_columns);
    return {panel, sums, sums + bytes(finisher_.narrows(), rows * columns)};
}

size_t GemmKernel::workspace_bytes() const { return scratch_.end * context_.threads.count(); }

void GemmKernel::run(const Arguments& arguments) const {
    const int64_t tasks = size_.products * blocking_.row_blocks * blocking_.column_blocks;
    context_.threads.run(tasks, [&](int64_t task, int thread) {
        run_task(arguments, task, arguments.workspace + scratch_.end * thread);
    });
}

void GemmKernel::run_task(const Arguments& arguments, int64_t task, Place scratch) const {
    const IsaTable& isa = context_.isa;
    const auto [down, across, terms, rows_first] = blocking_;
    const int64_t product = task / (down * across);
    const auto [row, rows] = share(size_.m, isa.gemm_rows, task / across % down, down);
    const auto [column, columns] = share(size_.n, isa.gemm_columns, task % across, across);
    const Placement placement = place(product);
    const OutputBlock output{placement.row + row, rows, placement.column + column, columns};
    const int64_t packed_column = placement.b_matrix * round_up(size_.n, isa.lanes) + column;

    GemmBlock block{};
    const std::byte* weights =
        address(arguments.inputs[1]) + packed_column * size_.k * size_of(size_.weights);
    block.b = reinterpret_cast<const float*>(weights);
    if (finisher_.narrows()) {
        block.c = address<float>(scratch + scratch_.sums);
        block.c_stride = columns;
    } else {
        block.c = address<float>(arguments.output) + output.row * output_columns_ + output.column;
        block.c_stride = output_columns_;
    }
    block.rows = rows;
    block.columns = columns;
    block.all_terms = size_.k;
    block.rows_first = rows_first;
    const Finish finish = finisher_.in_registers(arguments, output);
    do {  // Once even with no terms, to store the zeros.
        block.depth = std::min(terms, size_.k - block.first_term);
        const int64_t end = block.first_term + block.depth;
        block.adds = block.first_term > 0;
        block.finish = end == size_.k && has_epilogue_ ? &finish : nullptr;
        // The first panel's next terms, or the start of the next block of columns.
        block.ahead = block.b + (end < size_.k ? end * isa.gemm_columns : columns * size_.k);
        block.ahead_floats = terms * isa.gemm_columns;
        Rows a = load_a(address<float>(arguments.inputs[0]),
                        {product, row, rows, block.first_term, block.depth},
                        gathers_ ? address<float>(scratch) : nullptr);
        if (copies_a_) {
            isa.copy({a.data, a.stride, address(scratch), block.depth, rows, block.depth});
            a = {address<float>(scratch), block.depth};
        }
        block.a = a.data;
        block.a_stride = a.stride;
        if (size_.weights != DType::f32) {
            multiply_widened(block, reinterpret_cast<const std::uint16_t*>(weights),
                             address<float>(scratch + scratch_.panel));
        } else {
            (size_.integers ? integer_gemm_of(isa) : isa.gemm)(block);
        }
        block.first_term += terms;
    } while (block.first_term < size_.k);
    finisher_.after_store(arguments, output, block.c);
}

void GemmKernel::multiply_widened(const GemmBlock& whole, const std::uint16_t* weights,
                                  float* panel) const {
    const IsaTable& isa = context_.isa;
    const MapFunction widen = isa.cast(size_.weights, DType::f32);
    for (int64_t column = 0; column < whole.columns; column += isa.gemm_columns) {
        GemmBlock block = whole;
        block.columns = std::min<int64_t>(isa.gemm_columns, whole.columns - column);
        const int64_t width = round_up(block.columns, isa.lanes);
        const std::uint16_t* narrow = weights + column * size_.k + whole.first_term * width;
        widen({1, whole.depth * width, {{narrow, 0, false}}, panel, 0, 0, 0});

        const Finish finish = whole.finish ? from_column(*whole.finish, column) : Finish{};
        block.b = panel;
        block.c += column;
        block.first_term = 0;
        block.finish = whole.finish ? &finish : nullptr;
        block.rows_first = false;
        block.ahead = reinterpret_cast<const float*>(narrow + width * size_.k);
        block.ahead_floats = whole.depth * width / 2;
        isa.gemm(block);
    }
}

}  // namespace tandem::cpu
