// A KV store has a tensor [batch, the keys' heads and then the values', capacity, head_dim] for
// each layer. These move between that and a model's own pasts and presents.
#pragma once

#include "tensor_memory.hpp"

namespace tandem {

using KvStore = std::vector<Tensor>;

/// Uninitialised, unless a store of these types is at hand.
KvStore allocate_store(const Device& device, TensorTypes types, KvStore at_hand = {});

/// Writes each layer's keys and values at the start of its tensor.
void write_store(const KvStore& store, const std::vector<Tensor>& caches);

/// A copy of the first rows of one cache.
Tensor read_store(const KvStore& store, size_t cache, int64_t length, DType dtype);

/// Fills a tensor for each cache, if they are of the store's type and all are on the CPU.
bool read_store_into(const KvStore& store, const std::vector<Tensor>& targets);

}  // namespace tandem
