#include "conformance/trials.hpp"

namespace tandem::test {

Trials sweep(const Index& sizes, const std::function<Trials(int64_t)>& make) {
    Trials trials;
    for (const int64_t size : sizes) {
        const Trials more = make(size);
        trials.insert(trials.end(), more.begin(), more.end());
    }
    return trials;
}

Trials known(std::vector<Array> inputs, Operation operation, Array expected, Tolerance tolerance) {
    return {{std::move(inputs), std::move(operation), std::move(expected), tolerance, true}};
}

Trials stored_as(const DTypes& dtypes, const Trials& trials) {
    return for_types(dtypes, [&](DType dtype) {
        Trials converted = trials;
        for (Trial& trial : converted) {
            for (Array& input : trial.inputs) {
                if (input.dtype == DType::f32) {
                    input = naive::map(
                        input, [=](Real x) { return naive::convert(x, DType::f32, dtype); });
                    input.dtype = dtype;
                }
            }
            trial.expected.dtype = dtype;
            trial.tolerance = summed_as(dtype);
        }
        return converted;
    });
}

Trials for_types(const DTypes& dtypes, const std::function<Trials(DType)>& make) {
    Index numbers;
    for (const DType dtype : dtypes) {
        numbers.push_back(static_cast<int64_t>(dtype));
    }
    return sweep(numbers, [&](int64_t number) { return make(static_cast<DType>(number)); });
}

}  // namespace tandem::test
