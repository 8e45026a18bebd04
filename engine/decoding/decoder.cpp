#include "decoding/decoder_state.hpp"
#include "functions/axes.hpp"
#include "model_source.hpp"

namespace tandem {
namespace {

Tokens tokens_of(const Tensor& ids, const std::optional<Tensor>& mask) {
    const Shape& shape = ids.shape();
    require(is_integer(ids.dtype()) && shape.rank() == 2 && shape.count() > 0,
            "the ids must be integers [batch, tokens] with at least one token, not {}", ids.type());
    require(!mask || mask->shape() == shape, "the mask must have the ids' shape, {}", shape);
    Tokens tokens{integers_of(ids), Padding(shape[0], std::vector(shape[1], true))};
    const Integers flags = mask ? integers_of(as(*mask, DType::boolean)) : Integers();
    for (int64_t i = 0; i < std::ssize(flags); ++i) {
        tokens.real[i / shape[1]][i % shape[1]] = flags[i] != 0;
    }
    return tokens;
}

}  // namespace

Decoder::Decoder(const Plan& plan, const DecoderOptions& options)
    : state_(in_context("", [&] { return std::make_shared<State>(plan, options); })) {}

std::vector<Tensor> Decoder::run(const Tensor& ids, const std::optional<Tensor>& mask,
                                 const RunOptions& options) {
    State& state = Internals::of(*this);
    return in_context("", [&] {
        const Tokens tokens = tokens_of(ids, mask);
        const std::scoped_lock lock(state.mutex);
        state.check_tokens(tokens);
        State::Sequences next = state.sequences;
        std::vector<Tensor> outputs = state.extend(next, tokens, {options});
        state.sequences = std::move(next);
        return outputs;
    });
}

void Decoder::truncate(int64_t length) {
    State& state = Internals::of(*this);
    const std::scoped_lock lock(state.mutex);
    State::Sequences& sequences = state.sequences;
    require(length >= 0 && length <= std::ssize(sequences.tokens),
            "the cache has {} tokens, and cannot be cut to {}", sequences.tokens.size(), length);
    sequences.tokens.resize(length);
    for (std::vector<bool>& row : sequences.padding) {
        row.resize(length);
    }
}

int64_t Decoder::length() const {
    State& state = Internals::of(*this);
    const std::scoped_lock lock(state.mutex);
    return std::ssize(state.sequences.tokens);
}

int64_t Decoder::capacity() const { return Internals::of(*this).options.capacity; }

int64_t Decoder::vocabulary() const { return Internals::of(*this).inputs.vocabulary; }

std::vector<int64_t> Decoder::end_tokens() const {
    return Internals::of(Internals::of(*this).engine.model).end_tokens();
}

PlanInfo Decoder::prepare() const {
    return in_context("", [&] { return Internals::of(*this).prepare_token(); });
}

std::vector<StepProfile> Decoder::profile(int64_t token) const {
    State& state = Internals::of(*this);
    const std::scoped_lock lock(state.mutex);
    const size_t batch = state.sequences.tokens.empty() ? state.inputs.usual_batch()
                                                        : state.sequences.padding.size();
    const Tokens tokens{Integers(batch, token), Padding(batch, {true})};
    state.check_tokens(tokens);
    const auto timer = backend_of(state.plan.device()).make_timer();
    std::vector<StepProfile> steps;
    State::Sequences scratch = state.sequences;
    state.extend(
        scratch, tokens,
        {.options = {},
         .runner = {[&](const Step& step, const StepInfo& info, const Arguments& arguments) {
             steps.push_back({info, 1e3 * timer->seconds_of(*step.kernel, arguments)});
         }}});
    return steps;
}

}  // namespace tandem
