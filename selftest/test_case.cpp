#include "test_case.hpp"

namespace tandem::test {

namespace {

Array run_planned(const Device& device, const Trial& trial) {
    static const Device cpu = Device::open("cpu", {.threads = 1});
    const Tensor first = upload(device, trial.inputs[0]);
    const auto function = [&](Tensors inputs) -> Tensors {
        for (const Array& constant : std::span(trial.inputs).subspan(1)) {
            inputs.push_back(upload(cpu, constant));
        }
        return {trial.operation(inputs)};
    };
    return download(Model::trace(function, {first.type()})
                        .compile(device, {.allow_fallback = false})
                        .run({first})[0]);
}

}  // namespace

Array run_eagerly(const Device& device, const Trial& trial) {
    Tensors inputs;
    for (const Array& input : trial.inputs) {
        inputs.push_back(upload(device, input));
    }
    return download(trial.operation(inputs));
}

std::string first_fault(const Device& device, const Trial& trial) {
    std::string fault = difference(run_eagerly(device, trial), trial.expected, trial.tolerance);
    if (fault.empty() && trial.also_planned) {
        fault = difference(run_planned(device, trial), trial.expected, trial.tolerance);
        fault += fault.empty() ? "" : ", as a plan";
    }
    for (size_t i = 0; !fault.empty() && i < trial.inputs.size(); ++i) {
        fault += (i == 0 ? "; the inputs are " : ", ") +
                 to_string(TensorType{trial.inputs[i].dtype, trial.inputs[i].shape});
    }
    return fault;
}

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
