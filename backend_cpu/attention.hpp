// What the attention kernels share: finding each head's tensors, and the keys that a query
// sees.
#pragma once

#include <algorithm>
#include <limits>

#include "drivers.hpp"

namespace tandem::cpu {

/// Keys and values keep the type that the request has. Queries and the output are f32, unless it
/// multiplies in bf16.
class AttentionKernel : public Kernel {
protected:
    static constexpr float infinity = std::numeric_limits<float>::infinity();

    AttentionKernel(const Context& context, const Request& request);

    /// One query's row of each. Either may be null.
    struct Masks {
        const float* shifts;
        const std::uint8_t* kept;
    };

    struct KeyRange {
        int64_t first;
        int64_t end;
    };

    bool hides() const { return op_.rule == Attention::Rule::hide; }
    bool is_narrow() const { return widen_ != nullptr; }

    int64_t length_of(const Arguments& arguments, int64_t batch) const;
    KeyRange reach_of(int64_t query, int64_t length) const;
    Masks masks_of(const Arguments& arguments, int64_t batch, int64_t head, int64_t query) const;
    /// -infinity if there are none.
    float sink_of(const Arguments& arguments, int64_t head) const;

    template <class T = float>
    static T* head_at(Place place, const AttentionGeometry::Strides& strides, int64_t batch,
                      int64_t head) {
        return address<T>(place) + strides.first + batch * strides.batch + head * strides.head;
    }

    /// Some keys, which are input 1, or values. 16-bit ones are widened into `scratch`.
    HeadRows rows_of(const Arguments& arguments, size_t input, int64_t batch, int64_t kv_head,
                     KeyRange keys, float* scratch) const;

    void scale_by(float factor, float* values, int64_t count) const;
    /// Applies any soft cap to scores that have been scaled.
    void cap(float* scores, int64_t count) const;
    /// Masks the scores of the keys from `first` on.
    void mask(float* scores, const Masks& masks, int64_t first, int64_t count) const;

    const IsaTable& isa_;
    const Threads& threads_;
    Attention op_;
    AttentionGeometry g_;
    MapFunction shift_;  ///< Adds a mask to scores, by the operator's rule.

private:
    bool shared_length_;
    MapFunction widen_;
    MapFunction multiply_;
    MapFunction tanh_;
};

KernelPtr flash_attention(const Context& context, const Request& request);

/// For a processor that multiplies bf16.
KernelPtr bf16_attention(const Context& context, const Request& request);

/// For one query, split over the keys.
KernelPtr decoding_attention(const Context& context, const Request& request);

}  // namespace tandem::cpu
