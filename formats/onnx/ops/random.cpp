#include <bit>

#include "onnx/call.hpp"

namespace tandem::onnx {
namespace {

/// In f32. A node's own seed takes the place of the run's.
Tensor drawn(const Call& call, const Shape& shape, bool normal) {
    const Draws& draws = call.scope().draws();
    std::optional<Tensor> key = draws.seed.tensor;
    if (call.attribute("seed") != nullptr) {
        key = scalar_tensor(call.host(), DType::i64,
                            std::bit_cast<std::int32_t>(call.real("seed", 0)));
    } else if (!key) {
        fail(ErrorCode::unsupported,
             "its numbers differ on each run, so it cannot be traced; join models with `then`");
    }
    return dispatch(Random{shape, normal, call.scope().tracer().next_stream()},
                    {draws.passes.tensor ? *key + *draws.passes.tensor : *key});
}

DType dtype_or(const Call& call, DType missing) {
    return call.attribute("dtype") != nullptr ? dtype_from(call.integer("dtype")) : missing;
}

template <bool normal, bool like>
Results import_random(const Call& call) {
    const DType dtype = dtype_or(call, like ? call[0].dtype() : DType::f32);
    require(is_float(dtype), "it gives floats, not {}", dtype);
    const Tensor x = as(drawn(call, like ? call[0].shape() : Shape(call.integers("shape")), normal),
                        widened(dtype));
    if (normal) {
        return as(x * call.real("scale", 1) + call.real("mean", 0), dtype);
    }
    const float low = call.real("low", 0);
    return as(x * (static_cast<double>(call.real("high", 1)) - low) + low, dtype);
}

Results import_bernoulli(const Call& call) {
    const Tensor chances = widened(call[0]);
    return cast(less(as(drawn(call, chances.shape(), false), chances.dtype()), chances),
                dtype_or(call, call[0].dtype()));
}

/// A binary search of the running sums of the chances, for all the samples together.
Results import_multinomial(const Call& call) {
    const Shape& shape = call[0].shape();
    require(shape.rank() == 2 && shape[1] > 0, "the input must be [batch, classes], not {}", shape);
    const Tensor logits = as(call[0], DType::f32);
    const Tensor sums = cumsum(exp(logits - max(logits, {1}, true)), 1);
    const Shape samples{shape[0], call.integer("sample_size", 1)};
    const Tensor points = drawn(call, samples, false) * part(sums, 1, shape[1] - 1, shape[1]);

    Tensor below = Tensor::full(call.host(), {DType::i64, samples}, 0);
    for (auto step = static_cast<int64_t>(std::bit_floor<size_t>(shape[1])); step > 0; step /= 2) {
        const Tensor further = minimum(below + step, shape[1] - 1);
        below =
            where(less_equal(pick_each(sums, maximum(further - 1, 0), 1), points), further, below);
    }
    return as(below, dtype_or(call, DType::i32));
}

}  // namespace

Importers random_importers() {
    return {
        {"Bernoulli", import_bernoulli},
        {"Multinomial", import_multinomial},
        {"RandomNormal", import_random<true, false>},
        {"RandomNormalLike", import_random<true, true>},
        {"RandomUniform", import_random<false, false>},
        {"RandomUniformLike", import_random<false, true>},
    };
}

}  // namespace tandem::onnx
