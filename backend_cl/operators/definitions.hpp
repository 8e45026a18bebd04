// The host's side of the headers in kernels/: the macros that they need and their arguments.
#pragma once

#include "runtime/enqueue.hpp"

namespace tandem::opencl {

/// The OpenCL C type that stores an element.
const char* type_name(DType dtype);

/// An unsigned scalar or vector type of 1, 2, 4, 8 or 16 bytes.
const char* word_type(size_t bytes);

/// A Cast of an expression, between the types that store them.
std::string cast_expression(DType from, DType to, const std::string& x);

/// The name in formulas.h for a Quantize. A scale that is not known is given as 0.
const char* quantize_formula(float scale, DType to);

/// Defines INDEX as int if that holds every index up to `largest`, with room for dummy work-items.
void define_index(CLProgram& program, int64_t largest);

/// The same, for the largest tensor of a request.
void define_index(CLProgram& program, const Request& request);

/// Defines T, the type of formulas.h. For 16-bit floats that is float, and STORED is their kind.
void define_arithmetic(CLProgram& program, DType dtype);

/// Defines T, FORMULA and IDENTITY for a reduction.
void define_reduction(CLProgram& program, ReduceKind kind, DType dtype);

/// Defines what epilogue.h needs. `aligned` promises rows of whole vectors of four.
void define_epilogue(CLProgram& program, const SplitEpilogue& epilogue, TensorTypes inputs,
                     DType output, bool aligned);

/// How many work-items share a row in kernels/group_reduce.h. There are few choices, so that new
/// lengths seldom mean new programs.
size_t items_for_row(int64_t length, size_t largest_group);

/// The argument of kernels/division.h for a divisor, and for up to four.
cl_int2 reciprocal_of(int64_t divisor);
cl_int8 reciprocals_of(std::initializer_list<int64_t> divisors);

/// Binds EPILOGUE_PARAMETERS.
struct EpilogueArguments {
    const SplitEpilogue& epilogue;
    std::span<const Place> inputs;

    void bind(ArgumentBinder& binder) const;
};

/// Binds STRIDED_PAIR.
class StridedPair {
public:
    StridedPair(const Window& window, const View& first, const View& second);

    void bind(ArgumentBinder& binder) const { binder(extents_, first_, second_); }

private:
    cl_long8 extents_{};
    cl_long8 first_{};
    cl_long8 second_{};
};

/// Binds SLIDING. It declines a geometry that does not fit 32 bits.
class SlidingArguments {
public:
    explicit SlidingArguments(const SlidingWindow& sliding);

    /// For a kernel that makes a line in runs, and a pixel in packets.
    SlidingArguments(const SlidingWindow& sliding, int64_t runs, int64_t packets);

    void bind(ArgumentBinder& binder) const { binder(sizes_, y_, x_, reciprocals_); }

private:
    cl_int4 sizes_{};
    cl_int8 y_{};
    cl_int8 x_{};
    cl_int8 reciprocals_{};
};

/// A size as a kernel's int. It declines one that does not fit.
cl_int narrow(int64_t value);

}  // namespace tandem::opencl
