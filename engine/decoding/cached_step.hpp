// A decoder, compiled for a number of new tokens and a capacity, and for any length of its past.
#pragma once

#include "decoding/growing_trace.hpp"
#include "decoding/kv_store.hpp"
#include "decoding/ports.hpp"
#include "executable.hpp"

namespace tandem {

/// What one compiled form is for.
struct StepKind {
    std::vector<TensorType> types;  ///< Of the model's inputs, with no past.
    std::optional<int64_t> logits_kept;
    int64_t capacity;
    bool one_row;  ///< Of the logits, only one token's are wanted.

    bool operator==(const StepKind&) const = default;
};

struct CachedStep {
    StepKind kind;
    int64_t least_past = 0;
    int64_t most_past = INT64_MAX;
    /// Why there is no executable, so that the model must be compiled for each length.
    std::string refusal{};

    std::vector<TensorType> store_types{};
    std::vector<Shape> host_shapes{};  ///< Of the host's values, as the executable takes them.
    std::shared_ptr<const HostProgram> host{};
    std::unique_ptr<Executable> executable{};

    /// The executable's inputs that follow the model's. None if the host's part goes another way at
    /// this length. The pasts among the model's inputs may be empty.
    std::optional<std::vector<Tensor>> host_values(const std::vector<Tensor>& inputs,
                                                   int64_t past) const;

    /// Updates the store, and gives the outputs that are not presents.
    std::vector<Tensor> run(const KvStore& store, int64_t past, int64_t row,
                            const std::vector<Tensor>& inputs, const std::vector<Tensor>& from_host,
                            ArenaPool& arenas, const RunSettings& settings) const;
};

/// A plan's cached steps, for one reading of its inputs and outputs.
class CachedSteps {
public:
    CachedSteps(Model model, Target target, DecoderPorts found)
        : ports(std::move(found)), model_(std::move(model)), target_(std::move(target)) {}

    /// Compiles it if need be.
    std::shared_ptr<const CachedStep> step_for(const StepKind& kind, int64_t past) const;

    /// `Plan::run`, with the pasts copied into a store and the presents out of it. None if the
    /// model has to be compiled for these shapes.
    std::optional<std::vector<Tensor>> run(const std::vector<Tensor>& inputs, ArenaPool& arenas,
                                           RunSettings settings) const;

    /// The step that that takes for inputs of these types, or null.
    std::shared_ptr<const CachedStep> step_for(TensorTypes types,
                                               std::optional<int64_t> logits_kept) const;

    /// The types of the model's inputs with a past of another length.
    std::vector<TensorType> with_past(std::vector<TensorType> types, int64_t past) const;

    /// Those of the model's outputs, presents too, when a step takes inputs of these types.
    std::vector<TensorType> output_types(const CachedStep& step, TensorTypes types) const;

    const DecoderPorts ports;

private:
    struct Bound {
        Graph graph;
        std::shared_ptr<const HostProgram> host;
    };

    Bound bind(const StepKind& kind, int64_t most_past) const;
    CachedStep compile(const StepKind& kind, int64_t past) const;

    Model model_;
    Target target_;
    mutable LruCache<CachedStep> steps_{32};
    mutable Mutex compiling_;
    mutable Mutex store_mutex_;
    mutable KvStore idle_store_;
};

}  // namespace tandem
