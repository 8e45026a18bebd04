// Language models: running a few tokens at a time, with the KV cache kept on the device.
#pragma once

#include <iterator>
#include <map>
#include <tandem/check.hpp>

namespace tandem {

/// For a model whose inputs and outputs do not have their usual names. Any may be left empty.
struct DecoderNames {
    std::string ids{};
    std::string mask{};
    std::string positions{};
    std::string logits{};
    /// Each past with its present: a layer's keys, then its values, then the next layer's.
    std::vector<std::pair<std::string, std::string>> caches{};
};

struct DecoderOptions {
    std::int64_t capacity = 2048;  ///< The most tokens in a sequence.
    /// The model's other inputs, such as "encoder_hidden_states". They must not change.
    std::map<std::string, Tensor> inputs{};
    DecoderNames names{};
};

/// It is greedy, unless the temperature is above 0, or is left out while `top_k` or `top_p` is set.
struct GenerateOptions {
    /// With none, it goes on to a stop token or until the cache is full.
    std::optional<std::int64_t> max_new_tokens{};
    /// It ends after any of these. The default is the end tokens of the configuration files beside
    /// the model.
    std::optional<std::vector<std::int64_t>> stop{};
    std::optional<float> temperature{};
    std::int64_t top_k = 0;  ///< 0 means all.
    float top_p = 1;
    float repetition_penalty = 1;  ///< For every token of the sequence so far.
    std::optional<std::uint64_t> seed{};
    RunOptions run{};
};

/// New tokens, each of which is worked out when it is asked for. It is a range for one pass.
class TANDEM_API Generation {
public:
    /// None at the end.
    std::optional<std::int64_t> next();

    struct Iterator {
        using value_type = std::int64_t;
        using difference_type = std::ptrdiff_t;

        std::int64_t operator*() const { return token.value(); }
        Iterator& operator++() {
            token = generation->next();
            return *this;
        }
        void operator++(int) { ++*this; }
        bool operator==(std::default_sentinel_t) const { return !token; }

        Generation* generation;
        std::optional<std::int64_t> token;
    };

    Iterator begin() { return {this, next()}; }
    static std::default_sentinel_t end() { return {}; }

private:
    friend class Decoder;
    struct TANDEM_HIDDEN State;
    explicit Generation(std::shared_ptr<State> state) : state_(std::move(state)) {}

    std::shared_ptr<State> state_;
};

/// One batch of sequences in a language model. It is a shared handle. Many decoders may use one
/// plan, from as many threads. A call that fails or is cancelled leaves its decoder as it was.
class TANDEM_API Decoder {
public:
    explicit Decoder(const Plan& plan, const DecoderOptions& options = {});

    /// Appends ids [batch, n], and gives the logits [batch, n, vocabulary] and then any outputs
    /// that are not caches. The mask has the ids' shape, with 0 for padding.
    std::vector<Tensor> run(const Tensor& ids, const std::optional<Tensor>& mask = {},
                            const RunOptions& options = {});

    /// Forgets all but the first tokens.
    void truncate(std::int64_t length);

    /// Appends a prompt to one sequence, and continues it. The last token that it has given is not
    /// yet in the cache, so a later prompt starts with that one.
    Generation generate(const std::vector<std::int64_t>& prompt,
                        const GenerateOptions& options = {});
    Generation generate(const Tensor& prompt, const GenerateOptions& options = {});

    std::int64_t length() const;  ///< The tokens in the cache, with any padding.
    std::int64_t capacity() const;
    std::int64_t vocabulary() const;

    /// The stop tokens that `generate` has by default.
    std::vector<std::int64_t> end_tokens() const;

    /// Compiles the steps that make one new token, and describes them.
    PlanInfo prepare() const;

    /// Runs those steps on a token after the cache's, with a wait after each, and gives their
    /// times. The token is not kept.
    std::vector<StepProfile> profile(std::int64_t token) const;

private:
    friend Internals;
    struct TANDEM_HIDDEN State;

    std::shared_ptr<State> state_;
};

/// Generates greedily on a new decoder like this one, and checks each step that that runs, the
/// caches' updates too. After the first new token, the report has only the logits and what fails.
TANDEM_API CheckReport check(const Decoder& decoder, const std::vector<std::int64_t>& prompt,
                             std::int64_t new_tokens, const CheckOptions& options = {});

}  // namespace tandem
