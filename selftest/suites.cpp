// The conformance cases, one to a line.
#include <cmath>
#include <numbers>

#include "image_cases.hpp"

namespace tandem::test {
namespace {

using enum DType;
using Wide = __int128;
using In = const Tensors&;

const DTypes integers{i8, i16, i32, i64, u8, u16, u32, u64};
const DTypes bits{boolean, i8, i16, i32, i64, u8, u16, u32, u64};
const DTypes every_type{f32, f16, bf16, f64, boolean, i8, i16, i32, i64, u8, u16, u32, u64};
const DTypes every_size{u8, f16, f32, i64};

/// Round the CPU's register tiles and the GPU's work-groups.
const Index rows{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 13, 31, 32, 33, 97};
const Index columns{1, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 47, 48, 49, 63, 64, 65, 129};
const Index terms{1, 3, 4, 5, 8, 15, 16, 17, 383, 384, 385, 770};

const Tolerance half_ulp{.relative = 0x1p-10, .absolute = 0x1p-24};
const Tolerance double_ulps{.relative = 1e-14, .absolute = 1e-15};

Real logistic(Real x) { return 1 / (1 + std::exp(-x)); }
Real clamped(Real x, Real low, Real high) { return naive::least(naive::greatest(x, low), high); }
Real gelu_by_tanh(Real x) {
    return x / 2 *
           (1 + std::tanh(std::sqrt(2 / std::numbers::pi_v<Real>) * (x + 0.044715L * x * x * x)));
}
Wide wrapping_product(Wide a, Wide b) {
    return static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b);
}

Wide wrapping_power(Wide base, Wide exponent) {
    if (exponent < 0) {
        return base == 1 || base == -1 ? wrapping_power(base, -exponent) : 0;
    }
    const Wide root = exponent > 0 ? wrapping_power(base, exponent / 2) : 1;
    return wrapping_product(wrapping_product(root, root), exponent % 2 != 0 ? base : 1);
}

Array causal_scores() {
    const Array scores = random({8, 12, 71, 71});
    return generate(scores.shape, f32,
                    [&](const Index& i) { return i[3] > i[2] ? -inf : scores.at(i); });
}

TestCases masked_softmax(const Array& x) {
    return known({x}, [](In t) { return softmax(t[0]); }, naive::softmax(x, 3, false),
                 {.relative = 4e-6});
}

TestCases same_padding(AutoPad side, const Shape& x, const Shape& weights,
                       const ConvOptions& explicit_form) {
    ConvOptions options = explicit_form;
    options.pads.clear();
    options.auto_pad = side;
    TestCases test_cases{convolution(x, weights, explicit_form)[0]};
    test_cases[0].operation = [=](In t) { return conv(t[0], t[1], t[2], options); };
    return test_cases;
}

}  // namespace

#define CASE(name, ...) {#name, [] { return __VA_ARGS__; }}
#define VARIANTS(name, ...) {#name, [] { return __VA_ARGS__; }, SuiteScope::every_variant}
#define LONG_VARIANTS(name, ...) {#name, [] { return __VA_ARGS__; }, SuiteScope::many_variants}
#define LONG_CASE(name, ...) {#name, [] { return __VA_ARGS__; }, SuiteScope::many_programs}
#define OF_X(...) [](const auto& x) { return __VA_ARGS__; }

// clang-format off
std::vector<TestSuite> all_suites() {
    return {
        CASE(negative, unary(negative, OF_X(-x), exact, {f32, i8, u32})),
        CASE(abs, unary(abs, OF_X(std::abs(x)), exact, {f32, i8, i64, u16})),
        CASE(relu, unary(relu, OF_X(naive::greatest(x, 0)), exact, {f32, i8, i32})),
        CASE(clip, unary(OF_X(clip(x, -1, 6)), OF_X(clamped(x, -1, 6)), exact, {f32, i16})),
        CASE(leaky_relu, unary(OF_X(leaky_relu(x, 0.25F)), OF_X(x < 0 ? x / 4 : x), exact)),
        CASE(elu, unary(OF_X(elu(x, 2)), OF_X(x < 0 ? 2 * std::expm1(x) : x), few_ulps)),
        CASE(sigmoid, unary(sigmoid, logistic, few_ulps)),
        CASE(hard_sigmoid, unary(OF_X(hard_sigmoid(x)), OF_X(clamped(x / 5 + 0.5L, 0, 1)), near_zero)),
        CASE(hard_swish, unary(hard_swish, OF_X(x * clamped(x / 6 + 0.5L, 0, 1)), near_zero)),
        CASE(silu, unary(silu, OF_X(x * logistic(x)), few_ulps)),
        CASE(tanh, unary(tanh, OF_X(std::tanh(x)), few_ulps)),
        CASE(gelu, unary(gelu, OF_X(x / 2 * std::erfc(-x / std::sqrt(2.0L))), near_zero)),
        CASE(gelu_tanh, unary(gelu_tanh, gelu_by_tanh, near_zero)),
        CASE(softplus, unary(softplus, OF_X(x > 100 ? x : std::log1p(std::exp(x))), few_ulps)),
        CASE(exp, unary(exp, OF_X(std::exp(x)), few_ulps)),
        CASE(log, unary(log, OF_X(std::log(x)), few_ulps)),
        CASE(expm1, unary(expm1, OF_X(std::expm1(x)), few_ulps)),
        CASE(log1p, unary(log1p, OF_X(std::log1p(x)), few_ulps)),
        CASE(exp_ends, ends_of_range(exp, OF_X(std::exp(x)))),
        CASE(expm1_ends, ends_of_range(expm1, OF_X(std::expm1(x)))),
        CASE(sqrt, unary(sqrt, OF_X(std::sqrt(x)), few_ulps)),
        CASE(erf, unary(erf, OF_X(std::erf(x)), few_ulps)),
        CASE(floor, unary(floor, OF_X(std::floor(x)), exact)),
        CASE(ceil, unary(ceil, OF_X(std::ceil(x)), exact)),
        CASE(round, unary(round, OF_X(std::nearbyint(x)), exact)),
        CASE(sin, unary(sin, OF_X(Real{std::sin(static_cast<Angle>(x))}), few_ulps)),
        CASE(cos, unary(cos, OF_X(Real{std::cos(static_cast<Angle>(x))}), few_ulps)),
        CASE(sines_near_zeros, sweep({0, 1}, OF_X(sines_near_zeros(x == 1)))),
        LONG_CASE(tan, unary(tan, OF_X(Real{std::tan(static_cast<Angle>(x))}), few_ulps)),
        LONG_CASE(asin, unary(asin, OF_X(std::asin(x)), few_ulps)),
        LONG_CASE(acos, unary(acos, OF_X(std::acos(x)), few_ulps)),
        LONG_CASE(atan, unary(atan, OF_X(std::atan(x)), few_ulps)),
        LONG_CASE(sinh, unary(sinh, OF_X(std::sinh(x)), few_ulps)),
        LONG_CASE(cosh, unary(cosh, OF_X(std::cosh(x)), few_ulps)),
        LONG_CASE(asinh, unary(asinh, OF_X(std::asinh(x)), few_ulps)),
        LONG_CASE(acosh, unary(acosh, OF_X(std::acosh(x)), few_ulps)),
        LONG_CASE(atanh, unary(atanh, OF_X(std::atanh(x)), few_ulps)),
        CASE(sign, unary(sign, OF_X(x > 0 ? 1 : x < 0 ? -1 : x), exact, {f32, i8})),
        CASE(f16_sigmoid, unary(sigmoid, logistic, half_ulp, {f16})),
        CASE(f64_gelu, unary(gelu, OF_X(x / 2 * std::erfc(-x / std::sqrt(2.0L))), double_ulps, {f64})),
        LONG_CASE(f64_gelu_tanh, unary(gelu_tanh, gelu_by_tanh, double_ulps, {f64})),
        LONG_CASE(f64_tanh, unary(tanh, OF_X(std::tanh(x)), double_ulps, {f64})),
        LONG_CASE(f64_hard_swish, unary(hard_swish, OF_X(x * clamped(x / 6 + 0.5L, 0, 1)), double_ulps, {f64})),
        LONG_CASE(every_float_relu, unary(relu, OF_X(naive::greatest(x, 0)), exact, {f16, bf16, f64})),

        CASE(add, arithmetic(add, std::plus(), exact)),
        CASE(subtract, arithmetic(subtract, std::minus(), exact)),
        CASE(multiply, arithmetic(multiply, std::multiplies(), exact)),
        CASE(divide, arithmetic(divide, std::divides(), few_ulps)),
        CASE(power, arithmetic(power, [](Real a, Real b) { return std::pow(double(a), double(b)); }, few_ulps)),
        CASE(minimum, arithmetic(minimum, naive::least, exact)),
        CASE(maximum, arithmetic(maximum, naive::greatest, exact)),
        CASE(prelu, arithmetic(prelu, [](Real a, Real b) { return a < 0 ? a * b : a; }, few_ulps)),
        CASE(fmod, arithmetic(fmod, [](Real a, Real b) { return std::fmod(a, b); }, exact)),
        CASE(every_float_multiply, arithmetic(multiply, std::multiplies(), exact, {f16, bf16})),
        LONG_CASE(every_float_maximum, arithmetic(maximum, naive::greatest, exact, {f16, bf16, f64})),

        CASE(bitwise_and, integer(bitwise_and, std::bit_and(), bits)),
        CASE(bitwise_or, integer(bitwise_or, std::bit_or(), bits)),
        CASE(bitwise_xor, integer(bitwise_xor, std::bit_xor(), bits)),
        CASE(bitwise_not, unary(bitwise_not, OF_X(-1 - x), exact, bits)),
        CASE(integer_add, integer(add, std::plus(), {i8, u16, i32, u64})),
        CASE(integer_multiply, integer(multiply, wrapping_product, {u8, u16, i32, i64})),
        CASE(integer_divide, integer(divide, [](Wide a, Wide b) { return b == 0 ? 0 : a / b; }, {i8, u8, i32, i64, u64})),
        CASE(integer_fmod, integer(fmod, [](Wide a, Wide b) { return b == 0 ? 0 : a % b; }, {i32, u8})),
        LONG_CASE(integer_remainder, integer(remainder, [](Wide a, Wide b) { return b == 0 ? 0 : (a % b + b) % b; }, {i8, i64})),
        CASE(integer_power, integer(power, wrapping_power, {i8, u64})),
        CASE(left_shift, integer(left_shift, [](Wide a, Wide b) { return b < 0 || b > 63 ? 0 : wrapping_product(a, Wide{1} << b); }, {u8, i64})),
        CASE(right_shift, integer(right_shift, [](Wide a, Wide b) { return a >> (b < 0 || b > 63 ? 64 : b); }, {i8, u32})),
        LONG_CASE(every_integer_add, integer(add, std::plus(), integers)),
        LONG_CASE(every_integer_subtract, integer(subtract, std::minus(), integers)),
        LONG_CASE(every_integer_multiply, integer(multiply, wrapping_product, integers)),
        LONG_CASE(every_integer_divide, integer(divide, [](Wide a, Wide b) { return b == 0 ? 0 : a / b; }, integers)),
        LONG_CASE(every_integer_minimum, integer(minimum, [](Wide a, Wide b) { return a < b ? a : b; }, integers)),
        LONG_CASE(every_integer_maximum, integer(maximum, [](Wide a, Wide b) { return a > b ? a : b; }, integers)),
        LONG_CASE(every_integer_negative, unary(negative, OF_X(-x), exact, integers)),
        LONG_CASE(every_integer_abs, unary(abs, OF_X(std::abs(x)), exact, integers)),

        CASE(equal, comparison(equal, std::equal_to(), {f32, boolean, i64})),
        CASE(not_equal, comparison(not_equal, std::not_equal_to(), {f32, u16})),
        CASE(less, comparison(less, std::less(), {f32, i8, u64})),
        CASE(less_equal, comparison(less_equal, std::less_equal(), {f32, u8})),
        CASE(greater, comparison(greater, std::greater(), {f32})),
        CASE(greater_equal, comparison(greater_equal, std::greater_equal(), {f32})),
        CASE(every_float_less, comparison(less, std::less(), {f16, f64})),
        LONG_CASE(every_integer_less, comparison(less, std::less(), integers)),

        CASE(cast_from_f32, casts({f32}, every_type)),
        CASE(cast_to_f32, casts({f16, bf16, f64, boolean, i8, u8, i64, u64}, {f32})),
        CASE(cast_integers, casts({i8, u64}, {boolean, u8, i32})),
        LONG_CASE(cast_floats_to_anything, casts({f16, bf16, f64}, every_type)),
        LONG_CASE(cast_signed_to_anything, casts({i8, i16, i32, i64}, every_type)),
        LONG_CASE(cast_unsigned_to_anything, casts({boolean, u8, u16, u32, u64}, every_type)),

        CASE(broadcast_scalar, broadcasts({{{37}, {}}, {{}, {}}, {{3, 50}, {1, 1, 1}}}, {f32, u8})),
        CASE(broadcast_rows, sweep(columns, OF_X(broadcasts({{{5, x}, {x}}, {{5, x}, {5, 1}}, {{3, 4, x}, {3, 1, x}}}, {f32, u8, i16})))),
        CASE(broadcast_both, broadcasts({{{7, 1}, {45}}, {{300, 1, 9}, {21, 1}}}, {f32, i64})),
        CASE(broadcast_high_rank, broadcasts({{{2, 1, 3, 1, 2, 1, 3, 5}, {3, 1, 2, 1, 2, 1, 5}}, {{2, 1, 3, 4}, {5, 1, 4}}}, {f32})),
        CASE(broadcast_empty, broadcasts({{{0, 3}, {3}}, {{4, 0}, {1}}}, {f32})),
        CASE(where, selection({{9, 35}, {9, 35}, {9, 35}}, every_size)),
        CASE(where_broadcast, selection({{4, 1, 300}, {3, 1}, {}}, {f32, u8})),

        CASE(matmul_rows, product_sweep(rows, {16, 21}, {8, 5})),
        CASE(matmul_columns, product_sweep({7}, columns, {8, 5})),
        CASE(matmul_terms, product_sweep({7}, {20, 21}, terms)),
        CASE(matmul_transposed, product_sweep({1, 33}, {5, 16, 65}, {4, 17, 400}, true)),
        CASE(matmul_one_or_two_rows, product_sweep({1, 2}, {64, 203}, {7, 300})),
        CASE(matmul_crowded_rows, product_sweep({13}, {1100}, {512})),
        CASE(matmul_blocks, product_sweep({200}, {530}, {20})),
        CASE(matmul_batches, products({{{3, 5, 7}, {3, 7, 4}}, {{2, 1, 5, 8}, {3, 8, 4}}, {{2, 3, 5, 7}, {7, 6}}, {{5, 7}, {2, 7, 3}}})),
        CASE(matmul_empty, products({{{0, 4}, {4, 3}}, {{2, 4}, {4, 0}}, {{2, 3, 0}, {2, 0, 5}}})),
        VARIANTS(matmul_variants, products({{{2, 131, 200}, {2, 200, 132}}})),
        VARIANTS(matmul_ragged_variants, product_sweep({129}, {67}, {133}, true)),
        LONG_VARIANTS(matmul_few_rows, sweep({0, 1}, OF_X(product_sweep({1, 3}, {8, 37}, {3, 1100}, x != 0)))),
        LONG_VARIANTS(matmul_splits, products({{{9, 200}, {200, 8}}})),
        VARIANTS(matmul_extremes, extreme_products()),
        CASE(matmul_vectors, known({counting({3}), counting({3, 2})}, [](In t) { return matmul(matmul(t[0], t[1]), slice(t[0], {{0, 1}})); }, {{}, {36}})),
        CASE(matmul_epilogues, sweep({20, 67}, OF_X(epilogues({2, 9, 11}, {11, x})))),
        CASE(gemm_transposed, gemms({6, 5}, {7, 6}, {7}, {.alpha = 2, .transpose_a = true, .transpose_b = true})),
        CASE(gemm_column_bias, gemms({5, 6}, {6, 7}, {5, 1}, {})),
        CASE(f16_matmul, stored_as({f16}, product_sweep({1, 33}, {16, 21}, {40}))),
        LONG_VARIANTS(f16_matmul_variants, stored_as({f16}, product_sweep({70}, {72}, {136}, true))),
        CASE(f16_epilogues, stored_as({f16}, epilogues({2, 9, 16}, {16, 24}))),
        CASE(other_float_matmul, stored_as({bf16, f64}, products({{{2, 1, 5, 8}, {3, 8, 4}}}))),
        LONG_CASE(bf16_matmul_sizes, stored_as({bf16}, product_sweep({1, 17, 49, 241}, {16, 33, 130}, {7, 64}))),
        LONG_CASE(bf16_matmul_terms, stored_as({bf16}, sweep({0, 1}, OF_X(product_sweep({35}, {40}, {0, 31, 34, 1100}, x == 1))))),
        LONG_CASE(bf16_epilogues, stored_as({bf16}, sweep({24, 1030}, OF_X(epilogues({2, 19, x}, {x, 53}, 1, 8))))),
        CASE(f64_transposed_matmul, stored_as({f64}, product_sweep({3}, {5}, {7}, true))),
        CASE(wrapping_matmul, known({{{1, 2}, {100, 100}, i8}, {{2, 1}, {2, 1}, i8}}, [](In t) { return matmul(t[0], t[1]); }, {{1, 1}, {44}, i8})),

        CASE(quantize, quantizing({3, 301}, {}, {i8, u16})),
        CASE(quantize_per_channel, quantizing({2, 5, 37}, {5, 1}, {u8})),
        CASE(integer_matmul_columns, sweep(columns, OF_X(integer_products({7, 8}, {8, x}, u8, i8)))),
        CASE(integer_matmul_terms, sweep({1, 2, 3, 7, 768, 769, 1540}, OF_X(integer_products({13, x}, {x, 20}, u8, i8)))),
        LONG_CASE(integer_matmul_zero_points, integer_products({2, 100, 9}, {2, 9, 530}, i8, u8, {100, 1})),
        LONG_CASE(integer_matmul_signed, integer_products({130, 272}, {272, 144}, i8, i8)),
        LONG_CASE(integer_matmul_rows, sweep({1, 2, 3, 17, 33, 241}, OF_X(integer_products({x, 69}, {69, 147}, x % 2 == 0 ? u8 : i8, i8)))),
        LONG_CASE(integer_matmul_long, sweep({0, 1}, OF_X(integer_products({9, 2120}, {2120, 35}, x == 0 ? u8 : i8, i8)))),
        LONG_CASE(integer_conv_signed, sweep({1, 3}, OF_X(integer_convolution({2, 14, 5, 7}, {36, 7, x, x}, i8, i8, {{1, 1}, {x / 2, x / 2, 0, 0}, {1, 1}, 2})))),
        CASE(integer_conv, sweep({3, 12, 16, 90}, OF_X(integer_convolution({2, x, 6, 7}, {20, x, 3, 3}, u8, i8, {{2, 1}, {1, 1, 1, 2}, {1, 1}})))),
        LONG_CASE(integer_conv_groups, sweep({1, 3}, OF_X(integer_convolution({2, 6, 5, 7}, {4, 3, x, x}, i8, u8, {{1, 1}, {0, x / 2, 0, 0}, {1, 2}, 2})))),
        LONG_CASE(integer_depthwise, integer_convolution({2, 8, 5, 7}, {8, 1, 3, 3}, u8, u8, {{1, 1}, {1, 1, 1, 1}, {1, 1}, 8})),

        CASE(conv_pointwise, sweep({3, 8, 20}, OF_X(convolution({2, x, 5, 7}, {24, x, 1, 1})))),
        CASE(conv_outputs, sweep({1, 7, 8, 9, 16, 33, 65}, OF_X(convolution({1, 4, 5, 6}, {x, 4, 3, 3}, {.pads = {1}})))),
        CASE(conv_inputs, sweep({1, 2, 3, 5, 16, 43, 90}, OF_X(convolution({1, x, 4, 5}, {12, x, 3, 3}, {.pads = {1}})))),
        CASE(conv_widths, sweep({1, 2, 3, 4, 5, 6, 7, 9, 50}, OF_X(convolution({2, 4, 3, x}, {8, 4, 3, 3}, {.pads = {1}})))),
        CASE(conv_stem, convolution({2, 3, 30, 29}, {16, 3, 7, 7}, {.strides = {2}, .pads = {3}})),
        CASE(conv_strided_pointwise, convolution({2, 8, 7, 8}, {16, 8, 1, 1}, {.strides = {2}})),
        CASE(conv_padded_pointwise, convolution({1, 8, 3, 3}, {8, 8, 1, 1}, {.pads = {2, 0, 0, 1}})),
        CASE(conv_uneven, convolution({1, 5, 11, 13}, {9, 5, 2, 4}, {.strides = {3, 2}, .pads = {0, 5, 2, 1}, .dilations = {2, 3}})),
        CASE(conv_1d, convolution({2, 8, 41}, {12, 8, 5}, {.strides = {2}, .pads = {3, 1}})),
        CASE(conv_groups, sweep({2, 8, 9}, OF_X(convolution({2, 12, 6, 5}, {3 * x, 4, 3, 3}, {.pads = {1}, .groups = 3})))),
        CASE(conv_pointwise_groups, convolution({2, 6, 4, 5}, {18, 3, 1, 1}, {.groups = 2})),
        CASE(conv_no_channels, convolution({1, 0, 4, 4}, {9, 0, 3, 3})),
        CASE(conv_many_lines, convolution({1, 1, 70000, 1}, {2, 1, 3, 1})),
        CASE(conv_same_lower, same_padding(AutoPad::same_lower, {1, 2, 6, 7}, {3, 2, 3, 2}, {.strides = {2, 1}, .pads = {1, 1, 0, 0}})),
        VARIANTS(conv_variants, TestCases{convolution({2, 32, 9, 8}, {72, 16, 3, 3}, {.pads = {1}, .groups = 2})[1]}),
        VARIANTS(conv_ragged_variants, convolution({1, 3, 25, 23}, {35, 3, 7, 7}, {.strides = {2}, .pads = {3}})),
        LONG_VARIANTS(conv_winograd, TestCases{convolution({2, 32, 5, 8}, {20, 32, 3, 3}, {.pads = {1, 0, 1, 2}})[1]}),
        CASE(conv_tiles, sweep({7, 13, 34}, OF_X(TestCases{convolution({2, 1100 / x, 8, x}, {67, 1100 / x, 3, 3}, {.pads = {1, x % 3, 1, 1}})[1]}))),
        CASE(conv_tile_epilogues, epilogues({2, 50, 10, 13}, {52, 50, 3, 3})),
        CASE(conv_patches, sweep({0, 4}, OF_X(convolution({2, 3, 12, 16}, {24, 3, 4, 8}, {.strides = {4}, .pads = {1, x, 0, 3}})))),
        LONG_VARIANTS(conv_small_winograd, TestCases{convolution({1, 32, 3, 3}, {4, 32, 3, 3}, {.pads = {1}})[1]}),
        LONG_VARIANTS(conv_uneven_magnitudes, uneven_convolutions()),
        CASE(conv_transpose_nan, sweep({1, 2, 3}, OF_X(spreading(3, x, 1)))),
        CASE(conv_transpose_dilated_nan, sweep({2, 3, 4}, OF_X(spreading(4, x, 2)))),
        LONG_VARIANTS(conv_infinities, infinite_convolution()),
        LONG_VARIANTS(f16_conv_variants, stored_as({f16}, sweep({3, 40}, OF_X(TestCases{convolution({2, x, 13, 12}, {72, x, 3, 3}, {.pads = {1}})[1]})))),
        LONG_VARIANTS(bf16_matmul_variants, stored_as({bf16}, products({{{2, 270, 520}, {2, 520, 264}}}))),
        LONG_VARIANTS(integer_large_sums, large_integer_sums()),
        LONG_VARIANTS(integer_conv_variants, sweep({5, 48}, OF_X(TestCases{integer_convolution({2, x, 9, 11}, {40, x, 3, 3}, u8, i8, {{1, 1}, {1, 1, 1, 2}, {1, 1}})[0]}))),
        VARIANTS(depthwise_variants, TestCases{convolution({2, 12, 7, 19}, {12, 1, 3, 3}, {.strides = {2}, .pads = {1}, .groups = 12})[1]}),
        LONG_VARIANTS(dilated_depthwise_variants, sweep({14, 17}, OF_X(TestCases{convolution({2, 12, 7, x}, {12, 1, 5, 5}, {.pads = {4}, .dilations = {2}, .groups = 12})[1]}))),
        LONG_CASE(f16_attention, stored_as({f16}, sweep({8, 10, 15, 20, 64, 80, 128, 160, 256}, OF_X(attending({2, 2, 70 + x, x}, {2, 1, 133, x}))))),
        CASE(conv_epilogues, epilogues({2, 8, 6, 7}, {20, 8, 3, 3})),
        CASE(grouped_epilogues, epilogues({1, 6, 5, 5}, {9, 2, 3, 3}, 3)),
        CASE(conv_3d, convolution({2, 4, 5, 4, 6}, {8, 2, 3, 2, 3}, {.strides = {2}, .pads = {1}, .groups = 2})),
        CASE(f16_conv, stored_as({f16}, sweep({3, 16}, OF_X(convolution({2, x, 6, 7}, {16, x, 3, 3}, {.pads = {1}}))))),
        CASE(f16_depthwise, stored_as({f16}, TestCases{convolution({2, 12, 6, 7}, {12, 1, 3, 3}, {.pads = {1}, .groups = 12})[1]})),
        LONG_CASE(bf16_conv, stored_as({bf16}, sweep({3, 32, 130}, OF_X(convolution({2, x, 6, 7}, {37, x, 3, 3}, {.pads = {1}}))))),
        LONG_CASE(bf16_conv_epilogues, stored_as({bf16}, sweep({1, 20}, OF_X(epilogues({2, 20, 6, 7}, {20, 20 / x, 3, 3}, x, 8))))),
        LONG_CASE(bf16_depthwise_bands, stored_as({bf16}, sweep({1, 2}, OF_X(TestCases{convolution({1, 170, 11, 150}, {170, 1, 3, 3}, {.strides = {x}, .pads = {2}, .groups = 170})[1]})))),
        LONG_CASE(other_float_conv, stored_as({bf16, f64}, convolution({2, 6, 6, 7}, {16, 3, 3, 2}, {.strides = {2}, .pads = {1}, .groups = 2}))),
        CASE(depthwise_channels, sweep({2, 3, 4, 7, 8, 9, 16, 24, 63, 64, 65, 130, 250}, OF_X(convolution({2, x, 5, 6}, {x, 1, 3, 3}, {.pads = {1}, .groups = x})))),
        CASE(depthwise_widths, sweep({1, 2, 3, 4, 5, 6, 7, 8, 9, 13, 14, 15, 30}, OF_X(convolution({1, 20, 4, x}, {20, 1, 3, 3}, {.pads = {1}, .groups = 20})))),
        CASE(depthwise_strided, sweep({3, 5}, OF_X(convolution({1, 40, 29, 30}, {40, 1, x, x}, {.strides = {2}, .pads = {x / 2}, .groups = 40})))),
        CASE(depthwise_wide, sweep({5, 7}, OF_X(convolution({1, 36, 9, 5 * x}, {36, 1, 8 - x, x}, {.pads = {0, x + 1, 4, 1}, .dilations = {2, 1}, .groups = 36})))),
        CASE(depthwise_widest, sweep({8, 31, 56, 57}, OF_X(convolution({1, 19, 3, 90}, {19, 1, 2, x}, {.pads = {1, x, 0, 2}, .groups = 19})))),
        CASE(depthwise_outside, convolution({1, 8, 2, 2}, {8, 1, 2, 2}, {.pads = {4}, .dilations = {3}, .groups = 8})),
        CASE(depthwise_epilogues, sweep({16, 19}, OF_X(epilogues({2, x, 6, 7}, {x, 1, 3, 3}, x)))),

        CASE(pool_channels, sweep({1, 3, 4, 8, 17, 32, 70}, OF_X(pooling({2, x, 7, 8}, {.kernel = {3, 3}, .strides = {2}, .pads = {1}})))),
        CASE(pool_ceil_mode, sweep({4, 5, 6, 7}, OF_X(pooling({1, 4, x, 5}, {.kernel = {3, 2}, .strides = {2, 3}, .pads = {1}, .ceil_mode = true, .count_include_pad = true})))),
        CASE(pool_dilated, pooling({1, 5, 9, 9}, {.kernel = {2, 3}, .pads = {1, 2, 0, 1}, .dilations = {3, 2}})),
        CASE(pool_long_rows, sweep({23, 40, 149}, OF_X(pooling({2, 3, 4, x}, {.kernel = {2, 3}, .pads = {1, 1, 0, 1}, .dilations = {1, 2}, .count_include_pad = x == 40}, {f32, u8})))),
        CASE(pool_1d, pooling({2, 4, 19}, {.kernel = {4}, .strides = {3}})),
        CASE(pool_integers, sweep({5, 68}, OF_X(pooling({1, x, 5, 5}, {.kernel = {2, 2}, .pads = {1}}, {i8, u8, i64})))),
        LONG_CASE(pool_wide_packets, pooling({1, 16, 256, 256}, {.kernel = {2, 2}, .pads = {1}}, {i8})),
        CASE(pool_3d, pooling({2, 3, 5, 6, 7}, {.kernel = {3, 2, 3}, .strides = {2}, .pads = {1}, .ceil_mode = true})),
        LONG_CASE(every_float_pool, stored_as({f16, bf16, f64}, pooling({2, 4, 7, 8}, {.kernel = {3, 3}, .strides = {2}, .pads = {1}}))),
        CASE(batch_norm, batch_norms({2, 19, 5, 3})),

        CASE(reduce_rows, sweep({1, 3, 8, 31, 32, 33, 64, 65, 256, 257, 8192, 8193}, OF_X(reductions({3, x}, {1})))),
        CASE(reduce_columns, sweep({2, 4, 9, 32, 63, 64, 65, 130}, OF_X(reductions({2, 7, x}, {1})))),
        CASE(reduce_long_columns, sweep({64, 65, 512, 513, 70000}, OF_X(reductions({x, 3 + x % 2}, {0})))),
        CASE(reduce_everything, reductions({700, 1001}, {0, 1})),
        CASE(reduce_apart, reductions({3, 4, 5, 6, 7}, {0, 2, 3})),
        CASE(reduce_nothing, reductions({3, 0, 2}, {1}, {f32, i32})),
        CASE(reduce_integers, reductions({5, 300}, {1}, {i8, u64})),
        LONG_CASE(reduce_every_integer, sweep({0, 1}, OF_X(reductions({70, 133}, {x}, integers)))),
        VARIANTS(softmax_variants, TestCases{softmaxes({3, 300}, 1)[0]}),
        CASE(softmax_lengths, sweep({1, 3, 8, 17, 32, 33, 256, 257, 1000, 100003}, OF_X(softmaxes({3, x}, 1)))),
        CASE(softmax_axes, sweep({0, 1, 2}, OF_X(softmaxes({3, 9, 4, 5}, static_cast<int>(x))))),
        LONG_CASE(every_float_softmax, stored_as({f16, bf16, f64}, masked_softmax(random({2, 3, 4, 37})))),
        LONG_CASE(f64_reductions, stored_as({f64}, reductions({5, 300}, {1}))),
        CASE(norm_lengths, sweep({1, 3, 8, 31, 32, 33, 256, 257, 768, 20003}, OF_X(norms({3, x})))),
        VARIANTS(norm_variants, TestCases{norms({3, 300})[1]}),
        CASE(group_norm, sweep({3, 20}, OF_X(channels_last_group_norm({2, 70, 60}, x)))),
        LONG_VARIANTS(group_norm_variants, sweep({6, 32}, OF_X(channels_last_group_norm({2, 37, x}, 2)))),
        LONG_CASE(large_group_norm, sweep({1, 10}, OF_X(channels_last_group_norm({1, 30011, 10}, x)))),
        CASE(group_norm_in_parts, channels_last_group_norm({2, 1100, 40}, 2)),
        LONG_CASE(f16_group_norm, stored_as({f16}, sweep({50, 2500}, OF_X(channels_last_group_norm({1, x, 32}, 4))))),
        CASE(windowed_attention, windowed_attention(2, 3, 16)),
        LONG_CASE(f16_windowed_attention, stored_as({f16}, sweep({10, 32}, OF_X(windowed_attention(3, 2, x))))),
        CASE(hooked_product, sweep({12, 7}, OF_X(hooked_product(37, x, 20, f32)))),
        LONG_VARIANTS(hooked_product_variants, hooked_product(70, 40, 136, f32)),
        LONG_CASE(large_hooked_product, for_types({f32, f16}, [](DType t) { return hooked_product(30001, 12, 36, t); })),
        CASE(integer_stem, sweep({3, 7}, integer_stem)),
        CASE(enlarged_channels_last, enlarged_channels_last()),
        CASE(hooked_rows, hooked_rows({3, 5, 40}, f32)),
        LONG_CASE(more_hooked_rows, sweep({10, 96, 1001, 4100, 17000}, OF_X(hooked_rows({2, x < 100 ? 600 : 3, x}, x == 96 ? f16 : f32)))),
        LONG_CASE(hooked_transposition, for_types({f32, f16}, hooked_transposition)),
        CASE(branches, branches(5, 8, f32)),
        LONG_CASE(large_branches, sweep({52, 53}, OF_X(branches(130, x, x == 52 ? f16 : f32)))),
        CASE(shuffled_channels, shuffled_channels(f16)),
        LONG_CASE(narrow_groups, sweep({2, 3, 4, 8, 16}, OF_X(narrow_groups(x, x == 3 ? 1 : 3, x % 8 == 0 ? f32 : f16)))),
        LONG_CASE(strided_narrow_groups, sweep({2, 4, 16, 32}, OF_X(convolution({2, 64, 6, 35}, {64, x, 3, 3}, {.strides = {2}, .pads = {1}, .groups = 64 / x})))),
        LONG_CASE(narrow_group_epilogues, epilogues({1, 32, 5, 19}, {32, 4, 3, 3}, 8)),
        VARIANTS(inverted_bottleneck, inverted_bottleneck(2)),
        LONG_VARIANTS(unstrided_bottleneck, inverted_bottleneck(1)),
        CASE(squeeze_and_excitation, excitation({3, 24, 5, 7}, 6, f32)),
        LONG_CASE(wide_excitation, for_types({f32, f16}, OF_X(excitation({2, 1100, 3, 2}, 12, x)))),
        LONG_CASE(excitation_of_large_images, excitation({2, 40, 45, 41}, 1, f32)),
        CASE(quantized_residual, quantized_residual(40, 4)),
        LONG_CASE(more_quantized_residuals, sweep({7, 64}, OF_X(quantized_residual(x, 33.0F / x)))),
        LONG_CASE(f16_ragged_conv, stored_as({f16}, sweep({4, 26, 60}, OF_X(TestCases{convolution({2, x, 9, 8}, {26, x, 3, 3}, {.pads = {1}})[1]})))),
        CASE(fused_chains, chains(0, 6)),
        LONG_CASE(more_fused_chains, chains(6, 60)),
        LONG_CASE(every_float_norm, stored_as({f16, bf16, f64}, norms({5, 72}))),
        CASE(norm_equal_rows, sweep({5, 768, 5000}, equal_rows)),
        CASE(log_softmax_near_certainty, sweep({3, 300}, near_certainty)),
        CASE(attention_hidden_keys, sweep({0, 1}, OF_X(hidden_keys(x == 1)))),
        LONG_VARIANTS(f16_attention_hidden_keys, stored_as({f16}, sweep({0, 1}, OF_X(hidden_keys(x == 1))))),
        CASE(attention_replaced_scores, sweep({0, 1}, OF_X(replaced_scores(x == 0 ? -inf : -200)))),
        CASE(attention_tokens, sweep({1, 7, 9, 33, 49, 64, 65, 130}, OF_X(attending({2, 2, x, 8}, {2, 2, x, 12})))),
        CASE(attention_depths, sweep({3, 64, 70, 128, 132}, OF_X(attending({1, 2, 5, x}, {1, 2, 67, x})))),
        LONG_CASE(attention_of_wide_values, sweep({3136, 1027}, OF_X(attending({1, 2, 5, 8}, {1, 2, 9, x})))),
        CASE(attention_masks, sweep({1, 2}, OF_X(attending({2, 4, 9, 8}, {2, x, 401, 8}, Shape{x, 1, 17 - 8 * x, 401}, {.scale = 0.25F})))),
        CASE(attention_causal, sweep({0, 70}, OF_X(attending({1, 2, 100, 8}, {1, 1, 100 + x, 8}, {}, {.causal = true, .past = x})))),
        CASE(cached_attention, sweep({1, 3, 70}, OF_X(cached_attention({2, 4, x, 16}, {2, 2, 300, 16}, {201, x})))),
        CASE(cached_attention_options, sweep({1, 67}, OF_X(cached_attention({2, 2, x, 8}, {2, 1, 330, 8}, {330, 75}, {.causal = true, .window = 100, .soft_cap = 2}, true, true)))),
        LONG_CASE(cached_attention_of_no_keys, sweep({1, 2}, OF_X(cached_attention({2, 1, x, 8}, {2, 1, 70, 8}, {0, 65}, {})))),
        LONG_CASE(cached_attention_heads, sweep({1, 3, 7, 18}, OF_X(cached_attention({1, x, 1, 12 + 4 * x}, {1, 1, 2100, 12 + 4 * x}, {2099})))),
        LONG_CASE(every_float_cached_attention, stored_as({f16, bf16, f64}, sweep({1, 70}, OF_X(cached_attention({2, 4, x, 64}, {2, 2, 400, 64}, {399, 130}, {.causal = true, .window = 150, .soft_cap = 4}, true))))),
        LONG_VARIANTS(decoding_variants, cached_attention({1, 4, 1, 32}, {1, 2, 200, 32}, {130})),
        CASE(update_rows, sweep({1, 5}, OF_X(row_updates({2, 3, 9, 3 + x}, x, {0, 4}, {f32, f16})))),
        LONG_CASE(update_other_rows, row_updates({2, 1, 4, 3}, 2, {2}, {u8, i64})),
        CASE(rotary, sweep({3, 8}, OF_X(rotations({2, 3, 5, 16}, x, x == 3)))),
        LONG_CASE(every_float_rotary, stored_as({f16, bf16, f64}, sweep({3, 4}, OF_X(rotations({1, 2, 3, 8}, x, false))))),
        CASE(block_matmul, sweep({1, 9}, OF_X(block_products(x, 37, 96, {})))),
        CASE(block_matmul_int8, sweep({1, 9}, OF_X(block_products(x, 70, 200, {4, 64, Codebook::integers, true}, u8)))),
        LONG_CASE(block_matmul_bits, sweep({2, 4, 8}, [](int64_t b) { return sweep({2, 7}, [=](int64_t m) { return block_products(m, 33, 300, {static_cast<int>(b), b == 4 ? 512 : 16}, f32); }); })),
        LONG_CASE(block_matmul_int8_bits, sweep({2, 4, 8}, [](int64_t b) { return sweep({1, 134}, [=](int64_t m) { return block_products(m, 66, 77, {static_cast<int>(b), b == 2 ? 16 : 32, Codebook::integers, true}); }); })),
        LONG_CASE(block_matmul_codebook, sweep({1, 6}, OF_X(block_products(x, 20, 128, {4, 64, Codebook::fp4})))),
        LONG_CASE(f16_block_matmul, stored_as({f16}, sweep({1, 40}, OF_X(block_products(x, 64, 256, {4, 32, Codebook::integers, x == 1}))))),
        LONG_VARIANTS(f16_block_matmul_variants, stored_as({f16}, block_products(2, 44, 4200, {4, 64}, u8))),
        LONG_CASE(bf16_block_matmul, stored_as({bf16}, block_products(3, 19, 2077, {}))),
        LONG_CASE(block_matmul_int8_prompt, sweep({2, 4, 8}, OF_X(block_products(x * 17 + 3, 45, 700, {static_cast<int>(x), 16 * x, Codebook::integers, true})))),
        LONG_CASE(block_matmul_int8_prompt_zeros, sweep({4, 8}, OF_X(block_products(41, 33, 300, {static_cast<int>(x), 8 * x, Codebook::integers, true}, u8)))),
        LONG_CASE(block_matmul_long_blocks, sweep({4, 8}, OF_X(block_products(1, 9, 9000, {static_cast<int>(x), 8192, Codebook::integers, true})))),
        LONG_VARIANTS(block_matmul_variants, block_products(2, 52, 2080, {4, 32, Codebook::integers, true})),
        VARIANTS(attention_variants, attending({1, 2, 37, 16}, {1, 2, 70, 16}, Shape{70})),
        LONG_CASE(bf16_attention, stored_as({bf16}, sweep({10, 15, 64}, OF_X(attending({2, 2, 70 + x, x}, {2, 1, 123 + x, x}))))),
        LONG_CASE(every_float_attention, stored_as({f16, bf16, f64}, attending({2, 4, 40, 16}, {2, 2, 70, 32}, Shape{40, 70}, {.scale = 0.25F, .causal = true, .past = 30}))),
        CASE(cumsum, sweep({1, 5, 1024, 1025, 3000}, OF_X(running_sums({2, x, 3}, 1)))),
        LONG_CASE(cumsum_types, running_sums({300000}, 0, {f64, i8, i64})),
        LONG_CASE(cumprod, known({counting({2, 3}, 1, f16)}, [](In t) { return cumprod(t[0], 1); }, {{2, 3}, {1, 2, 6, 4, 20, 120}, f16})),
        CASE(integer_mean, known({{{2, 3}, {100, 100, 101, -7, 0, 0}, i8}}, [](In t) { return mean(t[0], {1}); }, {{2}, {100, -2}, i8})),
        CASE(argmax, known({{{3, 3}, {1, 5, 5, 0, nan, 9, -inf, -inf, -inf}}}, [](In t) { return argmax(t[0], 1); }, {{3}, {1, 1, 0}, i64})),
        CASE(extreme_indices, sweep({1, 31, 70, 1500}, OF_X(extremes({3, x}, 1)))),
        VARIANTS(extreme_indices_across, sweep({2, 300}, OF_X(extremes({2, 65, x}, 1)))),
        LONG_CASE(extreme_index_types, sweep({5, 20000}, OF_X(extremes({x}, 0, every_type)))),
        CASE(argmin, known({{{2, 2}, {4, 1, 3, 1}}}, [](In t) { return argmin(t[0], 0, true); }, {{1, 2}, {1, 0}, i64})),

        CASE(transpose_matrices, sweep({2, 3, 4, 5, 8, 31, 32, 33, 400}, OF_X(transposition({2, x, 67}, {0, 2, 1})))),
        VARIANTS(transpose_types, transposition({35, 41}, {1, 0}, every_size)),
        CASE(transpose_rows, sweep({1, 2, 3, 4, 16}, OF_X(transposition({3, 5, 7, x}, {0, 2, 1, 3}, every_size)))),
        CASE(transpose_rank_8, transposition({2, 3, 2, 9, 2, 3, 2, 10}, {6, 1, 7, 0, 5, 2, 4, 3})),
        CASE(concat, sweep({1, 4, 5, 16}, OF_X(concatenation({{3, x, 2}, {3, 0, 2}, {3, 8, 2}}, 1, every_size)))),
        CASE(concat_first_axis, concatenation({{1, 9}, {4, 9}}, 0)),
        CASE(pad, padding({2, 3, 4}, {0, 2, 1, 1, 0, 3}, {f32, u8})),
        CASE(pad_wider_than_input, padding({1, 3}, {2, 7, 1, 8})),
        CASE(pad_crops, padding({4, 5}, {-1, 2, 1, -3})),
        CASE(pad_empty, padding({0, 2}, {1, 0, 1, 1})),
        CASE(slice, slicing({6, 7, 8}, {{0, 1, -1}, {-1, 2, 100, 3}}, {1, 0, 2}, {1, 1, 3}, {4, 7, 2})),
        CASE(slice_backwards, slicing({5, 8}, {{.axis = 0, .step = -1}, {1, 6, INT64_MIN, -2}}, {4, 6}, {-1, -2}, {5, 4})),
        CASE(slice_nothing, slicing({5}, {{0, 3, 2}}, {3}, {1}, {0})),
        CASE(reshape, known({counting({2, 6})}, [](In t) { return reshape(t[0], {3, -1, 2}); }, counting({3, 2, 2}))),

        CASE(take_rows, sweep({1, 3, 4, 8, 21}, OF_X(taking({3, 9, x}, {2, 5}, 1)))),
        LONG_CASE(take_types, taking({7, 6}, {300}, 0, every_size)),
        CASE(take_one, taking({4, 3}, {}, 1)),
        CASE(put_replaces_in_order, putting({4, 5, 3}, {3, 40, 3}, 1, Accumulate::replace)),
        CASE(put_adds_in_order, putting({5, 2}, {300, 2}, 0, Accumulate::add)),
        CASE(put_nothing, putting({3, 2}, {3, 0}, 1, Accumulate::add)),
        LONG_CASE(put_types, putting({5, 2}, {9, 2}, 0, Accumulate::max, {f16, f64, i8, u64})),
        CASE(sort_lengths, sweep({1, 2, 15, 16, 17, 256, 257, 5000}, OF_X(sorting({2, x}, 1, x)))),
        CASE(top_k, sweep({0, 1, 7}, OF_X(sorting({300, 3}, 0, x)))),
        LONG_CASE(sort_types, sorting({2, 70}, 1, 70, every_type)),
        CASE(nonzero, TestCases{{{{{2, 3}, {0, nan, 2, -0.0L, 0, 7}}}, [](In t) { return nonzero(t[0]); }, {{2, 3}, {0, 0, 1, 1, 2, 2}, i64}}}),
        CASE(non_max_suppression, sweep({0, 3, 1000}, OF_X(suppression(300, x)))),
        CASE(roi_align, sweep({0, 2}, OF_X(region_pooling(x, RoiMode::average)))),
        LONG_CASE(roi_align_max, for_types({f32, f64}, [](DType t) { return sweep({0, 3}, [=](int64_t s) { return region_pooling(s, RoiMode::max, t); }); })),
        CASE(resize_linear, sweep({0, 1, 2}, OF_X(linear_resizing({3, 8, 20}, static_cast<int>(x), 13)))),
        LONG_CASE(every_float_resize, stored_as({f16, bf16, f64}, linear_resizing({2, 9, 4}, 1, 5))),

        CASE(lstm, sweep({1, 8}, OF_X(recurrence("LSTM", 6, x, 19)))),
        CASE(gru, recurrence("GRU", 5, 3, 19)),
        CASE(gru_linear_first, recurrence("GRU linear", 5, 3, 19)),
        CASE(rnn, recurrence("RNN", 4, 2, 19)),
        LONG_VARIANTS(wide_lstm, sweep({1, 128, 250, 270}, OF_X(recurrence("LSTM", 3, 2, x)))),
        LONG_VARIANTS(wide_gru, sweep({100, 270}, OF_X(recurrence("GRU", 3, 2, x)))),
        LONG_CASE(long_lstm, recurrence("LSTM", 5000, 1, 4)),
        CASE(fft, sweep({1, 2, 3, 8, 20, 31, 77, 360}, OF_X(transforms(x)))),
        CASE(fft_of_large_primes, sweep({37, 202}, OF_X(transforms(x)))),
        LONG_CASE(fft_types, sweep({12, 41}, OF_X(transforms(x, {f16, bf16, f64})))),
        CASE(stft, sweep({20, 100}, OF_X(framed_transform(x, 15)))),
        CASE(random_numbers, draws()),

        // Inputs that have broken other libraries.
        CASE(ragged_matmul, products({{{4, 4}, {4, 5}}})),
        CASE(ragged_conv, convolution({1, 1, 4, 4}, {1, 1, 2, 2})),
        CASE(ragged_global_average, known({counting({1, 2, 3, 3})}, [](In t) { return global_average_pool(t[0]); }, {{1, 2, 1, 1}, {4, 13}}, few_ulps)),
        CASE(ragged_global_max, known({counting({1, 3, 3, 2})}, [](In t) { return global_max_pool(t[0], Layout::channels_last); }, {{1, 1, 1, 2}, {16, 17}})),
        CASE(ragged_tile, known({counting({1, 5})}, [](In t) { return broadcast_to(t[0], {2, 5}); }, {{2, 5}, {0, 1, 2, 3, 4, 0, 1, 2, 3, 4}})),
        CASE(gemm_half_of_c, gemms({4, 6}, {6, 5}, {4, 5}, {.alpha = 3, .beta = 0.5F})),
        CASE(gemm_ignores_nan_c, gemms({4, 6}, {6, 5}, {4, 5}, {.alpha = 3, .beta = 0})),
        CASE(matmul_of_no_terms, products({{{16, 0}, {0, 16}}})),
        CASE(gemm_of_no_terms, gemms({16, 0}, {0, 16}, {16}, {})),
        CASE(kernel_wider_than_image, convolution({1, 512, 104}, {512, 1, 87}, {.pads = {86}, .dilations = {2}, .groups = 512})),
        CASE(channel_multiplier, convolution({1, 4, 4, 4}, {8, 1, 2, 2}, {.groups = 4})),
        CASE(same_with_dilation, same_padding(AutoPad::same_upper, {1, 2, 22, 22}, {3, 2, 3, 3}, {.pads = {2}, .dilations = {2, 2}})),
        CASE(pooling_divisor, known({counting({1, 1, 4, 4}, 1)}, [](In t) { return average_pool(t[0], {.kernel = {3, 3}, .strides = {2, 2}, .pads = {1, 1, 1, 1}, .ceil_mode = true, .count_include_pad = true}); }, {{1, 1, 3, 3}, {1.5556, 3.3333, 2, 6.3333, 11, 6, 4.5, 7.5, 4}}, {.absolute = 1e-4})),
        CASE(resize_ties, sweep({0, 1}, OF_X(known({counting({20})}, [=](In t) { return resize(t[0], {6}, {.mode = Interpolation::nearest, .rounding = Rounding::half_up, .scales = std::vector<double>(x, 0.3F)}); }, {{6}, {1, 5, 8, 11, 15, 18}})))),
        CASE(saturated_tanh, known({counting({41}, 50)}, [](In t) { return tanh(t[0]); }, {{41}, std::vector<Real>(41, 1)})),
        CASE(saturated_f16_tanh, known({{{2}, {12, 0x1.064p-10}, f16}}, [](In t) { return tanh(t[0]); }, {{2}, {1, 0x1.064p-10}, f16})),
        CASE(saturated_sigmoid, known({{{1}, {-110.563}}}, [](In t) { return sigmoid(t[0]); }, {{1}, {0}})),
        CASE(saturated_gelu, known({{{2}, {-13.24, 20.6}}}, [](In t) { return gelu_tanh(t[0]); }, {{2}, {0, 20.6}})),
        CASE(layer_norm_cancellation, known({counting({4}, 40000)}, [](In t) { return layer_norm(t[0]); }, {{4}, {-1.34164, -0.44721, 0.44721, 1.34164}}, {.absolute = 1e-5})),
        CASE(mean_of_f16_ones, known({generate({256, 256}, f16, [](const Index&) { return 1; })}, [](In t) { return mean(t[0]); }, {{}, {1}, f16})),
        CASE(nan_in_reduce_max, known({{{4}, {nan, nan, nan, 42}}}, [](In t) { return max(t[0]); }, {{}, {nan}})),
        CASE(nan_in_fused_relu, known({{{1, 1}, {nan}}, {{1, 2}, {1, -1}}}, [](In t) { return relu(matmul(t[0], t[1])); }, {{1, 2}, {nan, nan}})),
        CASE(masked_softmax, masked_softmax(causal_scores())),
        CASE(slice_to_int64_max, slicing({100}, {{0, 0, INT64_MAX}}, {0}, {1}, {100})),
        CASE(saturating_cast, known({{{2}, {300, -300}}}, [](In t) { return cast(t[0], i8); }, {{2}, {127, -128}, i8})),
        CASE(exact_int8_product, known({{{2, 2}, {-2, -3, 124, 97}, i8}, {{2, 2}, {4, -110, 64, -87}, i8}}, [](In t) { return matmul_integer(t[0], t[1]); }, {{2, 2}, {-200, 481, 6704, -22079}, i32})),
        CASE(quantizing_huge_values, known({{{4}, {inf, -inf, 1e20, -1e20}}, {{}, {1}}, {{}, {128}, u8}}, [](In t) { return quantize(t[0], t[1], t[2]); }, {{4}, {255, 0, 255, 0}, u8})),
        CASE(saturating_requantisation, known({{{1, 1}, {100}, i8}, {{1, 1}, {3}, i8}, {{}, {1}}, {{}, {0}, i8}}, [](In t) { return quantize(cast(matmul_integer(t[0], t[1]), f32), t[2], t[3]); }, {{1, 1}, {127}, i8})),
        CASE(expanded_column, known({counting({8, 1}, 1)}, [](In t) { return broadcast_to(t[0], {8, 16}) + 0.5; }, generate({8, 16}, f32, OF_X(1.5L + x[0])))),

        CASE(image_colors, sweep({1, 5, 6, 300}, OF_X(recoloring({2, 2, x, 3}, u8)))),
        LONG_CASE(image_other_colors, for_types({u8, f32}, [](DType t) { return sweep({1, 3, 4}, [=](int64_t c) { return recoloring({2, 2, 37, c}, t); }); })),
        CASE(image_yuv, sweep({2, 530}, OF_X(yuv_decoding(4, x)))),
        CASE(image_resize, sweep({1, 7, 67}, OF_X(image_resizing({2, 9, 23, 3}, {x / 2 + 1, x}, u8)))),
        LONG_CASE(image_other_resizes, for_types({u8, f32}, [](DType t) { return sweep({1, 3, 4}, [=](int64_t c) { return image_resizing({1, 9, 101, c}, {7, 71}, t); }); })),
        CASE(image_preprocess, sweep({5, 71}, OF_X(preprocessing({2, 20, 30, 3}, {x, 13})))),
        CASE(image_warp, sweep({1, 80}, OF_X(warping({2, 9, x, 3}, u8)))),
        LONG_CASE(image_other_warps, for_types({u8, f32}, [](DType t) { return sweep({1, 3, 4}, [=](int64_t c) { return warping({1, 9, 80, c}, t); }); })),
        CASE(image_filters, sweep({1, 2, 47}, OF_X(linear_filtering({2, 3, x, 3}, {5, 3}, u8)))),
        LONG_CASE(image_f32_filters, sweep({1, 4}, OF_X(linear_filtering({1, 6, 67, x}, {3, 7}, f32)))),
        CASE(image_ranks, sweep({3, 5}, OF_X(ranking({2, 4, 131, 1}, x, u8)))),
        LONG_CASE(image_f32_ranks, sweep({3, 5}, OF_X(ranking({1, 6, 23, 3}, x, f32)))),
        LONG_VARIANTS(image_filter_variants, linear_filtering({2, 35, 101, 3}, {7, 5}, u8)),
        LONG_VARIANTS(image_rank_variants, ranking({2, 35, 67, 4}, 5, u8)),
        LONG_CASE(image_wide_filters, linear_filtering({1, 5, 41, 4}, {3, 33}, u8)),
        CASE(image_edges, sweep({3, 250}, edge_linking)),
        CASE(image_levels, leveling({2, 3, 23, 3}, u8)),
        LONG_CASE(image_f32_levels, leveling({2, 3, 23, 3}, f32)),
        CASE(image_counts, sweep({1, 270}, OF_X(counting_pixels({2, 3, x, 3}, u8)))),
        LONG_VARIANTS(image_count_variants, for_types({u8, f32}, OF_X(counting_pixels({2, 5, 70, 1}, x)))),
    };
}
// clang-format on

}  // namespace tandem::test
