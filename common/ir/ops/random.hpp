#pragma once

#include "fail.hpp"
#include "types.hpp"

namespace tandem {

/// f32 numbers from Philox4x32-10, whose key is the one input, an i64. Elements 4 i to 4 i + 3 come
/// from the counter (i, stream). Only sums and products make normal values of them, by Box and
/// Muller's method, so every device gives the same bits.
struct Random {
    Shape shape;
    bool normal;  ///< Otherwise they are multiples of 2^-24 below 1.
    int64_t stream;

    const char* name() const { return normal ? "random_normal" : "random_uniform"; }

    TensorType infer(TensorTypes inputs) const {
        require(inputs[0] == TensorType{DType::i64}, "the key must be one i64, not {}", inputs[0]);
        return {DType::f32, shape};
    }

    bool operator==(const Random&) const = default;
};

}  // namespace tandem
