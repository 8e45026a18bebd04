#pragma once

#include "executable.hpp"
#include "fork.hpp"
#include "lru_cache.hpp"

namespace tandem {

struct Plan::State {
    State(Model source, Target wanted) : model(std::move(source)), target(std::move(wanted)) {}

    std::vector<Tensor> run(const std::vector<Tensor>& inputs, const RunSettings& settings);
    PlanInfo prepare(const std::vector<TensorType>& types);

    const Model model;
    const Target target;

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

    ArenaPool arenas_;
    LruCache<Specialization> specializations_{16};
    LruCache<FedPlan> fed_{4};
    Mutex compiling_;
    Mutex stages_mutex_;
    std::map<std::string, LruCache<Stage>> stages_;  ///< By the node at which they end.
};

}  // namespace tandem
