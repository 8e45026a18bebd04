// Gather, Resample and Scatter.
#include <atomic>
#include <bit>
#include <cstring>

#include "drivers.hpp"

namespace tandem::cpu {
namespace {

int64_t place_of(int64_t index, int64_t length, Place fault) {
    if (index >= -length && index < length) [[likely]] {
        return index + (index >> 63 & length);
    }
    if (fault.buffer != nullptr) {
        std::atomic_ref(*address<int64_t>(fault)).store(index, std::memory_order_relaxed);
    }
    return 0;
}

/// `rows` is a run of the output's middle axis, in one slab.
template <int64_t size>
void gather_rows(const Arguments& arguments, const GatherGeometry g, bool elementwise,
                 const Window& rows) {
    // Copies, which no store to the output can change.
    const int64_t slab = rows[1].start;
    const int64_t end = rows[0].end;
    const Place fault = arguments.fault;
    const auto* indices = address<int64_t>(arguments.inputs[1]);
    const std::byte* source = address(arguments.inputs[0]) + slab * g.length * g.inner * size;
    std::byte* target = address(arguments.output);
    if (g.inner == 1) {
        indices += elementwise ? slab * g.count : 0;
        target += slab * g.count * size;
        for (int64_t row = rows[0].start; row < end; ++row) {
            std::memcpy(target + row * size,
                        source + place_of(indices[row], g.length, fault) * size, size);
        }
        return;
    }
    for (int64_t row = rows[0].start; row < end; ++row) {
        const int64_t first = (slab * g.count + row) * g.inner;
        if (!elementwise && g.inner > 4) {
            const int64_t from = place_of(indices[row], g.length, fault) * g.inner;
            std::memcpy(target + first * size, source + from * size, g.inner * size);
            continue;
        }
        for (int64_t i = 0; i < g.inner; ++i) {
            const int64_t from = place_of(indices[elementwise ? first + i : row], g.length, fault);
            std::memcpy(target + (first + i) * size, source + (from * g.inner + i) * size, size);
        }
    }
}

}  // namespace

KernelPtr prepare_gather(const Context& context, const Request& request) {
    constexpr std::array by_size{gather_rows<1>, gather_rows<2>, gather_rows<4>, gather_rows<8>};
    const auto gather = by_size[std::countr_zero(size_of(request.output.dtype))];
    const Gather op = std::get<Gather>(request.op);
    const GatherGeometry g = op.geometry(request.inputs);
    return kernel_of("gather", [=](const Arguments& arguments) {
        context.threads.split(
            Window::of({g.outer, g.count}), g.inner + 4, [&](const Window& piece) {
                piece.for_each_slice(
                    1, [&](const Window& rows) { gather(arguments, g, op.elementwise, rows); });
            });
    });
}

KernelPtr prepare_op(const Context& context, const Request& request, const Resample& op) {
    const GatherGeometry g = op.geometry(request.inputs);
    const int64_t taps = request.inputs[1].shape[1];
    return kernel_of("resample", [=](const Arguments& arguments) {
        const auto resample = [&](const Window& rows) {
            const int64_t slab = rows[1].start;
            const int64_t row = rows[0].start;
            context.isa.resample(
                {.input = address<float>(arguments.inputs[0]) + slab * g.length * g.inner,
                 .output = address<float>(arguments.output) + (slab * g.count + row) * g.inner,
                 .indices = address<int64_t>(arguments.inputs[1]) + row * taps,
                 .weights = address<float>(arguments.inputs[2]) + row * taps,
                 .count = rows[0].extent(),
                 .taps = taps,
                 .length = g.length,
                 .columns = g.inner});
        };
        context.threads.split(Window::of({g.outer, g.count}), (g.inner + 4) * taps,
                              [&](const Window& piece) { piece.for_each_slice(1, resample); });
    });
}

KernelPtr prepare_op(const Context& context, const Request& request, const Scatter& op) {
    const std::optional<BinaryKind> kind = op.combine;
    const MapFunction combine = kind ? context.isa.binary(*kind, request.output.dtype) : nullptr;
    const int64_t length = request.output.shape[0];
    const int64_t columns = request.output.shape[1];
    const int64_t count = request.inputs[2].shape[0];
    const size_t row_bytes = columns * size_of(request.output.dtype);
    return kernel_of("scatter", [=](const Arguments& arguments) {
        std::memcpy(address(arguments.output), address(arguments.inputs[0]), length * row_bytes);
        for (int64_t i = 0; i < count; ++i) {
            const int64_t row = address<int64_t>(arguments.inputs[1])[i];
            if (row < 0 || row >= length) {
                continue;
            }
            std::byte* target = address(arguments.output) + row * row_bytes;
            const std::byte* update = address(arguments.inputs[2]) + i * row_bytes;
            if (combine != nullptr) {
                combine({1, columns, {{target, 0, false}, {update, 0, false}}, target, 0, 0, 0});
            } else if (row_bytes == sizeof(float)) {
                std::memcpy(target, update, sizeof(float));
            } else {
                std::memcpy(target, update, row_bytes);
            }
        }
    });
}

}  // namespace tandem::cpu
