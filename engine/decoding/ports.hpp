#pragma once

#include "kv_caches.hpp"

namespace tandem {

/// Which of a language model's inputs and outputs are which.
struct DecoderPorts {
    /// By their usual names, but for those that are given. Throws if the model is no decoder.
    static DecoderPorts of(const Model& model, const DecoderNames& names);

    /// By their usual names, if it is one.
    static std::optional<DecoderPorts> find(const Model& model);

    size_t ids = 0;
    size_t logits = 0;
    std::vector<CachePorts> caches;
    std::optional<size_t> mask;
    std::optional<size_t> positions;
    std::optional<size_t> cache_position;
    std::optional<size_t> has_past;     ///< Chooses the branch of a merged export.
    std::optional<size_t> logits_kept;  ///< How many of the last tokens have logits, or 0 for all.
    /// The encoder's keys and values, which a merged export makes in its first call.
    std::vector<CachePorts> encoder_caches;

    bool is_past(size_t input) const;
    bool is_present(size_t output) const;
    bool operator==(const DecoderPorts&) const = default;
};

}  // namespace tandem
