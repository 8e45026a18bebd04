#include "test_case.hpp"

namespace tandem::test {

namespace {

Array run_planned(const Device& device, const TestCase& test_case) {
    static const Device cpu = Device::open("cpu", {.threads = 1});
    const Tensor first = upload(device, test_case.inputs[0]);
    const auto function = [&](Tensors inputs) -> Tensors {
        for (const Array& constant : std::span(test_case.inputs).subspan(1)) {
            inputs.push_back(upload(cpu, constant));
        }
        return {test_case.operation(inputs)};
    };
    return download(Model::trace(function, {first.type()})
                        .compile(device, {.allow_fallback = false})
                        .run({first})[0]);
}

}  // namespace

Array run_eagerly(const Device& device, const TestCase& test_case) {
    Tensors inputs;
    for (const Array& input : test_case.inputs) {
        inputs.push_back(upload(device, input));
    }
    if (!test_case.calls_model) {
        return download(test_case.operation(inputs));
    }
    std::vector<TensorType> types;
    for (const Tensor& input : inputs) {
        types.push_back(input.type());
    }
    const auto function = [&](const Tensors& traced) {
        return Tensors{test_case.operation(traced)};
    };
    return download(
        Model::trace(function, types).compile(device, {.allow_fallback = false}).run(inputs)[0]);
}

std::string first_fault(const Device& device, const TestCase& test_case) {
    std::string fault =
        difference(run_eagerly(device, test_case), test_case.expected, test_case.tolerance);
    if (fault.empty() && test_case.also_planned) {
        fault = difference(run_planned(device, test_case), test_case.expected, test_case.tolerance);
        fault += fault.empty() ? "" : ", as a plan";
    }
    for (size_t i = 0; !fault.empty() && i < test_case.inputs.size(); ++i) {
        fault += (i == 0 ? "; the inputs are " : ", ") +
                 to_string(TensorType{test_case.inputs[i].dtype, test_case.inputs[i].shape});
    }
    return fault;
}

TestCases sweep(const Index& sizes, const std::function<TestCases(int64_t)>& make) {
    TestCases test_cases;
    for (const int64_t size : sizes) {
        const TestCases more = make(size);
        test_cases.insert(test_cases.end(), more.begin(), more.end());
    }
    return test_cases;
}

TestCases known(std::vector<Array> inputs, Operation operation, Array expected,
                Tolerance tolerance) {
    return {{std::move(inputs), std::move(operation), std::move(expected), tolerance, true}};
}

TestCases stored_as(const DTypes& dtypes, const TestCases& test_cases) {
    return for_types(dtypes, [&](DType dtype) {
        TestCases converted = test_cases;
        for (TestCase& test_case : converted) {
            for (Array& input : test_case.inputs) {
                if (input.dtype == DType::f32) {
                    input = naive::map(
                        input, [=](Real x) { return naive::convert(x, DType::f32, dtype); });
                    input.dtype = dtype;
                }
            }
            test_case.expected.dtype = dtype;
            test_case.tolerance = summed_as(dtype);
        }
        return converted;
    });
}

TestCases for_types(const DTypes& dtypes, const std::function<TestCases(DType)>& make) {
    Index numbers;
    for (const DType dtype : dtypes) {
        numbers.push_back(static_cast<int64_t>(dtype));
    }
    return sweep(numbers, [&](int64_t number) { return make(static_cast<DType>(number)); });
}

}  // namespace tandem::test
