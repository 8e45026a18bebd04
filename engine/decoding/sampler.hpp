#pragma once

#include <random>

#include "executable.hpp"

namespace tandem {

/// Chooses a token from its logits, on their device, so that only one number comes back.
class TokenSampler {
public:
    /// Throws if an option is out of range.
    TokenSampler(Device device, int64_t vocabulary, const GenerateOptions& options);

    /// Notes a token for the repetition penalty.
    void saw(std::span<const int64_t> tokens);

    /// Starts the choice from logits [1, 1, vocabulary].
    Tensor start(const Tensor& logits, const StepRunner& runner);

    /// Waits for it. Throws if the logits were not finite.
    static int64_t token_of(const Tensor& choice);

private:
    Tensor choose(const std::vector<Tensor>& inputs) const;

    Device device_;
    int64_t vocabulary_;
    float temperature_;
    int64_t top_k_;
    float top_p_;
    float penalty_;
    std::mt19937_64 random_;
    Tensor seen_;
    Tensor draw_;
    std::optional<Plan> plan_;
};

}  // namespace tandem
