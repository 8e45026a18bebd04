#include <cmath>
#include <numeric>

#include "test_case.hpp"

namespace tandem::test {

TestCases norms(const Shape& shape) {
    const std::vector<Array> in{
        naive::map(random(shape), [](Real x) { return static_cast<float>(x + 2); }),
        random({shape[-1]}), random({shape[-1]})};
    const auto mean_of = [&](const Array& x) {
        return naive::reduce(x, {shape.rank() - 1}, [](const std::vector<Real>& row) {
            return std::accumulate(row.begin(), row.end(), Real{0}) / static_cast<Real>(row.size());
        });
    };
    const auto normalised = [&](const Array& x) {
        return naive::zip(
            x, mean_of(naive::zip(x, x, std::multiplies())),
            [](Real value, Real square) { return value / std::sqrt(square + 0.125L); });
    };
    const Array bare = normalised(naive::zip(in[0], mean_of(in[0]), std::minus()));
    const Tolerance tolerance{.absolute = 4e-6};
    return {{in, [](const Tensors& t) { return layer_norm(t[0], {}, {}, -1, 0.125F); }, bare,
             tolerance},
            {in, [](const Tensors& t) { return layer_norm(t[0], t[1], t[2], -1, 0.125F); },
             naive::zip(naive::zip(bare, in[1], std::multiplies()), in[2], std::plus()), tolerance,
             true},
            {in, [](const Tensors& t) { return rms_norm(t[0], t[1], -1, 0.125F); },
             naive::zip(normalised(in[0]), in[1], std::multiplies()), tolerance}};
}

TestCases attending(const Shape& queries, const Shape& values, const std::optional<Shape>& mask,
                    const AttentionOptions& options) {
    std::vector<Array> in{naive::map(random(queries), [](Real x) { return 4 * x; }),
                          random({values[0], values[1], values[2], queries[3]}), random(values)};
    if (mask) {
        // The first key is always seen, and whole blocks of later ones are not.
        const Array shifts = random(*mask);
        in.push_back(generate(*mask, DType::f32, [&](const Index& i) {
            return i.back() % 150 > 40 ? -inf : shifts.at(i);
        }));
    }
    const auto for_each_head = [&](const Array& shared) {
        return generate({queries[0], queries[1], shared.shape[2], shared.shape[3]}, DType::f32,
                        [&](Index i) {
                            i[1] /= queries[1] / values[1];
                            return shared.at(i);
                        });
    };
    const Array products =
        naive::matmul(in[0], naive::transpose(for_each_head(in[1]), {0, 1, 3, 2}));
    const Real scale = options.scale.value_or(1 / std::sqrt(static_cast<float>(queries[3])));
    const Array scores = generate(products.shape, DType::f32, [&](const Index& i) {
        return options.causal && i[3] > i[2] + options.past
                   ? -inf
                   : products.at(i) * scale + (mask ? in[3].at(i) : 0);
    });
    const Array expected = naive::matmul(naive::softmax(scores, 3, false), for_each_head(in[2]));
    return known(
        in,
        [=](const Tensors& t) {
            return attention(t[0], t[1], t[2], mask ? std::optional(t[3]) : std::nullopt, options);
        },
        expected, summed);
}

}  // namespace tandem::test
