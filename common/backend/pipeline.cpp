#include "pipeline.hpp"

#include <algorithm>
#include <numeric>

#include "fail.hpp"
#include "weight_cache.hpp"

namespace tandem {
namespace {

class PipelineKernel final : public Kernel {
public:
    PipelineKernel(std::vector<Pipeline::SlotValue> values, std::vector<Pipeline::SubKernel> stages,
                   size_t input_count, size_t results_bytes)
        : values_(std::move(values)),
          stages_(std::move(stages)),
          read_(input_count),
          results_bytes_(results_bytes) {
        for (const Pipeline::SubKernel& stage : stages_) {
            for (size_t i = 0; i < stage.inputs.size(); ++i) {
                if (stage.inputs[i] < input_count && stage.kernel->reads(i)) {
                    read_[stage.inputs[i]] = true;
                }
            }
        }
    }

    std::string name() const override {
        std::vector<std::string> names;
        for (const Pipeline::SubKernel& stage : stages_) {
            names.push_back(stage.kernel->name());
        }
        names.erase(std::unique(names.begin(), names.end()), names.end());
        return fmt::format("{}", fmt::join(names, " > "));
    }

    size_t workspace_bytes() const override {
        size_t largest = 0;
        for (const Pipeline::SubKernel& stage : stages_) {
            largest = std::max(largest, stage.kernel->workspace_bytes());
        }
        return results_bytes_ + largest;
    }

    int launches() const override {
        int total = 0;
        for (const Pipeline::SubKernel& stage : stages_) {
            total += stage.kernel->launches();
        }
        return total;
    }

    double term_error() const override {
        double worst = 0;
        for (const Pipeline::SubKernel& stage : stages_) {
            worst = std::max(worst, stage.kernel->term_error());
        }
        return worst;
    }

    bool reads(size_t input) const override { return read_[input]; }

    void for_each_part(const std::function<void(Kernel&)>& visit) override {
        for (const Pipeline::SubKernel& stage : stages_) {
            stage.kernel->for_each_part(visit);
        }
    }

    void run(const Arguments& arguments) const override {
        for (const Pipeline::SubKernel& stage : stages_) {
            std::array<Place, max_fused_inputs> inputs;
            for (size_t i = 0; i < stage.inputs.size(); ++i) {
                inputs.at(i) = place(stage.inputs[i], arguments);
            }
            stage.kernel->run({std::span(inputs).first(stage.inputs.size()),
                               stage.result ? place(*stage.result, arguments) : arguments.output,
                               arguments.workspace + results_bytes_, arguments.queue,
                               arguments.fault, arguments.fused});
        }
    }

private:
    Place place(Pipeline::Slot slot, const Arguments& arguments) const {
        if (slot < read_.size()) {
            return arguments.inputs[slot];
        }
        const Pipeline::SlotValue& value = values_[slot];
        return value.held ? Place{value.held.get()} : arguments.workspace + value.offset;
    }

    std::vector<Pipeline::SlotValue> values_;
    std::vector<Pipeline::SubKernel> stages_;
    std::vector<bool> read_;
    size_t results_bytes_;
};

}  // namespace

Pipeline::Pipeline(Backend& backend, const Request& request)
    : backend_(backend), input_count_(request.inputs.size()), is_rehearsal_(request.is_rehearsal) {
    for (size_t i = 0; i < input_count_; ++i) {
        values_.push_back({request.inputs[i], request.constant(i)});
    }
}

Pipeline::Slots Pipeline::inputs() const {
    Slots slots(input_count_);
    std::iota(slots.begin(), slots.end(), 0);
    return slots;
}

Pipeline::Slot Pipeline::add(const Op& op, const Slots& inputs, const Epilogue& epilogue) {
    const ConstantPtr constant = inputs.size() == 1 ? values_[inputs[0]].constant : nullptr;
    if (constant && epilogue.empty() && backend_.info().kind == DeviceKind::cpu) {
        const TensorType result = infer(op, types_of(inputs));
        return add_value({result, Constant::derive(backend_, op, {constant}, result)});
    }
    auto [kernel, result] = prepare(op, inputs, epilogue);
    return add(std::move(kernel), inputs, result);
}

Pipeline::Slot Pipeline::add(KernelPtr kernel, const Slots& inputs, const TensorType& result) {
    if (result.bytes() == 0) {
        return add_value({.type = result, .held = backend_.allocate(0)});
    }
    const Slot slot = add_value({.type = result, .offset = results_bytes_});
    results_bytes_ += aligned_size(result.bytes());
    add_stage({std::move(kernel), inputs, slot});
    return slot;
}

Pipeline::Slot Pipeline::pack(const std::string& form, KernelPtr kernel, Slot input,
                              const TensorType& result) {
    const ConstantPtr constant = values_[input].constant;
    if (!constant || result.bytes() == 0) {
        return add(std::move(kernel), {input}, result);
    }
    if (is_rehearsal_) {
        return add_value({result});
    }
    const auto run_now = [&] {
        const BufferPtr source = constant->on(backend_);
        BufferPtr packed = backend_.allocate(result.bytes());
        backend_.run_once(*kernel, std::array{Place{source.get()}}, {packed.get()});
        return packed;
    };
    const auto fetch = [&] {
        return WeightCache::packed(*constant, form, backend_, result.bytes(), run_now);
    };
    return add_value({.type = result, .held = constant->form(backend_, form, fetch)});
}

Pipeline::Slot Pipeline::pack(const Transpose& op, Slot input) {
    auto [kernel, result] = prepare(op, {input}, {});
    return pack(fmt::format("axes {}", op.axes), std::move(kernel), input, result);
}

Pipeline::Slot Pipeline::hold(const std::string& form, Slot input,
                              const std::function<BufferPtr()>& make) {
    const SlotValue value = values_[input];
    return add_value(
        {.type = value.type,
         .held = is_rehearsal_ ? nullptr : value.constant->form(backend_, form, make)});
}

void Pipeline::add_output(const Op& op, const Slots& inputs, const Epilogue& epilogue) {
    add_output(prepare(op, inputs, epilogue).first, inputs);
}

void Pipeline::add_output(KernelPtr kernel, const Slots& inputs) {
    add_stage({std::move(kernel), inputs, std::nullopt});
}

KernelPtr Pipeline::finish() {
    for (SlotValue& value : values_) {
        value.constant.reset();
    }
    return std::make_unique<PipelineKernel>(std::move(values_), std::move(stages_), input_count_,
                                            results_bytes_);
}

std::vector<TensorType> Pipeline::types_of(const Slots& slots) const {
    std::vector<TensorType> types;
    for (const Slot slot : slots) {
        types.push_back(values_[slot].type);
    }
    return types;
}

std::pair<KernelPtr, TensorType> Pipeline::prepare(const Op& op, const Slots& inputs,
                                                   const Epilogue& epilogue) {
    const std::vector<TensorType> types = types_of(inputs);
    std::vector<ConstantPtr> constants;
    for (const Slot slot : inputs) {
        constants.push_back(values_[slot].constant);
    }
    const TensorType result = infer(op, types, epilogue);
    const Request request{op, types, result, epilogue, constants, false, is_rehearsal_};
    return {result.bytes() > 0 ? backend_.prepare(request) : nullptr, result};
}

Pipeline::Slot Pipeline::add_value(SlotValue value) {
    values_.push_back(std::move(value));
    return values_.size() - 1;
}

void Pipeline::add_stage(SubKernel stage) {
    for (size_t i = 0; i < stage.inputs.size(); ++i) {
        SlotValue& value = values_[stage.inputs[i]];
        if (stage.inputs[i] >= input_count_ && value.constant && stage.kernel->reads(i)) {
            value.held = value.constant->on(backend_);
        }
    }
    stages_.push_back(std::move(stage));
}

KernelPtr prepare_through_channels_last(Backend& backend, const Request& request) {
    Op op = request.op;
    Layout& layout = std::holds_alternative<Conv>(op) ? std::get<Conv>(op).options.layout
                                                      : std::get<Pool>(op).options.layout;
    layout = Layout::channels_last;

    const int rank = request.output.shape.rank();
    Pipeline pipeline(backend, request);
    Pipeline::Slots inputs = pipeline.inputs();
    inputs[0] = pipeline.add(Transpose{to_channels_last(rank)}, {0});
    pipeline.add_output(Transpose{to_channels_first(rank)}, {pipeline.add(op, inputs)});
    return pipeline.finish();
}

}  // namespace tandem
