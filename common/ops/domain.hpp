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

}  // namespace tandem
