#include "step_linker.hpp"

#include <future>

#include "per_thread.hpp"

namespace tandem {
namespace {

constexpr int runs_before_linking = 2;

/// A thread's one build in the background, which the thread waits for as it ends. For the main
/// thread that is before any exit handler, so a driver is never taken apart while it compiles.
class BackgroundBuild {
public:
    ~BackgroundBuild() { forget_if_forked(); }

    void start_unless_busy(Backend& backend, const std::shared_ptr<LinkedSteps>& link) {
        forget_if_forked();
        if (job_ && job_->wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
            return;
        }
        const auto build = [](std::shared_ptr<Backend> kept, std::shared_ptr<LinkedSteps> own) {
            std::exchange(own, nullptr)->build();
            kept.reset();
        };
        try {
            job_ = std::make_unique<std::future<void>>(
                std::async(std::launch::async, build, backend.shared_from_this(), link));
        } catch (const std::system_error&) {
            job_.reset();  // There is no thread to be had, and a later run asks again.
        }
    }

private:
    void forget_if_forked() {
        if (std::exchange(generation_, process_generation()) != generation_) {
            std::ignore = job_.release();
        }
    }

    std::uint32_t generation_ = process_generation();
    std::unique_ptr<std::future<void>> job_;
};

void build_side_by_side(const Links& links) {
    std::vector<std::future<void>> jobs;
    for (const auto& link : links) {
        if (!link->works()) {
            jobs.push_back(std::async(&LinkedSteps::build, link));
        }
    }
    std::ranges::for_each(jobs, &std::future<void>::get);
}

}  // namespace

Place StepLinker::place_of(const Schedule& schedule, const Location& location,
                           const Variables& variables) {
    switch (location.kind) {
    case Location::Kind::arena:
        return {variables[0], location.index};
    case Location::Kind::fault:
        return {variables[1], location.index * sizeof(int64_t)};
    case Location::Kind::input:
        return {variables[2 + location.index]};
    case Location::Kind::output:
        return {variables[2 + schedule.reads_input.size() + location.index]};
    case Location::Kind::constant:
        return {schedule.constants[location.index].get()};
    default:
        return {};
    }
}

std::vector<const LinkedSteps*> StepLinker::links_for_run(When when) {
    if (when == When::never || !backend_.can_link() || !schedule_.streamed.empty()) {
        return {};
    }
    if (when == When::in_background && runs_ < runs_before_linking) {
        ++runs_;
        return {};
    }
    runs_ = runs_before_linking;
    const Links& links = [&]() -> const Links& {
        const std::scoped_lock lock(linking_);
        return links_ ? *links_ : links_.emplace(link());
    }();
    if (when == When::now) {
        build_side_by_side(links);
    }
    std::vector<const LinkedSteps*> ready;
    for (const auto& link : links) {
        if (const std::optional<bool> works = link->works(); !works) {
            os::per_thread<BackgroundBuild>().start_unless_busy(backend_, link);
        } else if (*works) {
            ready.push_back(link.get());
        }
    }
    return ready;
}

Links StepLinker::link() const {
    std::vector<BufferPtr> stand_ins;
    Variables variables;
    while (variables.size() < 2 + schedule_.reads_input.size() + schedule_.info.outputs.size()) {
        variables.push_back(stand_ins.emplace_back(backend_.allocate(0)).get());
    }
    const auto range = [&](const Location& location, size_t bytes) {
        return ByteRange{place_of(schedule_, location, variables), bytes};
    };
    std::vector<KernelCall> calls;
    for (const Step& step : schedule_.steps) {
        const Task& task = step.task;
        const bool is_plain = schedule_.info.steps[calls.size()].fallback_reason.empty() &&
                              traits_of(task.op).math != OpTraits::Math::user_kernel;
        const auto* fused = std::get_if<Fused>(&task.op);
        KernelCall call{.kernel = is_plain ? step.kernel.get() : nullptr,
                        .results = fused != nullptr ? fused->steps->outputs.size() - 1 : 0,
                        .output = range(step.output, task.output.bytes()),
                        .workspace = range(step.workspace, step.kernel->workspace_bytes()),
                        .fault = range(step.fault, 0).start,
                        .cost = task.request().cost()};
        for (size_t i = 0; i < step.inputs.size(); ++i) {
            call.inputs.push_back(range(step.inputs[i], task.inputs[i].bytes()));
        }
        calls.push_back(std::move(call));
    }
    return backend_.link(calls, stand_ins);
}

}  // namespace tandem
