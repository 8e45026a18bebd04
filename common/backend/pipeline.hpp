#pragma once

#include <optional>

#include "backend.hpp"

namespace tandem {

/// Builds a kernel out of several that run in turn, with their results in the workspace.
///
/// A stage on a constant runs at once instead. So weights are packed once in a plan and on every
/// call in eager code, by the same kernel.
class Pipeline {
public:
    /// A tensor. Slot i is the request's input i, and stages' results follow.
    using Slot = size_t;
    using Slots = std::vector<Slot>;

    Pipeline(Backend& backend, const Request& request);

    /// The request's inputs, in order.
    Slots inputs() const;

    /// Adds a stage that gives an intermediate result.
    Slot add(const Op& op, const Slots& inputs, const Epilogue& epilogue = {});
    Slot add(KernelPtr kernel, const Slots& inputs, const TensorType& result);

    /// Adds a stage that puts one tensor into another layout, which `form` describes in full.
    Slot pack(const std::string& form, KernelPtr kernel, Slot input, const TensorType& result);
    Slot pack(const Transpose& op, Slot input);

    /// The same for a constant, whose new form `make` gives at once.
    Slot hold(const std::string& form, Slot input, const std::function<BufferPtr()>& make);

    /// Adds a stage that writes the output, or part of it.
    void add_output(const Op& op, const Slots& inputs, const Epilogue& epilogue = {});
    void add_output(KernelPtr kernel, const Slots& inputs);

    KernelPtr finish();

    struct SlotValue {
        TensorType type;
        ConstantPtr constant{};
        BufferPtr held{};   ///< The result of a stage that has already run.
        size_t offset = 0;  ///< In the workspace, for any other result.
    };
    struct SubKernel {
        KernelPtr kernel;
        Slots inputs;
        std::optional<Slot> result;  ///< None for the output.
    };

private:
    std::vector<TensorType> types_of(const Slots& slots) const;
    std::pair<KernelPtr, TensorType> prepare(const Op& op, const Slots& inputs,
                                             const Epilogue& epilogue);
    Slot add_value(SlotValue value);
    void add_stage(SubKernel stage);

    Backend& backend_;
    size_t input_count_;
    bool is_rehearsal_;
    std::vector<SlotValue> values_;
    std::vector<SubKernel> stages_;
    size_t results_bytes_ = 0;
};

/// Does a channels-first Conv or Pool as a channels-last one between two transposes.
KernelPtr prepare_through_channels_last(Backend& backend, const Request& request);

}  // namespace tandem
