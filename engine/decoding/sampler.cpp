#include "decoding/sampler.hpp"

#include <cmath>

#include "functions/axes.hpp"
#include "plan_state.hpp"

namespace tandem {

TokenSampler::TokenSampler(Device device, int64_t vocabulary, const GenerateOptions& options)
    : device_(std::move(device)),
      vocabulary_(vocabulary),
      temperature_(options.temperature.value_or(options.top_k != 0 || options.top_p != 1 ? 1 : 0)),
      top_k_(std::min(options.top_k, vocabulary)),
      top_p_(options.top_p),
      penalty_(options.repetition_penalty),
      random_(options.seed ? *options.seed : std::random_device()()),
      seen_(Tensor::full(device_, {DType::boolean, {penalty_ != 1 ? vocabulary : 0}}, false)),
      draw_(allocate_tensor(device_, {DType::f32})) {
    require(temperature_ >= 0 && std::isfinite(temperature_), "the temperature cannot be {}",
            temperature_);
    require(top_k_ >= 0, "top_k cannot be {}", top_k_);
    require(top_p_ > 0 && top_p_ <= 1, "top_p must be above 0 and at most 1, not {}", top_p_);
    require(penalty_ > 0 && std::isfinite(penalty_), "the repetition penalty cannot be {}",
            penalty_);
    require(vocabulary < 1 << 24, "a vocabulary of {} is too large to sample from", vocabulary);
}

void TokenSampler::saw(std::span<const int64_t> tokens) {
    for (const int64_t token : tokens.first(penalty_ != 1 ? tokens.size() : 0)) {
        buffer_of(seen_)->write(token, std::array{std::byte{1}});
    }
}

/// Positions are floats, so that logits that are not finite can make the result NaN.
Tensor TokenSampler::choose(const std::vector<Tensor>& inputs) const {
    Tensor x = flattened(as(inputs[0], DType::f32));
    if (penalty_ != 1) {
        x = where(inputs[1], where(less(x, 0), x * penalty_, x / penalty_), x);
    }
    const auto first_that_is_not = [](const Tensor& flags) {
        const int64_t count = flags.shape()[0];
        return min(where(flags, count - 1, cast(iota(flags.device(), count), DType::f32)));
    };
    const Tensor top = max(x);
    if (temperature_ == 0 || top_k_ == 1) {
        return top * 0 + first_that_is_not(less(x, top));
    }

    const bool sorts = top_k_ > 0 || top_p_ < 1;
    const TopK best = sorts ? top_k(x, top_k_ > 0 ? top_k_ : vocabulary_) : TopK{x, {}};
    const Tensor shares = softmax((best.values - top) / temperature_);
    const Tensor totals = cumsum(shares, 0);
    const Tensor kept = max(top_p_ < 1 ? where(less(totals - shares, top_p_), totals, 0) : totals);
    const Tensor place = first_that_is_not(less_equal(totals, kept * inputs[2]) | equal(shares, 0));
    return top * 0 +
           (sorts ? cast(pick(best.indices, cast(place, DType::i64), 0), DType::f32) : place);
}

Tensor TokenSampler::start(const Tensor& logits, const StepRunner& runner) {
    if (!plan_) {
        const auto function = [this](const std::vector<Tensor>& inputs) {
            return std::vector{choose(inputs)};
        };
        plan_ =
            Model::trace(function, {logits.type(), seen_.type(), draw_.type()}).compile(device_);
    }
    if (temperature_ > 0) {
        draw_.write(std::array{static_cast<float>(random_() >> 41) * 0x1p-23F});
    }
    return Internals::of(*plan_).run({logits, seen_, draw_}, {.runner = runner})[0];
}

int64_t TokenSampler::token_of(const Tensor& choice) {
    const float token = choice.to_vector<float>()[0];
    require(!std::isnan(token),
            "the model's logits are not finite. If it is in f16, `tandem check` names the step "
            "that overflows");
    return static_cast<int64_t>(token);
}

}  // namespace tandem
