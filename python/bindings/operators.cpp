// The operators that reduce, rearrange and choose elements.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>

#include "operator.hpp"

namespace tandem::python {
namespace {

using std::int64_t;

/// As in NumPy: None is every axis, and an empty list is none.
template <Tensor (*reduce)(const Tensor&, const Axes&, bool)>
Tensor along(In x, const std::optional<std::variant<int64_t, Integers>>& axis, bool keep) {
    if (!axis) {
        return reduce(x, {}, keep);
    }
    const Axes axes = axis->index() == 0 ? Axes{std::get<0>(*axis)} : std::get<1>(*axis);
    return axes.empty() ? x : reduce(x, axes, keep);
}

void bind_reductions(nb::module_& module) {
    const auto reduction = [&](const char* name, auto function, const char* doc) {
        define(module, name, function, "x"_a, "axis"_a = nb::none(), "keepdims"_a = false, doc);
    };
    reduction("sum", along<sum>, "The sum along some axes, or all.");
    reduction("prod", along<prod>, "The product along some axes, or all.");
    reduction("mean", along<mean>,
              "The mean along some axes, or all. Integers round towards zero.");
    reduction("min", along<min>, "The least value along some axes, or all. Any NaN is the result.");
    reduction("max", along<max>,
              "The greatest value along some axes, or all. Any NaN is the result.");
    define(module, "argmin", argmin, "x"_a, "axis"_a, "keepdims"_a = false,
           "The index of the first least value.");
    define(module, "argmax", argmax, "x"_a, "axis"_a, "keepdims"_a = false,
           "The index of the first greatest value.");
    define(module, "cumsum", cumsum, "x"_a, "axis"_a, "Running sums.");
    define(module, "cumprod", cumprod, "x"_a, "axis"_a, "Running products.");
    define(module, "softmax", softmax, "x"_a, "axis"_a = -1, "exp(x) / sum(exp(x))");
    define(module, "log_softmax", log_softmax, "x"_a, "axis"_a = -1, "log(softmax(x))");
}

void bind_rearranging(nb::module_& module) {
    static constexpr const char* pad_modes[] = {"constant", "edge", "reflect", "wrap"};
    const auto padded = [](In x, List pads, Word mode, Scalar value) {
        return pad(x, pads, choose<PadMode>(mode, "mode", pad_modes), value);
    };
    using Bound = std::optional<int64_t>;
    const auto sliced = [](In x, const std::vector<std::tuple<Bound, Bound, int64_t>>& bounds) {
        std::vector<Range> ranges;
        for (const auto& [start, stop, step] : bounds) {
            ranges.push_back({std::ssize(ranges), start, stop, step});
        }
        return slice(x, ranges);
    };
    const auto full = [](List shape, const Number& value, const DTypeLike& dtype,
                         const DeviceLike& device) {
        const Device target = to_device(device).device;
        const TensorType type{to_dtype(dtype), shape};
        const Scalar scalar = Argument<Scalar>::convert(value, target);
        return unlocked([&] { return Tensor::full(target, type, scalar); });
    };
    module.def("full", full, "shape"_a, "value"_a, "dtype"_a = "f32", "device"_a = "cpu",
               "A tensor with one value everywhere.");
    define(module, "reshape", reshape, "x"_a, "shape"_a,
           "The same memory with another shape. One extent may be -1.");
    define(module, "transpose", transpose, "x"_a, "axes"_a = nb::tuple(),
           "Permutes the axes, or reverses them.");
    define(module, "broadcast_to", broadcast_to, "x"_a, "shape"_a, "Repeats axes of extent 1.");
    define(module, "tile", tile, "x"_a, "counts"_a,
           "Copies of x side by side, with a count for each axis.");
    define(module, "concat", concat, "tensors"_a, "axis"_a = 0, "Joins tensors along an axis.");
    define(
        module, "pad", padded, "x"_a, "pads"_a, "mode"_a = "constant", "value"_a = 0,
        "`pads` has every axis's start and then every end. The mode may also be 'edge', 'reflect' "
        "or 'wrap'.");
    define(module, "_slice", sliced, "x"_a, "ranges"_a);
}

void bind_indexing(nb::module_& module) {
    static constexpr const char* ways[] = {"replace", "add", "multiply", "min", "max"};
    const auto put = [](In x, In indices, In values, int64_t axis, Word how) {
        return put_along_axis(x, indices, values, axis, choose<Accumulate>(how, "how", ways));
    };
    const auto top = [](In x, int64_t k, int64_t axis, bool largest) {
        const TopK best = top_k(x, k, axis, largest);
        return std::pair(best.values, best.indices);
    };
    const auto suppress = [](In boxes, In scores, float overlap, std::optional<float> least,
                             std::optional<int64_t> most) {
        return non_max_suppression(boxes, scores, {overlap, least, most.value_or(INT64_MAX)});
    };
    define(module, "take", take, "x"_a, "indices"_a, "axis"_a,
           "The slices of an axis that the indices name.");
    define(module, "take_along_axis", take_along_axis, "x"_a, "indices"_a, "axis"_a,
           "The elements of an axis that the indices name.");
    define(module, "put_along_axis", put, "x"_a, "indices"_a, "values"_a, "axis"_a,
           "how"_a = "replace",
           "A copy of x with values put in. `how` may also be 'add', 'multiply', 'min' or 'max'.");
    define(module, "argsort", argsort, "x"_a, "axis"_a = -1, "descending"_a = false,
           "The indices of a stable sort.");
    define(module, "top_k", top, "x"_a, "k"_a, "axis"_a = -1, "largest"_a = true,
           "The first k values in order, and their indices.");
    define(module, "nonzero", nonzero, "x"_a,
           "The positions of the elements that are not zero, as [rank, count].");
    define(module, "non_max_suppression", suppress, "boxes"_a, "scores"_a, nb::kw_only(),
           "iou_threshold"_a = 0.5, "score_threshold"_a = nb::none(),
           "max_per_class"_a = nb::none(),
           "The rows (batch, class, box) that are kept, of boxes [batch, boxes, 4] with scores "
           "[batch, classes, boxes].");
}

void bind_fourier(nb::module_& module) {
    const auto transform = [&](const char* name, auto function, const char* doc) {
        define(module, name, function, "x"_a, "n"_a = nb::none(), "axis"_a = -1, doc);
    };
    transform("fft", fft,
              "The Fourier transform. A complex tensor has a last axis of 2, which `axis` does not "
              "count.");
    transform("ifft", ifft, "The inverse of `fft`.");
    transform("rfft", rfft, "The first n // 2 + 1 frequencies of a real tensor.");
    transform("irfft", irfft, "The inverse of `rfft`.");
    define(module, "stft", stft, "signal"_a, "window"_a, "hop"_a,
           "The `rfft` of each frame times the window, as [..., frames, frequencies, 2].");
}

}  // namespace

void bind_operators(nb::module_& module) {
    bind_elementwise(module);
    bind_reductions(module);
    bind_rearranging(module);
    bind_indexing(module);
    bind_fourier(module);
    bind_layers(module);
}

}  // namespace tandem::python
