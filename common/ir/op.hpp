#pragma once

#include <variant>

#include "image/ops.hpp"
#include "ops/attention.hpp"
#include "ops/copy.hpp"
#include "ops/custom.hpp"
#include "ops/elementwise.hpp"
#include "ops/fourier.hpp"
#include "ops/fused.hpp"
#include "ops/indexing.hpp"
#include "ops/matmul.hpp"
#include "ops/projection.hpp"
#include "ops/random.hpp"
#include "ops/recurrent.hpp"
#include "ops/reduce.hpp"
#include "ops/spatial.hpp"

namespace tandem {

/// An operator: plain attributes, a name and a shape rule. Each has one output, in which any
/// that it has several of are stacked.
using Op = std::variant<Unary, Binary, Where, Cast, Quantize, Dequantize, Reduce, Scan, Softmax,
                        Norm, GroupNorm, MatMul, BlockMatMul, Projection, Conv, ConvPair, Pool,
                        Attention, UpdateRows, Rotary, Reshape, Bitcast, Transpose, Slice, Expand,
                        Concat, Pad, Gather, Resample, Scatter, ArgSort, ArgBest, NonMaxSuppression,
                        RoiAlign, Recurrent, Fft, Random, ImageOp, Custom, Fused>;

const char* name_of(const Op& op);

/// A projection's product alone.
inline Op product_of(const Projection& op) {
    return std::visit([](const auto& product) { return Op(product); }, op.product);
}

/// Validates the inputs and gives the output's type. An error names the operator.
TensorType infer(const Op& op, TensorTypes inputs);

}  // namespace tandem
