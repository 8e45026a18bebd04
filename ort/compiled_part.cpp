#include "compiled_part.hpp"

namespace tandem::ort {
namespace {

AnyValue input_from(const Device& cpu, const Ort::ConstValue& value) {
    if (value == nullptr || !value.HasValue()) {
        return {};
    }
    if (value.IsTensor()) {
        return view_of(cpu, value);
    }
    std::vector<Tensor> sequence;
    for (int i = 0; i < static_cast<int>(value.GetCount()); ++i) {
        const auto copy =
            std::make_shared<Ort::Value>(value.GetValue(i, Ort::AllocatorWithDefaultOptions()));
        const Tensor view = view_of(cpu, copy->GetConst());
        const std::span bytes(static_cast<const std::byte*>(view.data()), view.type().bytes());
        sequence.push_back(Tensor::wrap_const_bytes(cpu, view.type(), bytes, copy));
    }
    return sequence;
}

std::vector<Tensor> outputs_in(Ort::KernelContext context, const Device& cpu,
                               const std::vector<TensorType>& types) {
    std::vector<Tensor> outputs;
    outputs.reserve(types.size());
    for (const TensorType& type : types) {
        void* const data =
            context
                .GetOutput(outputs.size(), std::to_address(type.shape.begin()), type.shape.rank())
                .GetTensorMutableRawData();
        const std::span bytes(static_cast<std::byte*>(data), type.bytes());
        if (type.dtype == DType::boolean) {
            std::ranges::fill(bytes, std::byte{0});  // Only valid booleans can be wrapped.
        }
        outputs.push_back(Tensor::wrap_bytes(cpu, type, bytes));
    }
    return outputs;
}

}  // namespace

CompiledPart::CompiledPart(Model model, ProviderSettings settings)
    : OrtNodeComputeInfo{},
      model_(std::move(model)),
      settings_(std::move(settings)),
      plan_(model_.compile(settings_.device, settings_.compile)) {
    ort_version_supported = api_version;
    CreateState = [](auto*, auto*, void**) -> OrtStatus* { return nullptr; };
    ReleaseState = [](auto*, void*) {};
    Compute = [](OrtNodeComputeInfo* self, void*, OrtKernelContext* context) {
        return guarded([&] { static_cast<CompiledPart*>(self)->run(Ort::KernelContext(context)); });
    };
}

void CompiledPart::run(Ort::KernelContext context) {
    std::vector<AnyValue> inputs;
    while (inputs.size() < model_.inputs().size()) {
        inputs.push_back(input_from(settings_.cpu, context.GetInput(inputs.size())));
    }
    const Plan& plan = settings_.check ? trusted_plan(inputs, context) : plan_;
    plan.run_allocating(inputs, [&](const std::vector<TensorType>& types) {
        // ONNX Runtime sizes an output by the type that it has inferred.
        for (size_t i = 0; i < types.size(); ++i) {
            if (const ValueInfo& declared = model_.outputs()[i]; types[i].dtype != declared.dtype) {
                throw Error(ErrorCode::bad_file, "\"" + declared.name + "\" is " +
                                                     to_string(types[i]) + ", but is declared as " +
                                                     to_string(declared));
            }
        }
        return outputs_in(context, settings_.cpu, types);
    });
}

const Plan& CompiledPart::trusted_plan(const std::vector<AnyValue>& inputs,
                                       Ort::KernelContext context) {
    const std::scoped_lock lock(checking_);
    if (const std::string fault = is_checked_ ? "" : fault_in(inputs); !fault.empty()) {
        log(context.GetLogger(), ORT_LOGGING_LEVEL_WARNING,
            "Tandem runs this part on the CPU from now on, since " + fault);
        plan_ = model_.compile(settings_.cpu, settings_.compile);
    }
    is_checked_ = true;
    return plan_;
}

std::string CompiledPart::fault_in(const std::vector<AnyValue>& inputs) const try {
    std::vector<Tensor> tensors;
    for (const AnyValue& input : inputs) {
        tensors.push_back(input.index() == 1 ? std::get<Tensor>(input) : Tensor());
    }
    const CheckReport report = check(plan_, tensors);
    const auto wrong = std::ranges::find_if(report.steps, &CheckStep::failed);
    return wrong == report.steps.end()
               ? ""
               : "\"" + wrong->name + "\" is wrong:\n" + describe_failure(*wrong, settings_.device);
} catch (const Error& error) {
    if (error.code() != ErrorCode::device_failure && error.code() != ErrorCode::unsupported) {
        throw;
    }
    return std::string("it cannot be checked: ") + error.what();
}

}  // namespace tandem::ort
