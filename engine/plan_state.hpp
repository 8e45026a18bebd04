#pragma once

#include "decoding/cached_step.hpp"
#include "executable.hpp"
#include "fork.hpp"
#include "lru_cache.hpp"

namespace tandem {

struct Plan::State {
    State(Model source, Target wanted);

    std::vector<Tensor> run(const std::vector<Tensor>& inputs, const RunSettings& settings);
    PlanInfo prepare(const std::vector<TensorType>& types);

    /// The same, compiled for just these shapes even if the model has a KV cache.
    std::vector<Tensor> run_exactly(const std::vector<Tensor>& inputs, const RunSettings& settings);
    PlanInfo prepare_exactly(const std::vector<TensorType>& types);

    /// The plan that a Decoder runs. It is this one, unless the model's caches keep only a window.
    State& for_decoding();
    std::shared_ptr<const CachedSteps> cached_steps(const DecoderPorts& ports);

    const Model model;
    const Target target;
    ArenaPool arenas;

private:
    /// The whole model, for inputs of these types of which some have these values.
    struct Specialization {
        std::vector<TensorType> types;
        std::map<size_t, Tensor> values;
        std::unique_ptr<Executable> executable;
    };

    /// One stage of a model whose sizes or branches depend on the data.
    struct Stage {
        Graph graph;
        std::unique_ptr<Executable> executable;
    };

    /// The plan for when some optional inputs are given.
    struct FedPlan {
        std::vector<size_t> positions;
        std::unique_ptr<State> state;
    };

    std::vector<Tensor> run_with_optional(std::vector<Tensor> inputs, const RunSettings& settings);
    std::shared_ptr<const Specialization> find_specialization(const std::vector<TensorType>& types,
                                                              const std::vector<Tensor>& inputs);
    std::shared_ptr<const Specialization> specialization_for(const std::vector<TensorType>& types,
                                                             const std::vector<Tensor>& inputs,
                                                             const Tracer& tracer, Graph graph);
    std::shared_ptr<const Stage> stage_for(const std::string& last_node, const Graph& graph);
    std::unique_ptr<Executable> compile(Graph graph) const;

    const std::optional<DecoderPorts> ports_;
    LruCache<CachedSteps> cached_steps_{4};
    std::atomic<bool> is_decoder_;
    Mutex decoding_mutex_;
    std::optional<std::unique_ptr<State>> with_whole_caches_;
    LruCache<Specialization> specializations_{16};
    LruCache<FedPlan> fed_{4};
    Mutex compiling_;
    Mutex stages_mutex_;
    std::map<std::string, LruCache<Stage>> stages_;  ///< By the node at which they end.
};

}  // namespace tandem
