#include <algorithm>

#include "test_case.hpp"

namespace tandem::test {

TestCases transposition(const Shape& x, const Axes& axes, const DTypes& dtypes) {
    return for_types(dtypes, [&](DType dtype) {
        const Array input = random(x, dtype);
        return known(
            {input}, [=](const Tensors& t) { return transpose(t[0], axes); },
            naive::transpose(input, axes));
    });
}

TestCases concatenation(const Shapes& shapes, int axis, const DTypes& dtypes) {
    return for_types(dtypes, [&](DType dtype) {
        std::vector<Array> parts;
        for (const Shape& shape : shapes) {
            parts.push_back(random(shape, dtype));
        }
        return known(
            parts, [=](const Tensors& t) { return concat(t, axis); }, naive::concat(parts, axis));
    });
}

TestCases padding(const Shape& x, const Index& pads, const DTypes& dtypes) {
    const bool crops = std::any_of(pads.begin(), pads.end(), [](int64_t pad) { return pad < 0; });
    return for_types(dtypes, [&](DType dtype) {
        return sweep(crops || x.count() == 0 ? Index{0} : Index{0, 1, 2, 3}, [&](int64_t number) {
            const auto mode = static_cast<PadMode>(number);
            const Array input = random(x, dtype);
            return known(
                {input}, [=](const Tensors& t) { return pad(t[0], pads, mode, 7); },
                naive::pad(input, pads, mode, 7));
        });
    });
}

TestCases slicing(const Shape& x, const std::vector<Range>& ranges, const Index& starts,
                  const Index& steps, const Shape& result) {
    const Array input = random(x);
    return known(
        {input}, [=](const Tensors& t) { return slice(t[0], ranges); },
        naive::strided(input, starts, steps, result));
}

}  // namespace tandem::test
