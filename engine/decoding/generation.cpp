#include <algorithm>

#include "decoding/decoder_state.hpp"
#include "decoding/sampler.hpp"
#include "functions/axes.hpp"

namespace tandem {

struct Generation::State {
    Decoder decoder;
    GenerateOptions options;
    TokenSampler sampler;
    std::vector<int64_t> pending;  ///< The tokens yet to be run. There are none at the end.
    int64_t given = 0;
    int64_t length = 0;  ///< The decoder's, as this left it.
};

Generation Decoder::generate(const std::vector<int64_t>& prompt, const GenerateOptions& options) {
    State& state = Internals::of(*this);
    return in_context("", [&] {
        require(!prompt.empty(), "a prompt needs at least one token");
        require(options.max_new_tokens.value_or(0) >= 0, "max_new_tokens cannot be {}",
                options.max_new_tokens.value_or(0));
        const std::scoped_lock lock(state.mutex);
        state.check_tokens({prompt, {std::vector(prompt.size(), true)}});
        const auto made = std::make_shared<Generation::State>(Generation::State{
            *this, options, {state.plan.device(), state.inputs.vocabulary, options}, prompt});
        made->options.stop = options.stop ? *options.stop : end_tokens();
        made->length = std::ssize(state.sequences.tokens);
        made->sampler.saw(state.sequences.tokens);
        return Generation(made);
    });
}

Generation Decoder::generate(const Tensor& prompt, const GenerateOptions& options) {
    const Shape& shape = prompt.shape();
    require(
        is_integer(prompt.dtype()) && (shape.rank() == 1 || (shape.rank() == 2 && shape[0] == 1)),
        "a prompt must be integers [tokens] or [1, tokens], not {}", prompt.type());
    return generate(integers_of(prompt), options);
}

std::optional<int64_t> Generation::next() try {
    require(state_ != nullptr, "the Generation was moved from");
    State& own = *state_;
    Internals::DecoderState& decoder = Internals::of(own.decoder);
    const std::scoped_lock lock(decoder.mutex);
    const bool is_full = own.length == decoder.options.capacity;
    if (own.pending.empty() || own.given == own.options.max_new_tokens ||
        (is_full && !own.options.max_new_tokens)) {
        return std::nullopt;
    }
    require(own.length == std::ssize(decoder.sequences.tokens),
            "the decoder has been used since this generation's last token");
    const Tokens tokens{own.pending, {std::vector(own.pending.size(), true)}};
    decoder.check_tokens(tokens);
    own.sampler.saw(own.pending);

    Tensor choice;
    Internals::DecoderState::Sequences next = decoder.sequences;
    decoder.extend(
        next, tokens,
        {own.options.run,
         [&](const Tensor& logits) { choice = own.sampler.start(logits, decoder.runner); },
         decoder.runner});
    const int64_t token = TokenSampler::token_of(choice);
    own.pending.assign(std::ranges::count(own.options.stop.value(), token) > 0 ? 0 : 1, token);
    own.length = std::ssize(next.tokens);
    ++own.given;
    decoder.sequences = std::move(next);
    return token;
} catch (const std::exception&) {
    rethrow_in_context("");
}

}  // namespace tandem
