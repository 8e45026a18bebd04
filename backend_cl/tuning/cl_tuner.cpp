#include "tuning/cl_tuner.hpp"

#include <algorithm>
#include <deque>
#include <thread>

#include "config_id.hpp"
#include "files.hpp"
#include "fusion/hooks.hpp"
#include "tuning/search.hpp"
#include "tuning/search_space.hpp"
#include "vetting/tuning_clock.hpp"

namespace tandem::opencl {
namespace {

using Job = std::function<void()>;

/// A job that fails will fail again, with its context, when its kernel is really wanted.
void run_side_by_side(const CLContext& context, const std::vector<Job>& jobs) {
    std::atomic<size_t> next = 0;
    const auto work = [&] {
        for (size_t job = next++; job < jobs.size(); job = next++) {
            try {
                jobs[job]();
            } catch (...) {
                continue;
            }
        }
    };
    // Many jobs share a program and only wait for it, so there are more threads than processors.
    const size_t threads =
        std::min<size_t>({jobs.size(), size_t{2} * std::thread::hardware_concurrency(), 32});
    std::vector<std::jthread> helpers;
    while (context.tuning.parallel_builds && helpers.size() + 1 < threads) {
        helpers.emplace_back(work);
    }
    work();
}

/// One request for each config_id, from the one that the plan spends the most on.
std::vector<const Request*> distinct(std::span<const Request> requests) {
    constexpr double operations_for_a_byte = 10;
    std::map<std::string, std::pair<double, const Request*>> found;
    for (const Request& request : requests) {
        const Cost cost = request.cost();
        auto& [weight, example] = found[config_id(request)];
        weight += cost.operations + operations_for_a_byte * cost.bytes;
        example = &request;
    }
    std::multimap<double, const Request*, std::greater<>> by_weight;
    for (const auto& [id, entry] : found) {
        by_weight.insert(entry);
    }
    std::vector<const Request*> sorted;
    for (const auto& [weight, request] : by_weight) {
        sorted.push_back(request);
    }
    return sorted;
}

Request rehearsal_of(Request request) {
    request.is_rehearsal = true;
    return request;
}

}  // namespace

void apply(const LaunchHints& hints, CLKernel& launch) {
    launch.set_lws_hint(hints.local);
    launch.set_wbsm_hint(hints.batch_size_modifier);
}

CLTuner::CLTuner(CLContext& context, FirstContact& first_contact, const std::filesystem::path& file,
                 bool named)
    : context_(context),
      first_contact_(first_contact),
      file_(file, context.options.key() + context.matrix_unit->restriction()),
      named_(named) {
    if (named_ && file_.damage()) {
        throw Error(*file_.damage());
    }
}

std::optional<TunedChoice> CLTuner::stored_choice(const Request& request) const {
    if (file_.empty()) {
        return std::nullopt;
    }
    const auto* fused = std::get_if<Fused>(&request.op);
    return fused != nullptr && fused->hosts.size() == 1 && !fused->concatenates_in_place
               ? stored_choice(HostRequest(request, fused->hosts[0]).request())
               : file_.find(config_id(request));
}

KernelPtr CLTuner::prepare(const Request& request) const {
    Variants variants = variants_for(context_, request);
    const std::optional<TunedChoice> choice = stored_choice(request);
    if (!choice) {
        return first_contact_.choose(request, variants);
    }
    const auto others = std::ranges::stable_partition(
        variants, [&](const Variant& variant) { return variant.name == choice->variant; });
    if (others.begin() != variants.begin()) {
        variants[0].race.clear();  // It has won a better one.
    }
    KernelPtr kernel = first_contact_.choose(request, variants);
    for (CLKernel* launch : launches_of(*kernel)) {
        if (const auto hints = choice->launches.find(launch->config_id());
            hints != choice->launches.end()) {
            apply(hints->second, *launch);
        }
    }
    return kernel;
}

void CLTuner::build_programs(std::span<const Request> requests) const {
    std::vector<Job> jobs;
    for (const Request* request : distinct(requests)) {
        jobs.emplace_back([this, request] { prepare(rehearsal_of(*request)); });
    }
    run_side_by_side(context_, jobs);
}

void CLTuner::require_named_file() const {
    if (std::error_code ignored; named_ && !std::filesystem::exists(file_.path(), ignored)) {
        fail(ErrorCode::bad_file, "the tuning file {} does not exist", path_context(file_.path()));
    }
}

void CLTuner::tune(std::span<const Request> requests, const TuningOptions& options,
                   Backend& reference) {
    if (file_.damage()) {
        throw Error(*file_.damage());
    }
    // Fused steps take the choices of their hosts, which are tuned each by itself.
    std::deque<HostRequest> hosts;
    std::vector<Request> plain;
    for (const Request& request : requests) {
        if (const auto* fused = std::get_if<Fused>(&request.op)) {
            for (const NodeId host : fused->hosts) {
                plain.push_back(hosts.emplace_back(request, host).request());
                plain.back().fused_steps = nullptr;
            }
        } else {
            plain.push_back(request);
        }
    }
    std::vector<const Request*> open = distinct(plain);
    std::erase_if(open, [&](const Request* r) {
        return stored_choice(*r).value_or(TunedChoice{}).mode >= options.mode;
    });

    const Stopwatch stopwatch(tuning_clock);
    TuningProgress progress{.total = static_cast<int>(open.size())};
    bool stopped = false;
    const auto go_on = [&] {
        const bool wanted = !options.on_progress || options.on_progress(progress);
        stopped = stopped || !wanted ||
                  (options.budget_seconds > 0 && stopwatch.seconds() > options.budget_seconds);
        return !stopped;
    };

    // The defaults are built with no notes, so that none is ever declined.
    build_programs(requests);
    build_programs(plain);
    const CLCompileContext::CrashGuard guard(context_.compiler);
    for (auto request = open.begin(); request != open.end() && go_on(); ++request) {
        const Request bare = rehearsal_of(**request);
        std::vector<Job> jobs;
        for (const Variant& variant : variants_for(context_, bare)) {
            if (jobs.size() < variants_to_try(options.mode)) {
                jobs.emplace_back(variant.build);
            }
        }
        run_side_by_side(context_, jobs);

        const std::optional<SearchResult> found =
            search(context_, reference, **request, options.mode, go_on);
        if (stopped) {
            return;  // Half a search must not pass for a whole one.
        }
        ++progress.done;
        if (found) {
            file_.store(found->result.config_id, found->choice);
            progress.result = &found->result;
            go_on();
            progress.result = nullptr;
        }
    }
}

}  // namespace tandem::opencl
