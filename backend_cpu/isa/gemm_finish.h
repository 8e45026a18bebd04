// What the micro-kernels with narrower operands than f32 do with their accumulators.
#pragma once

#include "isa/table.hpp"

namespace tandem::cpu::TANDEM_ISA {

/// Accumulators in the L1 cache, in rows of whole vectors, and their place in a block.
struct SumTile {
    const void* sums;
    int64_t stride;
    int64_t row;
    int64_t rows;
    int64_t column;
    int64_t columns;
    int64_t nr;
};

/// These add a tile to C or store it, with the block's zero point and its whole epilogue.
void finish_floats(const GemmBlock& block, const SumTile& tile);
void finish_integers(const GemmBlock& block, const SumTile& tile);

/// Asks for the memory that they will touch.
void prefetch_outputs(const GemmBlock& block, const SumTile& tile);

}  // namespace tandem::cpu::TANDEM_ISA
