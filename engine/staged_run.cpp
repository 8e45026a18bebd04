#include "staged_run.hpp"

#include <utility>

#include "limits.hpp"
#include "loop.hpp"

namespace tandem {
namespace {

/// Ends a walk that has come as far as it can without the inputs' values.
struct NeedsData : std::exception {
    explicit NeedsData(StagePtr first) : stage(std::move(first)) {}

    StagePtr stage;
};

bool is_last(const Stage& stage) { return std::holds_alternative<Stage::Finish>(stage.ending); }

}  // namespace

std::vector<Tensor> StagedRun::operator()(std::vector<Tensor> inputs) {
    has_values_ = true;
    types_ = types_of(inputs);
    given_ = inputs.size();
    values_ = std::move(inputs);
    link_.emplace(id_, types_);
    StagePtr stage;
    try {
        while ((stage = stages_.cache.find(*link_)) && !is_last(*stage)) {
            visit(stage);
        }
        stage = stage ? stage : walk();
    } catch (const Error&) {
        stages_.cache.trim();
        throw;
    }
    stages_.cache.trim();
    return execute(*stage);
}

PlanInfo StagedRun::prepare(std::vector<TensorType> types) {
    types_ = std::move(types);
    link_.emplace(id_, types_);
    StagePtr stage = stages_.cache.find(*link_);
    try {
        stage = stage ? stage : walk();
    } catch (const NeedsData& stop) {
        stage = stop.stage;
    }
    stages_.cache.trim();
    PlanInfo info = stage->executable ? stage->executable->info() : PlanInfo();
    if (!is_last(*stage)) {
        info.outputs.clear();
        info.waits_at = stage->node;
    }
    return info;
}

StagePtr StagedRun::walk() {
    const FoldingLimit limit(limits::memory_limit_of(settings_.options), bytes_held());
    const auto tracer = Tracer::start(stages_.host, types_, Tracer::Constants::shared);
    tracer->attach(*this, settings_.options, settings_.coverage);
    ended_.emplace(walk_(*tracer), std::vector<size_t>());
    return compile("", Stage::Finish{});
}

void StagedRun::run(Graph graph, std::vector<size_t> kept) {
    ended_.emplace(std::move(graph), std::move(kept));
}

Tensor StagedRun::read(const std::string& node, size_t input) {
    return end_stage(node, Stage::Read{input}).value;
}

std::vector<TensorType> StagedRun::repeat(const std::string& node, std::shared_ptr<const Loop> loop,
                                          std::vector<StageValue> arguments) {
    return end_stage(node, Stage::Repeat{std::move(loop), std::move(arguments)}).types;
}

const StagedRun::Visit& StagedRun::end_stage(const std::string& node, Stage::Ending ending) {
    if (replayed_ == visits_.size()) {
        StagePtr stage = compile(node, std::move(ending));
        if (!has_values_) {
            throw NeedsData(std::move(stage));
        }
        visit(std::move(stage));
    }
    ended_.reset();
    return visits_[replayed_++];
}

StagePtr StagedRun::compile(const std::string& node, Stage::Ending ending) {
    const std::scoped_lock lock(stages_.compiling);
    if (StagePtr compiled_meanwhile = stages_.cache.find(*link_)) {
        return compiled_meanwhile;
    }
    const auto stage = std::make_shared<Stage>(Stage{new_stage_id(), node, std::move(ending)});
    if (ended_) {
        limits::check_memory(bytes_held() + folded_bytes_of(ended_->first),
                             limits::memory_limit_of(settings_.options));
        stage->executable = stages_.compile(std::move(ended_->first));
        stage->kept = std::move(ended_->second);
    }
    stages_.cache.add(*link_, stage);
    return stage;
}

std::vector<Tensor> StagedRun::execute(const Stage& stage) {
    if (settings_.observer) {
        const Executable& executable = *stage.executable;
        const bool is_linked = settings_.options != nullptr && settings_.options->warm_up;
        settings_.observer(is_linked ? executable.linked_info() : executable.info(),
                           settings_.is_in_loop);
    }
    RunSettings own{
        .runner = settings_.runner, .options = settings_.options, .bytes_held = bytes_held()};
    if (is_last(stage)) {
        own.offer = settings_.offer;
    }
    return stage.executable->run(values_, stages_.arenas, own);
}

void StagedRun::visit(StagePtr stage) {
    if (stage->executable) {
        std::ranges::move(execute(*stage), std::back_inserter(values_));
        values_ = values_at(values_, stage->kept);
        given_ = std::ranges::lower_bound(stage->kept, given_) - stage->kept.begin();
    }
    Visit visit{std::move(stage)};
    if (const auto* read = std::get_if<Stage::Read>(&visit.stage->ending)) {
        visit.value = copy_of(values_[read->input], stages_.host);
        link_.emplace(visit.stage->id, visit.value);
    } else {
        const auto& [loop, places] = std::get<Stage::Repeat>(visit.stage->ending);
        std::vector<Tensor> arguments;
        for (const StageValue& place : places) {
            arguments.push_back(place.index() == 0 ? values_[std::get<0>(place)]
                                                   : std::get<1>(place));
        }
        RunSettings settings = settings_;
        settings.offer = nullptr;
        settings.is_in_loop = true;
        settings.bytes_held = bytes_held();
        const std::vector<Tensor> results = loop->run(stages_, std::move(arguments), settings);
        values_.insert(values_.end(), results.begin(), results.end());
        visit.types = types_of(results);
        link_.emplace(visit.stage->id, visit.types);
    }
    visits_.push_back(std::move(visit));
}

size_t StagedRun::bytes_held() const {
    size_t bytes = settings_.bytes_held;
    for (const Tensor& value : std::span(values_).subspan(given_)) {
        bytes += value.type().bytes();
    }
    return bytes;
}

}  // namespace tandem
