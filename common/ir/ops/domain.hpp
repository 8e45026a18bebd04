#pragma once

#include "ops/kinds.hpp"
#include "types.hpp"

namespace tandem {

struct KindFacts {
    const char* name;
    Domain domain;
};

KindFacts facts_of(UnaryKind kind);
KindFacts facts_of(BinaryKind kind);
KindFacts facts_of(ReduceKind kind);

/// The one element type of all the inputs. Throws if they differ.
DType common_dtype(TensorTypes inputs);

/// The same, and throws if the type is outside the domain.
DType common_dtype(TensorTypes inputs, Domain domain);

/// The same for f32, f16 and bf16. In f64, the API composes these operators from simpler ones.
DType layer_dtype(TensorTypes inputs);

/// The accumulators' type for a product of two 8-bit inputs. Input 2 is an i32 scalar, the zero
/// point that is subtracted from input 0.
DType quantized_dtype(TensorTypes inputs);

}  // namespace tandem
