#pragma once

#include <string>
#include <tandem/tensor.hpp>
#include <tandem/tuning.hpp>
#include <variant>

namespace tandem {

/// The least exact arithmetic that a plan may use. tf32 lets tensor cores round a product's
/// operands to 11 bits. With f16 or bf16, an f32 model's weights and most of its values are stored
/// in 16 bits. Its inputs and outputs stay f32.
enum class Precision { f32, tf32, f16, bf16 };

struct CompileOptions {
    Precision precision = Precision::f32;
    bool allow_fallback = true;  ///< A step that the OpenCL device declines may run on the CPU.
    bool optimize = true;        ///< Without it, each operator is a step of its own.
    TuningOptions tuning{};      ///< Results that are already stored are used in any mode.
};

struct RunOptions {
    /// The most bytes for a run's outputs, intermediate results and folded constants, or 0 for no
    /// limit. A run that needs more throws `out_of_memory` before it takes them.
    std::size_t memory_limit = 0;
    /// Asked on the calling thread before each step, and each node of a model that is being walked.
    /// If it gives true, the run throws `cancelled`. Steps that a device was given still finish.
    std::function<bool()> cancelled{};
    /// For random operators that have no seed of their own. Without one, each run differs.
    std::optional<std::uint64_t> seed{};
    /// On some GPUs, a plan that is run again and again gets launches that each do many steps,
    /// which are built in the background. With this the run waits for them, so the next is at full
    /// speed.
    bool warm_up = false;
};

struct StepInfo {
    std::string name{};                    ///< The model's name for the node, if it has one.
    std::vector<std::string> nodes{};      ///< Every node of the model whose work it does.
    std::vector<std::string> operators{};  ///< The main one, and then those fused into it.
    std::string kernel{};
    TensorType output{};
    std::string fallback_reason{};  ///< Why it runs on the CPU. Empty if it does not fall back.
    double operations = 0;          ///< A multiply-add is two.
    double bytes = 0;               ///< With each input read once and the output written once.
    /// In a profile or a description, how often a loop ran it. The figures are for all those runs.
    std::int64_t runs = 1;
};

struct StepProfile {
    StepInfo step{};
    double ms = 0;
};

/// A plan as compiled for one set of input shapes.
struct PlanInfo {
    std::vector<StepInfo> steps{};
    std::vector<TensorType> outputs{};
    int launches = 0;
    std::size_t workspace_bytes = 0;  ///< The arena: every intermediate result of one run.
    std::size_t constant_bytes = 0;   ///< The weights, before any padding.
    int programs_built = 0;  ///< The OpenCL programs that came from source, and from no cache.
    /// Set if this node is a loop, or has a size or a branch that depends on the data. Then
    /// `prepare` describes only the steps before it, and no outputs.
    std::optional<std::string> waits_at{};
    /// Set if the model has a KV cache, but must be compiled for each length of it. It says why.
    std::optional<std::string> recompiles_for{};
};

/// An input or output of any kind: an optional with no value, a tensor, or a sequence.
using AnyValue = std::variant<std::monostate, Tensor, std::vector<Tensor>>;

/// Gives a tensor for each output, of its type, on any device.
using OutputAllocator = std::function<std::vector<Tensor>(const std::vector<TensorType>&)>;

/// A model compiled for a device. It is a shared handle, and many threads may run it at once.
class TANDEM_API Plan {
public:
    /// Starts a run and gives new tensors for the outputs. Inputs on another device are copied.
    /// The first run with new input shapes compiles for them. It waits for the device only if an
    /// index, a size or a branch depends on the data.
    std::vector<Tensor> run(const std::vector<Tensor>& inputs,
                            const RunOptions& options = {}) const;

    /// The same, for a model that may take or give sequences and optionals.
    std::vector<AnyValue> run_values(const std::vector<AnyValue>& inputs,
                                     const RunOptions& options = {}) const;

    /// Runs into tensors of the outputs' types, on any device. One on the plan's own is
    /// written in place. It may also be an input, at the cost of a copy.
    void run_into(const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs,
                  const RunOptions& options = {}) const;

    /// The same, for a caller who does not know the outputs' shapes. `allocate` is called once, as
    /// soon as they are known. The model may take sequences and optionals.
    void run_allocating(const std::vector<AnyValue>& inputs, const OutputAllocator& allocate,
                        const RunOptions& options = {}) const;

    /// Compiles for these input shapes, if that has not been done, and describes the result.
    PlanInfo prepare(const std::vector<Shape>& input_shapes) const;

    /// Runs once, and describes all the stages and loop bodies that these inputs go through.
    PlanInfo describe(const std::vector<Tensor>& inputs, RunOptions options = {}) const;

    /// Runs once with a wait after each step, and gives the steps' times.
    std::vector<StepProfile> profile(const std::vector<Tensor>& inputs) const;

    const Device& device() const;

private:
    friend Internals;
    struct TANDEM_HIDDEN State;
    explicit Plan(std::shared_ptr<State> state) : state_(std::move(state)) {}

    std::shared_ptr<State> state_;
};

}  // namespace tandem
