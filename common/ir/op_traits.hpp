// What each operator allows. The passes, the scheduler, the backends and the cross-check ask here,
// and keep no lists of operators of their own.
#pragma once

#include <optional>

#include "op.hpp"

namespace tandem {

/// The defaults are safe for any operator that does arithmetic, so a new one needs no entry.
struct OpTraits {
    enum class Math {
        none,        ///< It moves or compares bits, and so is exact in any type on any device.
        cast,        ///< It converts between types, and takes 16-bit floats as they are.
        pointwise,   ///< Its rounding error goes with each result.
        summation,   ///< Its rounding error goes with the terms that it adds.
        matmul,      ///< A summation that may run on a matrix unit, and in tf32.
        user_kernel  ///< Nothing is known of it.
    };

    /// When a plan in 16 bits runs it in those.
    enum class Narrowing {
        never,        ///< Its result can leave the range of its inputs.
        with_inputs,  ///< If its inputs are in 16 bits already.
        with_table,   ///< If its first input is in 16 bits already, or is constant.
        always
    };

    Math math = Math::summation;
    Narrowing narrowing = Narrowing::never;

    /// How many of its inputs are narrowed. Masks, interpolation weights and a convolution's bias,
    /// which batch norm can make large, come after those and stay f32.
    size_t narrowed_inputs = SIZE_MAX;

    /// Its inputs broadcast, and each result depends on the same position of them.
    bool is_elementwise = false;

    /// Its result is its one input with other strides.
    bool is_view = false;

    /// It is a view that has every element once.
    bool is_relayout = false;

    /// Its results are values of its one input, chosen by their position or their order.
    bool commutes_with_quantize = false;

    /// If its result has the type of its first input, it is that input.
    bool is_identity_on_same_type = false;

    /// Its result is its first input with a few changes, which it can make in place.
    bool updates_input = false;

    /// Whether a device needs arithmetic in the type of its inputs.
    bool computes() const { return math != Math::none && math != Math::user_kernel; }
};

OpTraits traits_of(const Op& op);

/// Whether its kernels apply an Epilogue, given the type of its first input and of its result.
bool takes_epilogue(const Op& op, DType input, DType output);

/// Whether its result is its input's bytes, so that the two can share memory.
bool aliases_input(const Op& op, const Shape& input);

/// The length of the axis of its first input that its indices are checked against, if they are.
std::optional<int64_t> checked_length(const Op& op, const Shape& input);

/// An operator for tensors with their channels last.
struct ChannelsLastForm {
    Op op;
    size_t transposed_inputs = SIZE_MAX;  ///< The others, such as weights, stay as they are.
    bool is_preferred = false;            ///< It is worth two transposes.
};

/// None if it has no such form, or is in it already. The rank is that of its result.
std::optional<ChannelsLastForm> channels_last_form(const Op& op, TensorTypes inputs, int rank);

/// The least that an operator has to do.
struct Cost {
    double operations;  ///< A multiply-add is two. An operator that only moves data has none.
    double bytes;       ///< Each input read once, and the output written once.
};

/// `inputs` may end with an epilogue's operands.
Cost cost_of(const Op& op, TensorTypes inputs, const TensorType& output);

}  // namespace tandem
