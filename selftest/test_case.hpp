// The makers of conformance cases. Each gives the test cases for one line of suites.cpp.
#pragma once

#include "naive.hpp"

namespace tandem::test {

using Tensors = std::vector<Tensor>;
using Operation = std::function<Tensor(const Tensors&)>;

/// One call with its right result.
struct TestCase {
    std::vector<Array> inputs;
    Operation operation;
    Array expected;
    Tolerance tolerance{};
    /// It is run again as a Plan, with every input but the first constant.
    bool also_planned = false;
    bool calls_model = false;  ///< So it works only within a trace.
};
using TestCases = std::vector<TestCase>;

Array run_eagerly(const Device& device, const TestCase& test_case);

/// What is wrong with a test case's result on a device, or nothing.
std::string first_fault(const Device& device, const TestCase& test_case);

enum class SuiteScope {
    usual,
    every_variant,  ///< On OpenCL it is run with each variant, the GPUs' tiles too.
    many_programs,  ///< On OpenCL it is left to the full suite.
    many_variants,  ///< Both of those.
};

struct TestSuite {
    std::string name;
    std::function<TestCases()> test_cases;
    SuiteScope scope = SuiteScope::usual;
};

std::vector<TestSuite> all_suites();

using DTypes = std::vector<DType>;
using Shapes = std::vector<Shape>;
using ShapePairs = std::vector<std::pair<Shape, Shape>>;

inline constexpr Tolerance exact{};
inline constexpr Tolerance few_ulps{.relative = 2e-6, .absolute = 1e-37};
inline constexpr Tolerance near_zero{.relative = 4e-6,
                                     .absolute = 5e-7};  ///< For formulas that cancel.
inline constexpr Tolerance summed{.of_largest = 1e-5};

/// For a sum of terms that are stored as a type.
inline Tolerance summed_as(DType dtype) {
    return {.of_largest = dtype == DType::f16    ? 4e-3
                          : dtype == DType::bf16 ? 3e-2
                          : dtype == DType::f64  ? 1e-13
                                                 : summed.of_largest};
}

using UnaryFunction = std::function<Tensor(const Tensor&)>;
using BinaryFunction = Tensor (*)(const Operand&, const Operand&);

/// These sweep the lengths round each vector width, and take each type's extreme values.
TestCases unary(const UnaryFunction& function, const std::function<Real(Real)>& formula,
                Tolerance tolerance, const DTypes& dtypes = {DType::f32});
TestCases arithmetic(BinaryFunction function, const std::function<Real(Real, Real)>& formula,
                     Tolerance tolerance, const DTypes& dtypes = {DType::f32});
TestCases integer(BinaryFunction function,
                  const std::function<__int128(__int128, __int128)>& formula, const DTypes& dtypes);
TestCases comparison(BinaryFunction function, const std::function<bool(Real, Real)>& formula,
                     const DTypes& dtypes);
TestCases casts(const DTypes& from, const DTypes& to);

/// Subtraction for floats and XOR for the rest, both ways round.
TestCases broadcasts(const ShapePairs& shapes, const DTypes& dtypes);
TestCases selection(const Shapes& three_shapes, const DTypes& dtypes);

TestCases products(const ShapePairs& shapes);
TestCases product_sweep(const Index& ms, const Index& ns, const Index& ks,
                        bool transpose_b = false);
/// Denormals and huge values that cancel in scale, infinities and NaN.
TestCases extreme_products();
TestCases infinite_convolution();
TestCases gemms(const Shape& a, const Shape& b, const Shape& c, const GemmOptions& options);

/// In both layouts. An attribute list with one value stands for all its axes.
TestCases convolution(const Shape& x, const Shape& weights, const ConvOptions& options = {});
TestCases pooling(const Shape& x, const PoolOptions& options, const DTypes& dtypes = {DType::f32});

/// Every kind of epilogue step, after a convolution with these shapes or after a matmul. One ends
/// with a clip to about the size of `clamp`.
TestCases epilogues(const Shape& x, const Shape& weights, int64_t groups = 1, float clamp = 1);
TestCases batch_norms(const Shape& x);

/// Every reduction that the type has.
TestCases reductions(const Shape& x, const Axes& axes, const DTypes& dtypes = {DType::f32});
TestCases softmaxes(const Shape& x, int axis);

TestCases transposition(const Shape& x, const Axes& axes, const DTypes& dtypes = {DType::f32});
TestCases concatenation(const Shapes& shapes, int axis, const DTypes& dtypes = {DType::f32});
TestCases padding(const Shape& x, const Index& pads, const DTypes& dtypes = {DType::f32});
TestCases slicing(const Shape& x, const std::vector<Range>& ranges, const Index& starts,
                  const Index& steps, const Shape& result);

/// Whole slices, and then single elements. Indices repeat, and count from both ends.
TestCases taking(const Shape& x, const Shape& indices, int axis,
                 const DTypes& dtypes = {DType::f32});
TestCases putting(const Shape& x, const Shape& indices, int axis, Accumulate how,
                  const DTypes& dtypes = {DType::f32});
TestCases sorting(const Shape& x, int axis, int64_t keep, const DTypes& dtypes = {DType::f32});
TestCases running_sums(const Shape& x, int axis, const DTypes& dtypes = {DType::f32});
TestCases suppression(int64_t count, int64_t most);
TestCases extremes(const Shape& x, int axis, const DTypes& dtypes = {DType::f32});
/// Boxes that are small, large, and partly or wholly outside the image.
TestCases region_pooling(int64_t samples, RoiMode mode, DType dtype = DType::f32);
TestCases linear_resizing(const Shape& x, int axis, int64_t extent);

TestCases norms(const Shape& x);
TestCases attending(const Shape& queries, const Shape& values,
                    const std::optional<Shape>& mask = {}, const AttentionOptions& options = {});

/// Seeded chains of copies, gathers and elementwise operators.
TestCases chains(int64_t first_seed, int64_t count);
/// Between two transposes, which a plan does without. The images are [batch, pixels, channels].
TestCases channels_last_group_norm(const Shape& images, int64_t groups);
/// As Swin spells it, with a factor and a bias for each head, and a mask for each window.
TestCases windowed_attention(int64_t images, int64_t windows, int64_t head_dim);

/// A product with a gate for each image before it, and a shift for each after it.
TestCases hooked_product(int64_t m, int64_t n, int64_t k, DType dtype);
/// A softmax, a norm and sums, each of a tensor plus the transpose of another.
TestCases hooked_rows(const Shape& shape, DType dtype);
TestCases hooked_transposition(DType dtype);
/// A strided convolution of three channels, which a plan pads.
TestCases integer_stem(int64_t side);
TestCases enlarged_channels_last();
/// Layers that are concatenated, of which the first has `width` channels.
TestCases branches(int64_t side, int64_t width, DType dtype);
TestCases shuffled_channels(DType dtype);
/// An infinity and a NaN must stay within their groups.
TestCases narrow_groups(int64_t width, int64_t side, DType dtype);
/// A pointwise convolution that widens its images, and a depthwise one.
TestCases inverted_bottleneck(int64_t stride);
TestCases excitation(const Shape& x, int64_t hidden, DType dtype);
/// A product is quantised, dequantised, added to another such tensor and quantised again.
TestCases quantized_residual(int64_t n, float scale);

/// Attention on a cache that holds NaN past each sequence's length, and a mask if it is wanted.
TestCases cached_attention(const Shape& queries, const Shape& cache, const Index& lengths,
                           AttentionOptions options = {.causal = true}, bool has_sinks = false,
                           bool has_mask = false);
TestCases row_updates(const Shape& cache, int64_t count, const Index& offsets,
                      const DTypes& dtypes);
TestCases rotations(const Shape& x, int64_t pairs, bool interleaved);
/// With zero points of that type if there is one, and then with a bias and an activation after it.
TestCases block_products(int64_t m, int64_t n, int64_t k, const BlockFormat& format,
                         std::optional<DType> zeros = {});

/// An ONNX layer in both directions, on sequences that end at different steps. `kind` is "RNN",
/// "GRU", "GRU linear" or "LSTM".
TestCases recurrence(const std::string& kind, int64_t steps, int64_t batch, int64_t hidden);
/// All four transforms, along the first axis of two.
TestCases transforms(int64_t length, const DTypes& dtypes = {DType::f32});
TestCases framed_transform(int64_t length, int64_t hop);
/// Philox's published first words, as uniform and as normal numbers.
TestCases draws();

/// Sparse, masked and widely ranging inputs. Each output is judged by its own terms.
TestCases uneven_convolutions();
/// A transposed convolution of an image with one pixel of NaN.
TestCases spreading(int64_t kernel, int64_t stride, int64_t dilation);
/// Attention with NaN and infinity behind its mask.
TestCases hidden_keys(bool causal);
/// Attention as separate operators, with some scores replaced by `fill`.
TestCases replaced_scores(Real fill);
TestCases equal_rows(int64_t length);
/// The log-softmax of rows with one score far above the rest.
TestCases near_certainty(int64_t length);
/// The floats nearest to multiples of a quarter turn, out to a million.
TestCases sines_near_zeros(bool cosine);
/// An exponential function, where its result is about to overflow or underflow.
TestCases ends_of_range(const UnaryFunction& function, const std::function<Real(Real)>& formula);

TestCases quantizing(const Shape& x, const Shape& parameters, const DTypes& dtypes);
/// The exact sums, and then a requantising epilogue. Weights of u8 have a zero point for each
/// output.
TestCases integer_products(const Shape& a, const Shape& b, DType a_type, DType b_type,
                           const Shape& a_zero = {});
/// Past 2^24, where a float would round them.
TestCases large_integer_sums();
/// Every attribute list must be given.
TestCases integer_convolution(const Shape& x, const Shape& weights, DType x_type,
                              DType weights_type, const ConvOptions& options);

/// Test cases in f32, with their values stored as other floats.
TestCases stored_as(const DTypes& dtypes, const TestCases& test_cases);

/// A result that is known from elsewhere.
TestCases known(std::vector<Array> inputs, Operation operation, Array expected,
                Tolerance tolerance = exact);

/// The test cases that `make` gives for each size, or for each type.
TestCases sweep(const Index& sizes, const std::function<TestCases(int64_t)>& make);
TestCases for_types(const DTypes& dtypes, const std::function<TestCases(DType)>& make);

}  // namespace tandem::test
