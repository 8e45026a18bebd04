#include "tuning/search.hpp"

#include <algorithm>
#include <cmath>

#include "config_id.hpp"
#include "tuning/search_space.hpp"
#include "vetting/test_bench.hpp"

namespace tandem::opencl {
namespace {

constexpr double sample_seconds = 400e-6;  // Long beside the wait at its end.
constexpr int most_runs = 48;
constexpr int duel_rounds = 7;
constexpr size_t finalists = 3;
constexpr double least_gain = 0.03;

double median(std::vector<double> values) {
    std::sort(values.begin(), values.end());
    return values[values.size() / 2];
}

/// Something to time: a kernel, or other hints for one that `select` puts in place.
struct Candidate {
    std::string name;
    std::shared_ptr<Kernel> kernel;
    std::function<void()> select = [] {};
    double seconds = 0;
};

class Search {
public:
    Search(CLContext& context, Backend& reference, const Request& request, TuningMode mode,
           const std::function<bool()>& go_on)
        : context_(context),
          bench_(context.backend, reference, request),
          go_on_(go_on),
          found_{{mode}, {config_id(request)}} {}

    std::optional<SearchResult> run() {
        const Variants variants = variants_for(context_, bench_.request());
        auto next = variants.begin();
        std::optional<Candidate> best;
        while (!best && next != variants.end()) {
            best = first_right(*next++);
        }
        if (!best) {
            if (wrong_) {
                fail(ErrorCode::device_failure, "{}: no kernel agrees with the CPU on this device",
                     found_.result.config_id);
            }
            return std::nullopt;
        }
        runs_ = static_cast<int>(std::clamp<double>(sample_seconds / sample(*best), 1, most_runs));
        best->seconds = median({sample(*best), sample(*best), sample(*best)});
        found_.result.default_ms = 1e3 * best->seconds;

        std::vector<Candidate> rivals;
        for (size_t tried = 1;
             next != variants.end() && tried < variants_to_try(found_.choice.mode);
             ++next, ++tried) {
            consider(*best, rivals, [&] { return Candidate{next->name, next->build()}; });
        }
        settle(*best, rivals);
        found_.choice.variant = found_.result.choice = best->name;
        for (CLKernel* launch : launches_of(*best->kernel)) {
            tune_launch(*best, *launch);
        }
        found_.result.tuned_ms = 1e3 * best->seconds;
        return found_;
    }

private:
    /// A candidate's failure is only its own, unless the device is lost: then the next call throws.
    template <class Body>
    bool survives(Body body) {
        try {
            if (body()) {
                return true;
            }
            wrong_ = true;
        } catch (const Error&) {
            context_.backend.finish();
        }
        ++found_.result.rejected;
        return false;
    }

    std::optional<Candidate> first_right(const Variant& variant) {
        ++found_.result.candidates;
        Candidate candidate{variant.name, nullptr};
        const bool right = survives(
            [&] { return bench_.mistakes_of(*(candidate.kernel = variant.build())) == 0; });
        return right ? std::optional(candidate) : std::nullopt;
    }

    double sample(const Candidate& candidate) {
        candidate.select();
        return bench_.seconds_of(*candidate.kernel, runs_);
    }

    /// Gives a candidate a warm-up and a first timing, and keeps it if it is among the fastest few.
    void consider(const Candidate& best, std::vector<Candidate>& rivals,
                  const std::function<Candidate()>& make) {
        if (!go_on_()) {
            return;
        }
        ++found_.result.candidates;
        survives([&] {
            Candidate rival = make();
            rival.select();
            bench_.seconds_of(*rival.kernel, 1);
            // One run shows a hopeless candidate, whose full sample could take very long.
            if (bench_.seconds_of(*rival.kernel, 1) < 2 * best.seconds * runs_) {
                rival.seconds = sample(rival);
                if (rival.seconds < 1.25 * best.seconds) {
                    rival.seconds = median({rival.seconds, sample(rival), sample(rival)});
                    rivals.push_back(std::move(rival));
                }
            }
            return true;
        });
        std::ranges::stable_sort(rivals, {}, &Candidate::seconds);
        rivals.resize(std::min(rivals.size(), finalists));
    }

    /// Each rival is timed in turns with the best so far. It takes its place only if it is right,
    /// and wins by more than both `least_gain` and the scatter of the timings.
    void settle(Candidate& best, const std::vector<Candidate>& rivals) {
        for (const Candidate& rival : rivals) {
            if (rival.seconds >= best.seconds) {
                continue;
            }
            std::vector<double> ratios(duel_rounds);
            std::generate(ratios.begin(), ratios.end(),
                          [&] { return sample(rival) / sample(best); });
            const double ratio = median(ratios);
            for (double& value : ratios) {
                value = std::abs(value - ratio);
            }
            const auto is_right = [&] {
                rival.select();
                return bench_.mistakes_of(*rival.kernel) == 0;
            };
            if (1 - ratio > std::max(least_gain, 2 * median(ratios)) && survives(is_right)) {
                const double seconds = best.seconds * ratio;
                best = rival;
                best.seconds = seconds;
            }
        }
        best.select();
    }

    void tune_launch(Candidate& best, CLKernel& launch) {
        const auto current = [&] { return LaunchHints{launch.lws_hint(), launch.wbsm_hint()}; };
        const auto with = [&](const LaunchHints& hints) {
            return Candidate{best.name, best.kernel, [&launch, hints] { apply(hints, launch); },
                             best.seconds};
        };
        const auto choose_among = [&](const std::vector<LaunchHints>& choices) {
            best = with(current());
            std::vector<Candidate> rivals;
            for (const LaunchHints& hints : choices) {
                consider(best, rivals, [&] { return with(hints); });
            }
            settle(best, rivals);
        };

        const LaunchHints before = current();
        std::vector<LaunchHints> choices;
        if (launch.required_group() == 0) {
            for (const WorkSize& local :
                 local_sizes(found_.choice.mode, CLKernel::gws_from_window(launch.window()),
                             group_limits(launch), launch.preferred_multiple(),
                             launch.takes_dummy_work_items())) {
                choices.push_back({local});
            }
        }
        choose_among(choices);
        if (context_.options.batch_size_modifier) {
            choices.clear();
            for (const int modifier : batch_size_modifiers(found_.choice.mode)) {
                choices.push_back({launch.lws_hint(), modifier});
            }
            choose_among(choices);
        }
        if (const LaunchHints after = current(); after != before) {
            found_.choice.launches[launch.config_id()] = after;
            found_.result.choice += fmt::format(", local {}", fmt::join(after.local, "x"));
            found_.result.choice += after.batch_size_modifier != 0
                                        ? fmt::format(" batch {:+}", after.batch_size_modifier)
                                        : "";
        }
    }

    CLContext& context_;
    TestBench bench_;
    const std::function<bool()>& go_on_;
    SearchResult found_;
    int runs_ = 2;  ///< In one sample.
    bool wrong_ = false;
};

}  // namespace

std::optional<SearchResult> search(CLContext& context, Backend& reference, const Request& request,
                                   TuningMode mode, const std::function<bool()>& go_on) {
    return Search(context, reference, request, mode, go_on).run();
}

}  // namespace tandem::opencl
