// Language models, as --prompt-tokens and --new-tokens run them.
#pragma once

#include "options.hpp"

namespace tandem::cli {

inline bool decodes(const Options& options) {
    return options.prompt_tokens > 0 || options.new_tokens > 0 || options.capacity > 0;
}

/// A decoder with a seeded prompt.
struct Decoding {
    Decoding(const Model& model, const Device& device, const CompileOptions& compile,
             const Options& options);

    /// Starts afresh. The prompt gives the first token, and `new_tokens` more follow.
    Generation start();

    std::int64_t new_tokens;
    Decoder decoder;
    std::vector<std::int64_t> prompt;
};

ExitCode bench_decoding(const Options& options);

}  // namespace tandem::cli
