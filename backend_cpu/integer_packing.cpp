// Widens 8-bit operands to pairs of i16, whose products every instruction set sums exactly.
#include <algorithm>

#include "packing.hpp"

namespace tandem::cpu {
namespace {

void widen_run(const std::uint8_t* __restrict source, std::int16_t* __restrict target,
               int64_t count, ByteReader read, int zero) {
    constexpr int64_t block = 16;  // A fixed length, which is vectorised at any optimisation level.
    int64_t i = 0;
    for (; i + block <= count; i += block) {
        for (int64_t j = 0; j < block; ++j) {
            target[i + j] = read(source[i + j], zero);
        }
    }
    for (; i < count; ++i) {
        target[i] = read(source[i], zero);
    }
}

/// Inputs: the values and their zero point.
KernelPtr widen_kernel(const Context& context, DType dtype, int64_t runs, int64_t run) {
    return kernel_of("widen", [=, read = ByteReader(dtype)](const Arguments& arguments) {
        const int zero = *address<int>(arguments.inputs[1]);
        const int64_t padded = round_up(run, 2);
        context.threads.split(Window::flat(runs), run / 4, [&](const Window& piece) {
            const auto* source = address<std::uint8_t>(arguments.inputs[0]);
            auto* target = address<std::int16_t>(arguments.output);
            if (padded == run) {
                const int64_t first = piece[0].start * run;
                return widen_run(source + first, target + first, piece[0].extent() * run, read,
                                 zero);
            }
            for (int64_t i = piece[0].start; i < piece[0].end; ++i) {
                target[(i + 1) * padded - 1] = 0;
                widen_run(source + i * run, target + i * padded, run, read, zero);
            }
        });
    });
}

}  // namespace

Pipeline::Slot add_i16_widening(const Context& context, const Request& request, int64_t run,
                                Pipeline& pipeline) {
    const int64_t runs = request.inputs[0].shape.count() / std::max<int64_t>(run, 1);
    return pipeline.add(widen_kernel(context, request.inputs[0].dtype, runs, run), {0, 2},
                        {DType::i16, {runs, round_up(run, 2)}});
}

KernelPtr i16_pack_kernel(const Context& context, DType dtype, const GemmSpec& spec,
                          const WeightLayout& layout) {
    return kernel_of("pack", [=, run = layout.run,
                              read = ByteReader(dtype)](const Arguments& arguments) {
        const auto pack_panel = [&](const Window& panel) {
            const int64_t matrix = panel[1].start;
            const int64_t columns = panel[0].extent();
            const int64_t width = round_up(columns, context.isa.lanes);
            const int64_t first = matrix * round_up(spec.n, context.isa.lanes) + panel[0].start;
            const auto* source = address<std::uint8_t>(arguments.inputs[0]) +
                                 matrix * spec.n * layout.taps * run +
                                 panel[0].start * layout.n_stride;
            auto* target = address<std::int16_t>(arguments.output) + 2 * first * spec.k;
            std::fill_n(target, 2 * width * spec.k, 0);
            for (int64_t tap = 0; tap < layout.taps; ++tap, target += width * round_up(run, 2)) {
                for (int64_t i = 0; i < run; ++i) {
                    const std::uint8_t* from = source + i * layout.k_stride + tap;
                    std::int16_t* to = target + i / 2 * 2 * width + i % 2;
                    for (int64_t column = 0; column < columns; ++column) {
                        to[2 * column] = read(from[column * layout.n_stride], 0);
                    }
                }
            }
        };
        Window panels = Window::of({layout.matrices, spec.n});
        panels[0].step = spec.micro.nr;
        context.threads.split(panels, panels[0].step * spec.k,
                              [&](const Window& piece) { piece.for_each_slice(0, pack_panel); });
    });
}

}  // namespace tandem::cpu
