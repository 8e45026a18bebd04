#include "decoding/kv_store.hpp"

#include "functions/axes.hpp"

namespace tandem {

KvStore allocate_store(const Device& device, TensorTypes types, KvStore at_hand) {
    if (!std::ranges::equal(at_hand, types, {}, &Tensor::type)) {
        at_hand.clear();
        for (const TensorType& type : types) {
            at_hand.push_back(allocate_tensor(device, type));
        }
    }
    return at_hand;
}

void write_store(const KvStore& store, const std::vector<Tensor>& caches) {
    const Device& device = store.front().device();
    Backend& backend = backend_of(device);
    const Tensor start = tensor_of(device, Integers{0});
    std::vector<TensorType> prepared;
    KernelPtr kernel;
    for (const size_t half : {0, 1}) {
        for (size_t layer = 0; layer < store.size(); ++layer) {
            const Tensor& given = caches[2 * layer + half];
            if (given.shape().count() == 0) {
                continue;
            }
            const Tensor rows = as(share_memory(given.device(), device) ? given : given.to(device),
                                   store[layer].dtype());
            const std::vector types{store[layer].type(), rows.type(), start.type()};
            if (types != prepared) {
                const Op op = UpdateRows{.first_head = half == 0 ? 0 : rows.shape()[1]};
                kernel = backend.prepare({op, types, infer(op, types)});
                prepared = types;
            }
            const BufferPtr source = usable_buffer(rows);
            const Place cache{buffer_of(store[layer]).get()};
            backend.run_once(*kernel,
                             std::array{cache, Place{source.get()}, Place{buffer_of(start).get()}},
                             cache);
        }
        prepared.clear();
    }
}

Tensor read_store(const KvStore& store, size_t cache, int64_t length, DType dtype) {
    const Tensor& layer = store[cache / 2];
    const int64_t heads = layer.shape()[1] / 2;
    const int64_t first = cache % 2 == 0 ? 0 : heads;
    return as(slice(layer, {{1, first, first + heads}, {2, 0, length}}), dtype);
}

bool read_store_into(const KvStore& store, const std::vector<Tensor>& targets) {
    for (size_t cache = 0; cache < targets.size(); ++cache) {
        const Tensor& layer = store[cache / 2];
        if (!is_host(layer.device()) || !is_host(targets[cache].device()) ||
            layer.dtype() != targets[cache].dtype()) {
            return false;
        }
    }
    backend_of(store[0].device()).for_each(std::ssize(targets), [&](int64_t cache) {
        const Tensor& layer = store[cache / 2];
        const Shape& shape = targets[cache].shape();
        const size_t row_bytes = shape[3] * size_of(layer.dtype());
        const size_t head_bytes = shape[2] * row_bytes;
        const std::span bytes = host_buffer_of(targets[cache])->bytes();
        const BufferPtr source = buffer_of(layer);
        for (int64_t i = 0; i < shape[0] * shape[1]; ++i) {
            const size_t head = (i / shape[1] * 2 + cache % 2) * shape[1] + i % shape[1];
            source->read(head * layer.shape()[2] * row_bytes,
                         bytes.subspan(i * head_bytes, head_bytes));
        }
    });
    return true;
}

}  // namespace tandem
