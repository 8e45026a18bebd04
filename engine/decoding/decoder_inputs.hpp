// What a Decoder gives a model beside its caches: masks, positions, and the user's other inputs.
#pragma once

#include "decoding/ports.hpp"

namespace tandem {

/// For each sequence, which of its tokens are real. They all have one length.
using Padding = std::vector<std::vector<bool>>;

/// Ids [batch, count] on the host, and which of them are real.
struct Tokens {
    std::vector<int64_t> ids;
    Padding real;

    int64_t batch() const { return std::ssize(real); }
    int64_t count() const { return std::ssize(real.front()); }
};

/// The part of a call's tokens that one run of the model takes.
struct Chunk {
    const Padding& earlier;  ///< Before the call.
    const Tokens& tokens;
    int64_t first;
    int64_t count;
    int64_t padded;  ///< With the tokens that are added after them, which are soon forgotten.

    int64_t past() const { return std::ssize(earlier.front()) + first; }
};

class DecoderInputs {
public:
    /// Traces the model once, to learn what it does not declare.
    DecoderInputs(const Model& model, DecoderPorts ports,
                  const std::map<std::string, Tensor>& given, const Device& device, Device cpu);

    /// The model's inputs, with its pasts empty and of no length.
    std::vector<Tensor> for_chunk(const Chunk& chunk,
                                  const std::map<size_t, Tensor>& encoder_caches) const;

    /// The type of a past with no length.
    TensorType empty_past(size_t input, int64_t batch) const;

    /// The batch that the other inputs are for, or else 1.
    int64_t usual_batch() const { return usual_batch_; }

    int64_t vocabulary = 0;
    bool has_all_logits = true;  ///< And not only the last token's.
    /// The model takes the sum of a sequence's mask as its length. So its real tokens must come
    /// first, and each sequence grows from its own length.
    bool pads_on_right = false;
    int64_t most_tokens = INT64_MAX;  ///< In a run with a past.

private:
    void take_given(const std::map<std::string, Tensor>& given, const Device& device);
    void learn_from_trace();
    Tensor integers(size_t input, const Shape& shape, const std::vector<int64_t>& values) const;

    Model model_;
    DecoderPorts ports_;
    Device cpu_;
    std::vector<Tensor> given_;
    std::map<size_t, TensorType> pasts_;
    int64_t usual_batch_ = 1;
};

}  // namespace tandem
