// Pack and Unpack. A row is a string of bits, lowest first, which is cut into fields of one width
// for its words, and of another for its groups of codes.
#include <bit>

#include "onnx/call.hpp"

namespace tandem::onnx {
namespace {

/// A group is a number whose digits are its codes, with the lowest first.
struct Grouping {
    explicit Grouping(const Call& call) {
        const bool by_bits = call.attribute("bits") != nullptr;
        require(by_bits == (call.attribute("radix") == nullptr) &&
                    by_bits == (call.attribute("group_size") == nullptr),
                "give either bits, or radix and group_size");
        const int64_t bits = call.integer("bits", 1);
        require(bits >= 1 && bits <= 8, "bits cannot be {}", bits);
        radix = call.integer("radix", int64_t{1} << bits);
        const int64_t codes = call.integer("group_size", 1);
        require(radix >= 2 && radix <= 256 && codes > 0, "groups of {} cannot have the radix {}",
                codes, radix);
        int64_t limit = 1;
        for (; std::ssize(place_values) < codes; limit *= radix) {
            require(limit <= INT64_MAX / radix, "{} digits of radix {} take over 63 bits", codes,
                    radix);
            place_values.push_back(limit);
        }
        width = std::bit_width(static_cast<std::uint64_t>(limit - 1));
    }

    int64_t size() const { return std::ssize(place_values); }
    int64_t groups_for(int64_t codes) const { return ceil_div(codes, size()); }
    int64_t words_for(int64_t codes, int64_t word_bits) const {
        return ceil_div(Shape{groups_for(codes), width}.count(), word_bits);
    }

    /// An unsigned type that holds a group, and a word.
    DType working(DType word) const {
        return width > 32 ? DType::u64 : width > 8 ? DType::u32 : word;
    }

    int64_t radix;
    int64_t width;  ///< In bits.
    Integers place_values;
};

int64_t bits_of(DType word) {
    require(word == DType::u8 || word == DType::u32, "words must be u8 or u32, not {}", word);
    return 8 * static_cast<int64_t>(size_of(word));
}

/// Cuts each row of fields of `from` bits into `count` fields of `to` bits.
Tensor recut(const Tensor& rows, int64_t from, int64_t to, int64_t count) {
    const Device& host = rows.device();
    const int64_t reach =
        to % from == 0 || from % to == 0 ? ceil_div(to, from) : ceil_div(to, from) + 1;
    const Tensor padded = pad_axis(rows, 1, 0, reach);
    const Tensor starts = iota(host, count, to);
    Tensor fields = scalar_tensor(host, rows.dtype(), 0);
    for (int64_t i = 0; i < reach; ++i) {
        const Tensor sources = starts / from + i;
        const Tensor shifts = sources * from - starts;
        const Tensor lowered =
            right_shift(pick(padded, sources, 1), as(maximum(-shifts, 0), rows.dtype()));
        fields = fields | left_shift(lowered, as(maximum(shifts, 0), rows.dtype()));
    }
    return fields & ((std::uint64_t{1} << to) - 1);
}

/// Applies a function to a matrix whose rows run along the node's axis.
Tensor along_rows(const Call& call, const std::function<Tensor(const Tensor&)>& function) {
    const int axis = call.axis(-1);
    const Tensor x = move_axis(call[0], axis, -1);
    const Shape others = axes_between(x.shape(), 0, x.shape().rank() - 1);
    const Tensor rows = function(reshape(x, {others.count(), x.shape()[-1]}));
    return move_axis(reshape(rows, joined({others, {rows.shape()[1]}})), -1, axis);
}

Results import_pack(const Call& call) {
    require(call[0].dtype() == DType::u8, "codes must be u8, not {}", call[0].dtype());
    const Grouping grouping(call);
    const DType word = dtype_from(call.integer("output_type", number_of(DType::u8)));
    const DType working = grouping.working(word);
    return along_rows(call, [&](const Tensor& codes) {
        const int64_t count = codes.shape()[1];
        const int64_t words = grouping.words_for(count, bits_of(word));
        const Shape grouped{codes.shape()[0], grouping.groups_for(count), grouping.size()};
        const Tensor digits =
            reshape(pad_axis(codes, 1, 0, grouped[1] * grouped[2] - count), grouped);
        const Tensor groups = sum(
            as(digits, working) * as(tensor_of(call.host(), grouping.place_values), working), {2});
        return as(recut(groups, grouping.width, bits_of(word), words), word);
    });
}

Results import_unpack(const Call& call) {
    const Grouping grouping(call);
    const int64_t word_bits = bits_of(call[0].dtype());
    const DType working = grouping.working(call[0].dtype());
    const int64_t count = required(call.known_integer(1), "count");
    require(count >= 0 && count < int64_t{1} << 56, "the count cannot be {}", count);
    return along_rows(call, [&](const Tensor& words) {
        require(words.shape()[1] == grouping.words_for(count, word_bits),
                "{} codes take {} words, not {}", count, grouping.words_for(count, word_bits),
                words.shape()[1]);
        Tensor codes =
            recut(as(words, working), word_bits, grouping.width, grouping.groups_for(count));
        if (grouping.size() > 1) {
            const Tensor positions = as(tensor_of(call.host(), grouping.place_values), working);
            codes = flattened_from(fmod(with_axis(codes, 2) / positions, grouping.radix), 1);
        }
        return as(part(codes, 1, 0, count), DType::u8);
    });
}

}  // namespace

Importers packing_importers() { return {{"Pack", import_pack}, {"Unpack", import_unpack}}; }

}  // namespace tandem::onnx
