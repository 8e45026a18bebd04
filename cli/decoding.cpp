#include "decoding.hpp"

#include <algorithm>
#include <random>

#include "common.hpp"
#include "inputs.hpp"
#include "json.hpp"
#include "output.hpp"
#include "profile.hpp"

namespace tandem::cli {
namespace {

DecoderOptions decoder_options(const Model& model, const Device& device, const Options& options) {
    const std::int64_t all = std::max<std::int64_t>(options.prompt_tokens, 1) +
                             std::max<std::int64_t>(options.new_tokens, 1);
    return {options.capacity > 0 ? options.capacity : std::max(DecoderOptions().capacity, all),
            named_inputs(model, device, options)};
}

double median_of(std::vector<double> values) {
    std::ranges::sort(values);
    return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

}  // namespace

Decoding::Decoding(const Model& model, const Device& device, const CompileOptions& compile,
                   const Options& options)
    : new_tokens(std::max<std::int64_t>(options.new_tokens, 1)),
      decoder(model.compile(device, compile), decoder_options(model, device, options)),
      prompt(std::max<std::int64_t>(options.prompt_tokens, 1)) {
    std::mt19937 random(options.seed);
    std::ranges::generate(
        prompt, [&] { return static_cast<std::int64_t>(random()) % decoder.vocabulary(); });
}

Generation Decoding::start() {
    decoder.truncate(0);
    return decoder.generate(
        prompt, {.max_new_tokens = new_tokens + 1, .stop = std::vector<std::int64_t>()});
}

ExitCode bench_decoding(const Options& options) {
    const Device device = open_device(options);
    std::optional<Model> model;
    const double load_ms = milliseconds_of([&] { model = Model::load(options.model); });
    std::optional<Decoding> decoding;
    std::vector<double> prompt_ms;
    std::vector<double> tokens_ms;
    const auto run = [&] {
        Generation tokens = decoding->start();
        prompt_ms.push_back(milliseconds_of([&] { tokens.next(); }));
        tokens_ms.push_back(milliseconds_of([&] {
            while (tokens.next()) {
            }
        }));
        return prompt_ms.back() + tokens_ms.back();
    };
    const double first_ms = milliseconds_of([&] {
        decoding.emplace(*model, device, options.compile, options);
        run();
    });
    const PlanInfo info = decoding->decoder.prepare();
    prompt_ms.clear();
    tokens_ms.clear();
    for (double total = 0; options.runs > 0 ? std::ssize(tokens_ms) < options.runs
                                            : tokens_ms.size() < 3 || total < 1000;) {
        total += run();
    }
    const double prompt_rate =
        1e3 * static_cast<double>(decoding->prompt.size()) / median_of(prompt_ms);
    const double rate = 1e3 * static_cast<double>(decoding->new_tokens) / median_of(tokens_ms);
    const double compile_ms = std::max(first_ms - median_of(prompt_ms) - median_of(tokens_ms), 0.0);

    std::vector<StepProfile> steps;
    if (!options.trace_file.empty()) {
        decoding->decoder.truncate(decoding->decoder.length() - 1);
        steps = median_profile([&] { return decoding->decoder.profile(0); });
        write_trace(options.trace_file, device, steps);
    }
    if (options.json) {
        print_json({{"device", device.info().id},
                    {"prompt_tokens_per_s", prompt_rate},
                    {"tokens_per_s", rate},
                    {"runs", tokens_ms.size()},
                    {"load_ms", load_ms},
                    {"compile_ms", compile_ms},
                    {"launches", info.launches},
                    {"recompiles_for", info.recompiles_for ? Json(*info.recompiles_for) : Json()},
                    {"steps", json_of(steps)},
                    {"kinds", kinds_of(steps)}});
        return success;
    }
    fmt::print("{}\n  the prompt at {:.0f} tokens/s and new tokens at {:.1f}, in {} runs\n",
               describe(device), prompt_rate, rate, tokens_ms.size());
    fmt::print("  load {:.0f} ms, compile {:.0f} ms, {} launches for a token\n", load_ms,
               compile_ms, info.launches);
    if (info.recompiles_for) {
        fmt::print("  It is compiled for each length of its cache: {}\n", *info.recompiles_for);
    }
    if (!steps.empty()) {
        print_profile(steps);
    }
    return success;
}

}  // namespace tandem::cli
