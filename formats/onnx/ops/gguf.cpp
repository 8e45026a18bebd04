// DequantizePacked: GGUF's block formats. Each is written as arithmetic on a matrix of bytes that
// has a row for each block, so every backend runs it and constant weights fold.
#include <cmath>

#include "onnx/call.hpp"
#include "onnx/ops/gguf_codebooks.hpp"

namespace tandem::onnx {
namespace {

Tensor real_of(const Tensor& x) { return as(x, DType::f32); }

/// `a * b`, where each column of `a` goes with a run of the columns of `b`.
Tensor by_runs(const Tensor& a, const Tensor& b,
               Tensor (*combine)(const Operand&, const Operand&) = multiply) {
    const Shape runs{b.shape()[0], a.shape()[1], b.shape()[1] / a.shape()[1]};
    return reshape(combine(with_axis(a, 2), reshape(b, runs)), b.shape());
}

/// Cuts each column into `count` fields of `bits`. Each run of `run` columns gives all its lowest
/// fields, then all the next, and so on.
Tensor fields(const Tensor& x, int64_t bits, int64_t count, int64_t run = 1) {
    const Tensor shifts = as(along(iota(x.device(), count, bits), 2, 4), x.dtype());
    const Tensor runs = reshape(x, {x.shape()[0], x.shape()[1] / run, 1, run});
    return flattened_from(right_shift(runs, shifts) & ((1 << bits) - 1), 1);
}

Tensor looked_up(const Tensor& table, const Tensor& indices) {
    return flattened_from(pick(table, as(indices, DType::i64), 0), 1);
}

/// Offsets are in bytes from the start of a block.
class Blocks {
public:
    explicit Blocks(Tensor bytes) : bytes_(std::move(bytes)) {}

    Tensor bytes(int64_t offset, int64_t count) const {
        return part(bytes_, 1, offset, offset + count);
    }
    Tensor signed_bytes(int64_t offset, int64_t count) const {
        return real_of(dispatch(Bitcast{DType::i8}, {bytes(offset, count)}));
    }

    /// Little-endian words of `size` bytes, as u32.
    Tensor words(int64_t offset, int64_t count, int64_t size) const {
        const Tensor parts = reshape(bytes(offset, count * size), {bytes_.shape()[0], count, size});
        return sum(left_shift(as(parts, DType::u32), as(iota(host(), size, 8), DType::u32)), {2});
    }

    /// All the fields of some bytes, as `fields` orders them.
    Tensor codes(int64_t offset, int64_t count, int64_t bits, int64_t run = 1) const {
        return fields(bytes(offset, count), bits, 8 / bits, run);
    }

    Tensor half(int64_t offset) const { return half_of(words(offset, 1, 2)); }
    static Tensor half_of(const Tensor& bits) {
        return real_of(dispatch(Bitcast{DType::f16}, {as(bits, DType::u16)}));
    }

    Tensor table(const std::vector<float>& values) const {
        return Tensor::from(host(), {std::ssize(values)}, values);
    }
    const Device& host() const { return bytes_.device(); }

private:
    Tensor bytes_;
};

using B = const Blocks&;

/// The low bits of some codes, under their high bits.
Tensor spliced(const Tensor& low, const Tensor& high, int low_bits) {
    return as(low, DType::i32) | left_shift(as(high, DType::i32), low_bits);
}

Tensor five_bit_codes(B b, int64_t offset) {
    return real_of(spliced(b.codes(offset + 4, 16, 4, 16), b.codes(offset, 4, 1), 4));
}

Tensor less_minimums(const Tensor& scales, const Tensor& codes, const Tensor& minimums) {
    return by_runs(-minimums, by_runs(scales, real_of(codes)), add);
}

Tensor q2_k(B b) {
    return less_minimums(b.half(80) * real_of(b.bytes(0, 16) & 15), b.codes(16, 64, 2, 32),
                         b.half(82) * real_of(right_shift(b.bytes(0, 16), 4)));
}

Tensor q3_k(B b) {
    const Tensor scales = spliced(b.codes(96, 8, 4, 8), b.codes(104, 4, 2, 4), 4) - 32;
    const Tensor codes = spliced(b.codes(32, 64, 2, 32), b.codes(0, 32, 1, 32), 2) - 4;
    return by_runs(b.half(108) * real_of(scales), real_of(codes));
}

/// Q4_K and Q5_K have eight scales and eight minimums, of 6 bits. The last four of each lend their
/// high bits to the bytes of the first four.
Tensor with_six_bit_scales(B b, const Tensor& codes) {
    const auto factors = [&](int64_t offset, const Tensor& low) {
        const Tensor first = b.bytes(offset, 4);
        return real_of(concat({first & 63, low | left_shift(right_shift(first, 6), 4)}, 1));
    };
    return less_minimums(b.half(0) * factors(4, b.bytes(12, 4) & 15), codes,
                         b.half(2) * factors(8, right_shift(b.bytes(12, 4), 4)));
}

Tensor q6_k(B b) {
    const Tensor codes = spliced(b.codes(0, 128, 4, 64), b.codes(128, 64, 2, 32), 4) - 32;
    return by_runs(b.half(208) * b.signed_bytes(192, 16), real_of(codes));
}

/// Base-3 digits of a byte that is read as a fraction of 256.
Tensor tq1_0(B b) {
    const auto digits = [&](int64_t offset, int64_t count, int64_t positions) {
        const Tensor powers = as(part(b.table({1, 3, 9, 27, 81}), 0, 0, positions), DType::u8);
        const Tensor fractions = with_axis(b.bytes(offset, count), 1) * with_axis(powers, 1);
        return flattened_from(right_shift(as(fractions, DType::i32) * 3, 8), 1);
    };
    const Tensor codes = concat({digits(0, 32, 5), digits(32, 16, 5), digits(48, 4, 4)}, 1);
    return b.half(52) * real_of(codes - 1);
}

Tensor non_linear(B b, const Tensor& codes) {
    return looked_up(
        b.table({-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}), codes);
}

Tensor iq4_xs(B b) {
    const Tensor scales = spliced(b.codes(4, 4, 4), b.codes(2, 2, 2), 4) - 32;
    return by_runs(b.half(0) * real_of(scales), non_linear(b, b.codes(8, 128, 4, 16)));
}

/// E2M1 codes times a function of some bytes. The table is doubled, and so the scales are halved.
Tensor float4(B b, const Tensor& scales, float (*scale_of)(int), const Tensor& codes) {
    std::vector<float> halves;
    for (int byte = 0; byte < 256; ++byte) {
        halves.push_back(scale_of(byte));
    }
    const Tensor doubled = b.table({0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12});
    return by_runs(looked_up(b.table(halves), scales), looked_up(doubled, codes));
}

float half_of_e8m0(int byte) { return std::ldexp(1.0F, byte - 128); }

/// It has no sign, and its NaN is read as 0.
float half_of_e4m3(int byte) {
    const int exponent = byte >> 3 & 15;
    const int significand = byte % 8 + (exponent > 0 ? 8 : 0);
    return byte == 127 ? 0
                       : std::ldexp(static_cast<float>(significand), std::max(exponent, 1) - 11);
}

/// Rows of a codebook, negated where a bit of `signs` is set.
Tensor signed_rows(B b, GgufCodebook codebook, const Tensor& indices, const Tensor& signs) {
    return looked_up(rows_of(b.host(), codebook), indices) * (1 - 2 * real_of(fields(signs, 1, 8)));
}

/// Seven signs, and an eighth that makes an even number of them negative.
Tensor with_parity(const Tensor& signs) {
    Tensor parity = signs;
    for (const int shift : {4, 2, 1}) {
        parity = parity ^ right_shift(parity, shift);
    }
    return signs | left_shift(parity & 1, 7);
}

/// d (code + 1/2) unit
Tensor half_step_scales(B b, const Tensor& codes, float unit) {
    return b.half(0) * (real_of(codes) + 0.5) * unit;
}

/// Each word has the signs of four rows, and their scale in its top four bits.
Tensor with_sign_words(B b, GgufCodebook codebook, const Tensor& indices, const Tensor& words,
                       float unit) {
    return by_runs(half_step_scales(b, right_shift(words, 28), unit),
                   signed_rows(b, codebook, indices, with_parity(fields(words, 7, 4))));
}

Tensor iq2_xxs(B b) {
    const auto every_other = [&](int64_t first) {
        return slice(b.words(2, 16, 4), {{1, first, 16, 2}});
    };
    return with_sign_words(b, GgufCodebook::iq2_xxs, fields(every_other(0), 8, 4), every_other(1),
                           0.25F);
}

Tensor iq2_xs(B b) {
    const Tensor words = b.words(2, 32, 2);
    return by_runs(
        half_step_scales(b, b.codes(66, 8, 4), 0.25F),
        signed_rows(b, GgufCodebook::iq2_xs, words & 511, with_parity(right_shift(words, 9))));
}

Tensor iq2_s(B b) {
    const Tensor indices = spliced(b.bytes(2, 32), b.codes(66, 8, 2), 8);
    return by_runs(half_step_scales(b, b.codes(74, 8, 4), 0.25F),
                   signed_rows(b, GgufCodebook::iq2_s, indices, b.bytes(34, 32)));
}

Tensor iq3_s(B b) {
    const Tensor indices = spliced(b.bytes(2, 64), b.codes(66, 8, 1), 8);
    return by_runs(b.half(0) * (2 * real_of(b.codes(106, 4, 4)) + 1),
                   signed_rows(b, GgufCodebook::iq3_s, indices, b.bytes(74, 32)));
}

/// Rows of -1, 0 and 1, moved by an eighth: down where `lowered` is 1, and otherwise up.
Tensor ternary(B b, const Tensor& d, const Tensor& scales, const Tensor& indices,
               const Tensor& lowered) {
    const Tensor rows = looked_up(rows_of(b.host(), GgufCodebook::iq1), indices);
    return by_runs(d * (2 * real_of(scales) + 1),
                   by_runs(0.125 - real_of(lowered) * 0.25, rows, add));
}

Tensor iq1_s(B b) {
    const Tensor words = b.words(34, 8, 2);
    return ternary(b, b.half(0), right_shift(words, 12) & 7,
                   spliced(b.bytes(2, 32), fields(words, 3, 4), 8), right_shift(words, 15));
}

/// The top four bits of four words make the block's scale.
Tensor iq1_m(B b) {
    const Tensor words = b.words(48, 4, 2);
    const Tensor positions = as(iota(b.host(), 4, 4), DType::u32);
    const Tensor d = Blocks::half_of(sum(left_shift(right_shift(words, 12), positions), {1}, true));
    const Tensor high = b.codes(32, 16, 4);
    return ternary(b, d, fields(words, 3, 4), spliced(b.bytes(0, 32), high & 7, 8),
                   right_shift(high, 3));
}

struct Format {
    std::string_view name;
    int64_t elements;
    int64_t bytes;
    Tensor (*decode)(B);
};

// clang-format off
constexpr Format formats[] = {
    {"gguf:q1_0", 128, 18, [](B b) { return b.half(0) * (2 * real_of(b.codes(2, 16, 1)) - 1); }},
    {"gguf:q2_0", 64, 18, [](B b) { return b.half(0) * (real_of(b.codes(2, 16, 2)) - 1); }},
    {"gguf:q4_0", 32, 18, [](B b) { return b.half(0) * (real_of(b.codes(2, 16, 4, 16)) - 8); }},
    {"gguf:q4_1", 32, 20,
     [](B b) { return b.half(0) * real_of(b.codes(4, 16, 4, 16)) + b.half(2); }},
    {"gguf:q5_0", 32, 22, [](B b) { return b.half(0) * (five_bit_codes(b, 2) - 16); }},
    {"gguf:q5_1", 32, 24, [](B b) { return b.half(0) * five_bit_codes(b, 4) + b.half(2); }},
    {"gguf:q8_0", 32, 34, [](B b) { return b.half(0) * b.signed_bytes(2, 32); }},
    {"gguf:q8_1", 32, 36, [](B b) { return b.half(0) * b.signed_bytes(4, 32); }},
    {"gguf:q2_k", 256, 84, q2_k},
    {"gguf:q3_k", 256, 110, q3_k},
    {"gguf:q4_k", 256, 144, [](B b) { return with_six_bit_scales(b, b.codes(16, 128, 4, 32)); }},
    {"gguf:q5_k", 256, 176, [](B b) {
        return with_six_bit_scales(b, spliced(b.codes(48, 128, 4, 32), b.codes(16, 32, 1, 32), 4));
    }},
    {"gguf:q6_k", 256, 210, q6_k},
    {"gguf:q8_k", 256, 292, [](B b) {
        return dispatch(Bitcast{DType::f32}, {b.words(0, 1, 4)}) * b.signed_bytes(4, 256);
    }},
    {"gguf:iq1_s", 256, 50, iq1_s},
    {"gguf:iq1_m", 256, 56, iq1_m},
    {"gguf:iq2_xxs", 256, 66, iq2_xxs},
    {"gguf:iq2_xs", 256, 74, iq2_xs},
    {"gguf:iq2_s", 256, 82, iq2_s},
    {"gguf:iq3_xxs", 256, 98, [](B b) {
        return with_sign_words(b, GgufCodebook::iq3_xxs, b.bytes(2, 64), b.words(66, 8, 4), 0.5F);
    }},
    {"gguf:iq3_s", 256, 110, iq3_s},
    {"gguf:iq4_nl", 32, 18, [](B b) { return b.half(0) * non_linear(b, b.codes(2, 16, 4, 16)); }},
    {"gguf:iq4_xs", 256, 136, iq4_xs},
    {"gguf:tq1_0", 256, 54, tq1_0},
    {"gguf:tq2_0", 256, 66,
     [](B b) { return b.half(64) * (real_of(b.codes(0, 64, 2, 32)) - 1); }},
    {"gguf:mxfp4", 32, 17,
     [](B b) { return float4(b, b.bytes(0, 1), half_of_e8m0, b.codes(1, 16, 4, 16)); }},
    {"gguf:nvfp4", 64, 36,
     [](B b) { return float4(b, b.bytes(0, 4), half_of_e4m3, b.codes(4, 32, 4, 8)); }},
};
// clang-format on

Results import_dequantize_packed(const Call& call) {
    const std::string name = call.text("format", "");
    const Format* format = std::ranges::find(formats, name, &Format::name);
    if (format == std::end(formats)) {
        fail(ErrorCode::unsupported, "the format \"{}\" is not supported", printable(name));
    }
    const Shape shape = call.integers("shape");
    const DType dtype = dtype_from(call.integer("output_dtype", number_of(DType::f32)));
    require(is_float(dtype), "the output must be floats, not {}", dtype);
    require(shape.rank() > 0 && shape[-1] % format->elements == 0,
            "the rows of {} are not whole blocks of {}", shape, format->elements);
    const Shape blocks{shape.count() / format->elements, format->bytes};
    require(call[0].type() == TensorType{DType::u8, {blocks.count()}},
            "{} in {} takes {} bytes, but the input is {}", shape, name, blocks.count(),
            call[0].type());
    return as(reshape(format->decode(Blocks(reshape(call[0], blocks))), shape), dtype);
}

}  // namespace

Importers gguf_importers() { return {{"DequantizePacked", import_dequantize_packed}}; }

}  // namespace tandem::onnx
