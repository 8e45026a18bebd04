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
    struct Whole {
        std::vector<TensorType> types;
        std::map<size_t, Tensor> values;
        std::unique_ptr<Executable> executable;
    };

    /// Part of a model whose sizes or branches depend on the data.
    struct Part {
        Graph graph;
        std::unique_ptr<Executable> executable;
    };

    /// The plan for when some optional inputs are given.
    struct Fed {
        std::vector<size_t> places;
        std::unique_ptr<State> state;
    };

    std::vector<Tensor> run_with_optional(std::vector<Tensor> inputs, const RunSettings& settings);
    std::shared_ptr<const Whole> find_whole(const std::vector<TensorType>& types,
                                            const std::vector<Tensor>& inputs);
    std::shared_ptr<const Whole> whole_for(const std::vector<TensorType>& types,
                                           const std::vector<Tensor>& inputs, const Tracer& tracer,
                                           Graph graph);
    std::shared_ptr<const Part> part_for(const std::string& last_node, const Graph& graph);
    std::unique_ptr<Executable> compile(Graph graph) const;

    ArenaPool arenas_;
    Recent<Whole> wholes_{16};
    Recent<Fed> fed_{4};
    Mutex compiling_;
    Mutex parts_mutex_;
    std::map<std::string, Recent<Part>> parts_;  ///< By the node at which they end.
};

}  // namespace tandem
