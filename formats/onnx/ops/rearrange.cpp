#include <algorithm>

#include "onnx/call.hpp"

namespace tandem::onnx {
namespace {

/// A slice whose starts depend on the data, as in a loop over rows. Only its extents are read, so
/// one stage serves every start.
Tensor moving_slice(const Call& call) {
    const Tensor starts = flattened(as(call[1], DType::i64));
    const Tensor ends = flattened(as(call[2], DType::i64));
    const auto count = static_cast<int>(std::min<int64_t>(starts.shape()[0], Shape::max_rank + 1));
    const Axes axes = call.known_integers(3).value_or(axis_range(0, count));
    Integers steps = call.known_integers(4).value_or(Integers(count, 1));
    require(
        ends.shape() == starts.shape() && std::ssize(axes) == count && std::ssize(steps) == count,
        "starts, ends, axes and steps must have one length");
    const Shape& shape = call[0].shape();
    axis_set(axes, shape.rank());
    Integers lengths;
    Integers backwards;
    for (int i = 0; i < count; ++i) {
        require(steps[i] != 0, "a step cannot be 0");
        lengths.push_back(shape[checked_axis(axes[i], shape.rank())]);
        steps[i] = std::clamp(steps[i], -lengths[i] - 1, lengths[i] + 1);
        backwards.push_back(steps[i] < 0 ? 1 : 0);
    }
    const Tensor length = tensor_of(call.host(), lengths);
    const Tensor step = tensor_of(call.host(), steps);
    const Tensor back = tensor_of(call.host(), backwards);
    const auto bound = [&](const Tensor& given, const Tensor& lowest) {
        return minimum(maximum(where(less(given, 0), given + length, given), lowest),
                       length - back);
    };
    const Tensor first = bound(starts, back * 0);
    const Integers extents =
        integers_of(maximum((bound(ends, -back) - first + (step - sign(step))) / step, 0));

    Tensor y = call[0];
    for (int i = 0; i < count; ++i) {
        y = pick(y, element(first, 0, i) + iota(call.host(), extents[i]) * steps[i],
                 checked_axis(axes[i], shape.rank()));
    }
    return y;
}

Results import_slice(const Call& call) {
    if (call.opset() >= 10 && is_traced(call[1]) && !is_float(call[1].dtype())) {
        return moving_slice(call);
    }
    const auto starts = required(call.moved_list("starts", 1, 10), "starts");
    const auto ends = required(call.moved_list("ends", 2, 10), "ends");
    const int count = Shape(starts).rank();
    const auto axes = call.moved_list("axes", 3, 10).value_or(axis_range(0, count));
    const auto steps = call.known_integers(4).value_or(std::vector<int64_t>(count, 1));
    require(ends.size() == starts.size() && axes.size() == starts.size() &&
                steps.size() == starts.size(),
            "starts, ends, axes and steps must have one length");
    std::vector<Range> ranges;
    for (int i = 0; i < count; ++i) {
        ranges.push_back({axes[i], starts[i], ends[i], steps[i]});
    }
    return slice(call[0], ranges);
}

Results import_split(const Call& call) {
    const int axis = call.axis(0);
    const int64_t extent = call[0].shape()[axis];
    const auto count = static_cast<int64_t>(call.output_count());
    const auto sizes = call.moved_list("split", 1, 13);
    require(count > 0 && (!sizes || std::ssize(*sizes) == count) &&
                call.integer("num_outputs", count) == count,
            "there must be one output for each part");
    std::vector<Tensor> parts;
    int64_t start = 0;
    for (int64_t i = 0; i < count; ++i) {
        const int64_t size =
            sizes ? (*sizes)[i] : std::min(ceil_div(extent, count), extent - start);
        require(size >= 0 && size <= extent - start && (i + 1 < count || start + size == extent),
                "the parts do not add up to {}", extent);
        parts.push_back(slice(call[0], {{axis, start, start + size}}));
        start += size;
    }
    return parts;
}

Results import_pad(const Call& call) {
    const int rank = call[0].shape().rank();
    const auto given = required(call.moved_list("pads", 1, 11), "pads");
    const Axes axes = call.known_integers(3).value_or(axis_range(0, rank));
    axis_set(axes, rank);
    require(given.size() == 2 * axes.size(), "{} axes need {} pads, not {}", axes.size(),
            2 * axes.size(), given.size());
    std::vector<int64_t> pads(size_t{2} * rank);
    for (size_t i = 0; i < axes.size(); ++i) {
        const int axis = checked_axis(axes[i], rank);
        pads[axis] = given[i];
        pads[rank + axis] = given[axes.size() + i];
    }
    const auto mode = call.choice<PadMode>("mode", {{"constant", PadMode::constant},
                                                    {"edge", PadMode::edge},
                                                    {"reflect", PadMode::reflect},
                                                    {"wrap", PadMode::wrap}});
    const std::optional<Tensor> value = call.optional(2);
    return value && value->shape().count() > 0 ? pad_with(call[0], pads, mode, *value)
                                               : pad(call[0], pads, mode, call.real("value", 0));
}

Results import_concat(const Call& call) {
    // Exporters join an empty cache, or an empty list, to a tensor of any rank.
    std::vector<Tensor> parts = call.all();
    const auto is_nothing = [](const Tensor& x) { return x.shape() == Shape{0}; };
    if (!std::ranges::all_of(parts, is_nothing)) {
        std::erase_if(parts, is_nothing);
    }
    return concat(parts, call.integer("axis"));
}

Results import_center_crop_pad(const Call& call) {
    Tensor x = call[0];
    const Integers sizes = required(call.known_integers(1), "shape");
    const Axes axes =
        call.attribute("axes") != nullptr ? call.integers("axes") : axis_range(0, x.shape().rank());
    require(sizes.size() == axes.size() && Shape(sizes).count() >= 0,
            "{} axes cannot have the extents {}", axes.size(), sizes);
    for (size_t i = 0; i < axes.size(); ++i) {
        const int axis = checked_axis(axes[i], x.shape().rank());
        const int64_t change = sizes[i] - x.shape()[axis];
        x = pad_axis(x, axis, change / 2, change - change / 2);
    }
    return x;
}

int64_t block_of(const Call& call) {
    const int64_t block = call.integer("blocksize");
    require(call[0].shape().rank() == 4 && block > 0 && block <= 1 << 15,
            "cannot move blocks of {} in {}", block, call[0].shape());
    return block;
}

Results import_depth_to_space(const Call& call) {
    const int64_t block = block_of(call);
    const Shape& s = call[0].shape();
    const int64_t channels = s[1] / (block * block);
    const Tensor y = call.choice<bool>("mode", {{"DCR", true}, {"CRD", false}})
                         ? transpose(reshape(call[0], {s[0], block, block, channels, s[2], s[3]}),
                                     {0, 3, 4, 1, 5, 2})
                         : transpose(reshape(call[0], {s[0], channels, block, block, s[2], s[3]}),
                                     {0, 1, 4, 2, 5, 3});
    return reshape(y, {s[0], channels, s[2] * block, s[3] * block});
}

Results import_space_to_depth(const Call& call) {
    const int64_t block = block_of(call);
    const Shape& s = call[0].shape();
    const Tensor blocks = reshape(call[0], {s[0], s[1], s[2] / block, block, s[3] / block, block});
    const Axes order =
        call.choice<Axes>("mode", {{"DCR", {0, 3, 5, 1, 2, 4}}, {"CRD", {0, 1, 3, 5, 2, 4}}});
    return reshape(transpose(blocks, order),
                   {s[0], s[1] * block * block, s[2] / block, s[3] / block});
}

Results import_transpose(const Call& call) {
    const Integers axes = call.integers("perm");
    const Value x = call.value(0);
    return Value{.tensor = transpose(call[0], axes),
                 .blocks = x.blocks,
                 .blocks_axis = std::ranges::is_sorted(axes) && !axes.empty() ? x.blocks_axis
                                                                              : 1 - x.blocks_axis};
}

Results import_trilu(const Call& call) {
    const Tensor diagonals = diagonal_numbers(call.host(), call[0].shape());
    const Tensor k =
        reshape(call.optional(1).value_or(scalar_tensor(call.host(), DType::i64, 0)), {});
    return where(call.flag("upper", true) ? greater_equal(diagonals, k) : less_equal(diagonals, k),
                 call[0], 0);
}

}  // namespace

Importers rearranging_importers() {
    using C = const Call&;
    return {
        {"CenterCropPad", import_center_crop_pad},
        {"Concat", import_concat},
        {"DepthToSpace", import_depth_to_space},
        {"Pad", import_pad},
        {"Slice", import_slice},
        {"SpaceToDepth", import_space_to_depth},
        {"Split", import_split},
        {"Tile",
         [](C c) -> Results { return tile(c[0], required(c.known_integers(1), "repeats")); }},
        {"Transpose", import_transpose},
        {"Trilu", import_trilu},
    };
}

}  // namespace tandem::onnx
