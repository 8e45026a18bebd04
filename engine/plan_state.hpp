#pragma once

#include "decoding/cached_step.hpp"
#include "fork.hpp"
#include "lru_cache.hpp"
#include "staged_run.hpp"

namespace tandem {

struct Plan::State {
    State(Model source, Target wanted);

    std::vector<Tensor> run(const std::vector<Tensor>& inputs, const RunSettings& settings);
    PlanInfo prepare(const std::vector<TensorType>& types);
    std::vector<AnyValue> run_values(std::vector<AnyValue> inputs, const RunSettings& settings);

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
    /// The plan for when some optional inputs are given.
    struct FedPlan {
        std::vector<size_t> positions;
        std::unique_ptr<State> state;
    };

    std::shared_ptr<const FedPlan> feeding(const std::vector<size_t>& positions);

    const std::optional<DecoderPorts> ports_;
    LruCache<CachedSteps> cached_steps_{4};
    std::atomic<bool> is_decoder_;
    Mutex decoding_mutex_;
    std::optional<std::unique_ptr<State>> with_whole_caches_;
    LruCache<FedPlan> fed_{4};
    Stages stages_;
};

}  // namespace tandem
