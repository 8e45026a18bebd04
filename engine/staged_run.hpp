#pragma once

#include "stage_cache.hpp"

namespace tandem {

/// What the runs of one plan share.
struct Stages {
    const Target& target;
    const Device& host;
    ArenaPool& arenas;
    std::function<std::unique_ptr<Executable>(Graph)> compile;
    StageCache cache{};
    Mutex compiling{};
};

/// Records a model, or a loop's body, on a tracer's inputs, and gives its last graph.
using Walk = std::function<Graph(Tracer&)>;

/// One run of a model, or one pass of a loop. It follows the links from stage to stage. Where there
/// is none it walks the model, which is told what the earlier stages gave and goes on from there.
class StagedRun final : StageRunner {
public:
    /// `id` is that of what `walk` records.
    StagedRun(Stages& stages, std::uint64_t id, const Walk& walk, const RunSettings& settings)
        : stages_(stages), id_(id), walk_(walk), settings_(settings) {}

    std::vector<Tensor> operator()(std::vector<Tensor> inputs);

    /// Compiles and describes the first stage.
    PlanInfo prepare(std::vector<TensorType> types);

private:
    /// A stage that has been run, with what it gave.
    struct Visit {
        StagePtr stage;
        Tensor value{};
        std::vector<TensorType> types{};
    };

    void run(Graph graph, std::vector<size_t> kept) override;
    Tensor read(const std::string& node, size_t input) override;
    std::vector<TensorType> repeat(const std::string& node, std::shared_ptr<const Loop> loop,
                                   std::vector<StageValue> arguments) override;

    StagePtr walk();
    const Visit& end_stage(const std::string& node, Stage::Ending ending);
    StagePtr compile(const std::string& node, Stage::Ending ending);
    std::vector<Tensor> execute(const Stage& stage);
    void visit(StagePtr stage);
    size_t bytes_held() const;

    Stages& stages_;
    std::uint64_t id_;
    const Walk& walk_;
    const RunSettings& settings_;
    bool has_values_ = false;
    std::vector<TensorType> types_;
    std::vector<Tensor> values_;  ///< The inputs of the next stage.
    size_t given_ = 0;            ///< How many of those, at the front, are the caller's.
    std::optional<StageLink> link_;
    std::vector<Visit> visits_;
    size_t replayed_ = 0;
    std::optional<std::pair<Graph, std::vector<size_t>>> ended_;
};

}  // namespace tandem
