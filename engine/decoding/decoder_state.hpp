#pragma once

#include "decoding/decoder_inputs.hpp"
#include "plan_state.hpp"

namespace tandem {

/// One run of the model, as the cross-check is shown it.
struct DecoderCall {
    std::vector<Tensor> inputs;  ///< All the model's, and so its pasts too.
    std::vector<Tensor> outputs;
    std::optional<int64_t> row;  ///< The one token that the logits are for, unless all are.
};

struct Decoder::State {
    State(Plan handle, DecoderOptions given);

    /// All that a call changes. The store's rows past the length are no part of it.
    struct Sequences {
        Padding padding{};
        std::vector<int64_t> tokens{};  ///< Of the first sequence.
        KvStore store{};
        /// If there are any, the caches are these and not the store.
        std::vector<Tensor> presents{};
        std::map<size_t, Tensor> encoder_caches{};
    };

    /// What a call is to do beside running the model.
    struct Wishes {
        const RunOptions& options;
        /// If it is set, only the last token's logits are worked out, and it is given those while
        /// the device is still at work.
        std::function<void(const Tensor&)> with_last_logits{};
        StepRunner runner{};
    };

    /// Throws unless they can follow the sequences as they are.
    void check_tokens(const Tokens& tokens) const;

    /// Runs the model on more tokens. Only `next` and the rows past the length are changed.
    std::vector<Tensor> extend(Sequences& next, const Tokens& tokens, const Wishes& wishes) const;

    PlanInfo prepare_token() const;

    const Plan plan;
    const DecoderOptions options;
    Internals::PlanState& engine;
    const std::shared_ptr<const CachedSteps> steps;
    const DecoderInputs inputs;

    Mutex mutex;
    Sequences sequences;

    // For the cross-check.
    StepRunner runner;
    std::function<void(const DecoderCall&)> observe;

private:
    struct Piece;
    int64_t padded_count(int64_t tokens, int64_t past, bool may_pad) const;
    std::optional<Piece> run_cached(Sequences& next, const Chunk& chunk, bool is_last,
                                    const Wishes& wishes) const;
    Piece run_exact(Sequences& next, const Chunk& chunk, const Wishes& wishes) const;
    std::vector<Tensor> pasts_of(const Sequences& from, int64_t batch, int64_t length) const;
};

}  // namespace tandem
