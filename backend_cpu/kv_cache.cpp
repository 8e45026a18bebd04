// What comes between a decoder's projections and its attention.
#include <atomic>
#include <cstring>

#include "drivers.hpp"

namespace tandem::cpu {
namespace {

/// `second` is how far a pair's second value is from its first in x, and `other` in the tables.
template <int64_t step>
void rotate_head(const float* x, const float* cosines, const float* sines, float* __restrict y,
                 int64_t pairs, int64_t second, int64_t table_step, int64_t other) {
    for (int64_t i = 0; i < pairs; ++i) {
        const float real = x[i * step];
        const float imaginary = x[i * step + second];
        const int64_t at = step == 1 ? i : i * table_step;
        y[i * step] = real * cosines[at] - imaginary * sines[at];
        y[i * step + second] = imaginary * cosines[at + other] + real * sines[at + other];
    }
}

}  // namespace

KernelPtr prepare_op(const Context& context, const Request& request, const UpdateRows& op) {
    const TensorType cache = request.output;
    const HeadsView rows = op.rows(request.inputs);
    const bool shared_offset = request.inputs[2].shape[0] == 1;
    return kernel_of("update rows", [=](const Arguments& arguments) {
        std::byte* output = address(arguments.output);
        if (arguments.output != arguments.inputs[0]) {
            std::memcpy(output, address(arguments.inputs[0]), cache.bytes());
        }
        const auto size = static_cast<int64_t>(size_of(cache.dtype));
        const int64_t heads = rows.shape[1];
        const int64_t count = rows.shape[2];
        const int64_t length = rows.shape[3];
        const auto write_head = [&](int64_t batch, int64_t head) {
            const int64_t offset = address<int64_t>(arguments.inputs[2])[shared_offset ? 0 : batch];
            if (offset < 0 || offset > cache.shape[2] - count) {
                if (arguments.fault.buffer != nullptr) {
                    std::atomic_ref(*address<int64_t>(arguments.fault))
                        .store(offset < 0 ? offset : std::max(offset, cache.shape[2]));
                }
                return;
            }
            const std::byte* from =
                address(arguments.inputs[1]) +
                (rows.strides.first + batch * rows.strides.batch + head * rows.strides.head) * size;
            const int64_t matrix = batch * cache.shape[1] + op.first_head + head;
            std::byte* to = output + (matrix * cache.shape[2] + offset) * length * size;
            const int64_t run = rows.strides.token == length ? count : 1;
            for (int64_t row = 0; row < count; row += run) {
                std::memcpy(to + row * length * size, from + row * rows.strides.token * size,
                            run * length * size);
            }
        };
        context.threads.split(Window::flat(rows.shape[0] * heads), count * length,
                              [&](const Window& piece) {
                                  for (int64_t i = piece[0].start; i < piece[0].end; ++i) {
                                      write_head(i / heads, i % heads);
                                  }
                              });
    });
}

KernelPtr prepare_op(const Context& context, const Request& request, const Rotary& op) {
    const int64_t width = request.output.shape[2];
    const int64_t rows = request.output.shape.count() / width;
    const int64_t columns = request.inputs[1].shape[2];
    const int64_t table_rows = request.inputs[1].shape.count() / columns;
    const bool for_each_value = columns != op.pairs;
    const int64_t second = op.interleaved ? 1 : op.pairs;
    return kernel_of("rotary", [=](const Arguments& arguments) {
        context.threads.split(Window::flat(rows), width, [&](const Window& piece) {
            for (int64_t row = piece[0].start; row < piece[0].end; ++row) {
                const float* x = address<float>(arguments.inputs[0]) + row * width;
                const float* cosines =
                    address<float>(arguments.inputs[1]) + row % table_rows * columns;
                const float* sines =
                    address<float>(arguments.inputs[2]) + row % table_rows * columns;
                float* y = address<float>(arguments.output) + row * width;
                std::copy_n(x, width, y);
                for (int64_t at = 0; at < op.heads * op.head_dim; at += op.head_dim) {
                    (op.interleaved ? rotate_head<2> : rotate_head<1>)(x + at, cosines, sines,
                                                                       y + at, op.pairs, second,
                                                                       for_each_value ? 2 : 1,
                                                                       for_each_value ? second : 0);
                }
            }
        });
    });
}

}  // namespace tandem::cpu
