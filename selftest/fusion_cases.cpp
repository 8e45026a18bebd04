// Steps that only a plan puts together.
#include <cmath>
#include <numeric>
#include <random>
#include <utility>

#include "test_case.hpp"

namespace tandem::test {
namespace {

/// Builds an operation a step at a time, with its result. Values stay small whole numbers, so that
/// every type holds them.
class Chain {
public:
    Chain(int64_t seed, DType dtype) : engine_(seed), dtype_(dtype) {
        const Shape shape{between(1, 3), extent(), extent()};
        value_ = operand(shape);
        operation_ = [](const Tensors& t) { return t[0]; };
    }

    void step() {
        constexpr void (Chain::* steps[])(){&Chain::transposed, &Chain::sliced,  &Chain::rolled,
                                            &Chain::padded,     &Chain::taken,   &Chain::reshaped,
                                            &Chain::added,      &Chain::chosen,  &Chain::masked,
                                            &Chain::lowered,    &Chain::repeated};
        axis_ = static_cast<int>(between(0, 2));
        (this->*steps[between(0, std::ssize(steps) - 1)])();
    }

    TestCase finish() const {
        return {
            .inputs = inputs_, .operation = operation_, .expected = value_, .calls_model = true};
    }

private:
    using Step = std::function<Tensor(const Tensor&, const Tensors&)>;

    int64_t between(int64_t lowest, int64_t highest) {
        return lowest + static_cast<int64_t>(engine_() % (highest - lowest + 1));
    }
    int64_t extent() { return between(0, 2) > 0 ? 4 * between(1, 2) : between(1, 7); }

    /// It is the operation's last input.
    Array operand(const Shape& shape) {
        return inputs_.emplace_back(
            generate(shape, dtype_, [&](const Index&) { return between(-9, 9); }));
    }

    void apply(const Array& result, const Step& function) {
        value_ = result;
        value_.dtype = dtype_;
        operation_ = [before = operation_, function](const Tensors& t) {
            return function(before(t), t);
        };
    }

    void transposed() {
        const Axes axes = std::array{Axes{1, 0, 2}, Axes{2, 0, 1}, Axes{0, 2, 1}}[axis_];
        apply(naive::transpose(value_, axes),
              [=](const Tensor& x, const Tensors&) { return transpose(x, axes); });
    }

    Array part(int64_t start, int64_t count, int64_t step = 1) const {
        Index starts(3, 0);
        Index steps(3, 1);
        Shape shape = value_.shape;
        std::tie(starts[axis_], steps[axis_], shape[axis_]) = std::tuple(start, step, count);
        return naive::strided(value_, starts, steps, shape);
    }

    void sliced() {
        const int64_t length = value_.shape[axis_];
        const int64_t step = std::array{1, 1, 2, -1}[between(0, 3)];
        const int64_t start = step < 0 ? length - 1 : length / 2;
        apply(part(start, step < 0 ? length : (length - start + step - 1) / step, step),
              [=, axis = axis_](const Tensor& x, const Tensors&) {
                  return slice(x, {{axis, start, {}, step}});
              });
    }

    void rolled() {
        const int64_t length = value_.shape[axis_];
        const int64_t cut = length / 2;
        apply(naive::concat({part(cut, length - cut), part(0, cut)}, axis_),
              [=, axis = axis_](const Tensor& x, const Tensors&) {
                  return concat({slice(x, {{axis, cut}}), slice(x, {{axis, 0, cut}})}, axis);
              });
    }

    void padded() {
        Index pads(6);
        pads[axis_] = between(0, 4);
        pads[3 + between(0, 2)] = between(1, 4);
        const auto mode = static_cast<PadMode>(between(0, 3));
        apply(naive::pad(value_, pads, mode, 7),
              [=](const Tensor& x, const Tensors&) { return pad(x, pads, mode, 7); });
    }

    void taken() {
        const int64_t length = value_.shape[axis_];
        const bool each = between(0, 1) == 1;
        Shape shape = value_.shape;
        shape[axis_] = extent();
        const Array indices = inputs_.emplace_back(
            generate(each ? shape : Shape{shape[axis_]}, DType::i64,
                     [&](const Index&) { return between(-length, length - 1); }));
        const auto element = [&](Index i) {
            const auto index =
                static_cast<int64_t>(each ? indices.at(i) : indices.values[i[axis_]]);
            i[axis_] = (index + length) % length;
            return value_.at(i);
        };
        apply(generate(shape, dtype_, element),
              [=, axis = axis_, at = inputs_.size() - 1](const Tensor& x, const Tensors& t) {
                  return each ? take_along_axis(x, t[at], axis) : take(x, t[at], axis);
              });
    }

    void reshaped() {
        const Shape shape{value_.shape[1], value_.shape[2], value_.shape[0]};
        apply({shape, value_.values},
              [=](const Tensor& x, const Tensors&) { return reshape(x, shape); });
    }

    Array broadcast_operand() {
        Shape shape = value_.shape;
        shape[axis_] = 1;
        shape[static_cast<int>(between(0, 2))] = 1;
        return operand(shape);
    }

    void added() {
        const Array sums = naive::zip(value_, broadcast_operand(), std::plus());
        apply(naive::map(sums, [](Real x) { return std::abs(x) - 5; }),
              [at = inputs_.size() - 1](const Tensor& x, const Tensors& t) {
                  return abs(x + t[at]) - 5;
              });
    }

    void chosen() {
        const Array other = broadcast_operand();
        apply(naive::zip(value_, other, [](Real x, Real y) { return x < y ? y - x : x; }),
              [at = inputs_.size() - 1](const Tensor& x, const Tensors& t) {
                  return where(~less(x, t[at]), x, t[at] - x);
              });
    }

    void masked() {
        apply(naive::map(value_, [](Real x) { return static_cast<int64_t>(x) * 3 & 13; }),
              [](const Tensor& x, const Tensors&) {
                  return cast(cast(cast(x, DType::i16) * 3, DType::i64) & 13, x.dtype());
              });
    }

    /// The reduction needs a result from the middle of the chain.
    void lowered() {
        const Array tops =
            naive::reduce(value_, {axis_}, [](const auto& all) { return std::ranges::max(all); });
        apply(naive::zip(naive::map(value_, [](Real x) { return x + 1; }), tops, std::minus()),
              [axis = axis_](const Tensor& x, const Tensors&) {
                  return (x + 1) - max(x, {axis}, true);
              });
    }

    void repeated() {
        const Array first = part(0, 1);
        const Shape shape = value_.shape;
        apply(naive::zip(value_, first, naive::greatest),
              [=, axis = axis_](const Tensor& x, const Tensors&) {
                  return maximum(x, broadcast_to(slice(x, {{axis, 0, 1}}), shape));
              });
    }

    std::mt19937_64 engine_;
    DType dtype_;
    int axis_ = 0;
    std::vector<Array> inputs_;
    Operation operation_;
    Array value_;
};

Real mean_of(const std::vector<Real>& values) {
    return std::accumulate(values.begin(), values.end(), Real{0}) /
           static_cast<Real>(values.size());
}

}  // namespace

TestCases chains(int64_t first_seed, int64_t count) {
    TestCases test_cases;
    for (int64_t seed = first_seed; seed < first_seed + count; ++seed) {
        Chain chain(seed, std::array{DType::f32, DType::f16, DType::i32}[seed % 3]);
        for (int step = 0; step < 6; ++step) {
            chain.step();
        }
        test_cases.push_back(chain.finish());
    }
    return test_cases;
}

TestCases channels_last_group_norm(const Shape& images, int64_t groups) {
    const int64_t channels = images[2];
    const std::vector<Array> in{
        naive::map(random(images), [](Real x) { return std::round(x * 128) / 128 + 3; }),
        random({channels}), random({channels})};
    Array rows = naive::transpose(in[0], {0, 2, 1});
    rows.shape = {images[0], groups, channels / groups * images[1]};
    rows = naive::zip(rows, naive::reduce(rows, {2}, mean_of), std::minus());
    rows = naive::zip(rows, naive::reduce(naive::zip(rows, rows, std::multiplies()), {2}, mean_of),
                      [](Real x, Real variance) { return x / std::sqrt(variance + 0.125L); });
    rows.shape = {images[0], channels, images[1]};
    const Array scaled = naive::zip(naive::transpose(rows, {0, 2, 1}), in[1], std::multiplies());
    const auto normalise = [=](const Tensors& t) {
        return transpose(abs(group_norm(transpose(t[0], {0, 2, 1}), groups, t[1], t[2], 0.125F)),
                         {0, 2, 1});
    };
    return {{.inputs = in,
             .operation = normalise,
             .expected =
                 naive::zip(scaled, in[2], [](Real x, Real bias) { return std::abs(x + bias); }),
             .tolerance = {.absolute = 4e-6},
             .calls_model = true}};
}

TestCases windowed_attention(int64_t images, int64_t windows, int64_t head_dim) {
    const int64_t heads = 3;
    const int64_t tokens = 9;
    const Shape shape{images * windows, heads, tokens, head_dim};
    const Shape by_image{images, windows, heads, tokens, tokens};
    const Array factors{{heads, 1, 1}, {0.5, 2, 1.25}};
    const std::vector<Array> in{random(shape), random({heads, tokens, tokens}),
                                random({windows, 1, tokens, tokens})};
    Array scores = naive::zip(naive::matmul(in[0], naive::transpose(in[0], {0, 1, 3, 2})), factors,
                              std::multiplies());
    scores = naive::zip(scores, in[1], std::plus());
    const Shape flat = std::exchange(scores.shape, by_image);
    scores = naive::zip(scores, in[2], std::plus());
    scores.shape = flat;
    const auto attend = [=](const Tensors& t) {
        const Tensor constant =
            cast(upload(Device::open("cpu", {.threads = 1}), factors), t[0].dtype());
        const Tensor biased = matmul(t[0], transpose(t[0], {0, 1, 3, 2})) * constant + t[1];
        return matmul(softmax(reshape(reshape(biased, by_image) + t[2], flat)), t[0]);
    };
    return {{.inputs = in,
             .operation = attend,
             .expected = naive::matmul(naive::softmax(scores, 3, false), in[0]),
             .tolerance = summed,
             .calls_model = true}};
}

}  // namespace tandem::test
