// Packs operands that have several elements to a KGroup. Where no unit takes bytes, they are
// widened to pairs of i16, whose products every instruction set sums exactly.
#include <algorithm>
#include <cstring>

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

/// Rows along K of a panel's columns, in a source with any strides.
template <class In>
struct PanelSource {
    const In* data;
    int64_t k_stride;
    int64_t n_stride;
    int64_t rows;
    int64_t columns;
};

/// Puts each KR rows into one row of KGroups, `width` apart. It leaves the padding as it is.
template <class Out, class In>
void interleave(const PanelSource<In>& source, Out* target, int64_t width, auto convert) {
    constexpr int64_t kr = sizeof(KGroup) / sizeof(Out);
    const auto [data, k_stride, n_stride, rows, columns] = source;
    int64_t row = 0;
    for (; n_stride == 1 && row + kr <= rows; row += kr) {
        const In* __restrict from = data + row * k_stride;
        Out* __restrict to = target + row * width;
        for (int64_t column = 0; column < columns; ++column) {
#pragma GCC unroll 4
            for (int64_t i = 0; i < kr; ++i) {
                to[column * kr + i] = convert(from[i * k_stride + column]);
            }
        }
    }
    for (; row < rows; ++row) {
        const In* from = data + row * k_stride;
        Out* to = target + row / kr * kr * width + row % kr;
        for (int64_t column = 0; column < columns; ++column) {
            to[column * kr] = convert(from[column * n_stride]);
        }
    }
}

void add_column_sums(const std::int8_t* panel, int64_t k, int64_t width, int* __restrict sums) {
    for (; k > 0; --k, panel += 4 * width) {
        for (int64_t column = 0; column < width; ++column) {
            const std::int8_t* group = panel + 4 * column;
            sums[column] += group[0] + group[1] + group[2] + group[3];
        }
    }
}

template <class In, class Out>
KernelPtr interleaving_kernel(const Context& context, const GemmSpec& spec,
                              const WeightLayout& layout, auto convert) {
    constexpr int64_t kr = sizeof(KGroup) / sizeof(Out);
    const int64_t run_groups = ceil_div(layout.run, kr);
    const bool has_whole_groups = sizeof(In) == sizeof(Out) && layout.k_stride == 1 &&
                                  layout.taps == 1 && layout.run % kr == 0;
    const auto pack_panel = [=](const Arguments& arguments, const Window& panel) {
        const int64_t matrix = panel[1].start;
        const int64_t columns = panel[0].extent();
        const int64_t width = round_up(columns, context.isa.lanes);
        const int64_t first = matrix * round_up(spec.n, context.isa.lanes) + panel[0].start;
        const In* source = address<In>(arguments.inputs[0]) +
                           matrix * spec.n * layout.taps * layout.run +
                           panel[0].start * layout.n_stride;
        KGroup* target = address<KGroup>(arguments.output) + first * spec.k_total();
        const int64_t filled = columns == width && layout.run % kr == 0 ? spec.k : 0;
        std::memset(target + filled * width, 0, (spec.k_total() - filled) * width * sizeof(KGroup));
        if (has_whole_groups) {
            context.isa.transpose({source, run_groups, target, width, columns, run_groups});
        }
        for (int64_t tap = 0; tap < layout.taps && !has_whole_groups; ++tap) {
            interleave<Out, In>(
                {source + tap, layout.k_stride, layout.n_stride, layout.run, columns},
                reinterpret_cast<Out*>(target + tap * run_groups * width), width, convert);
        }
        if (spec.has_bytes()) {
            add_column_sums(reinterpret_cast<const std::int8_t*>(target), spec.k, width,
                            reinterpret_cast<int*>(target) + (spec.k_total() - 1) * width);
        }
    };
    return kernel_of("pack", [=](const Arguments& arguments) {
        Window panels = Window::of({layout.matrices, spec.n});
        panels[0].step = spec.micro.nr;
        context.threads.split(panels, panels[0].step * spec.k, [&](const Window& piece) {
            piece.for_each_slice(0, [&](const Window& panel) { pack_panel(arguments, panel); });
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

Pipeline::Slot add_run_padding(const Context& context, const Request& request, int64_t run,
                               Pipeline& pipeline) {
    const auto bytes = static_cast<int64_t>(run * size_of(request.inputs[0].dtype));
    const int64_t groups = ceil_div(bytes, sizeof(KGroup));
    const int64_t runs = request.inputs[0].shape.count() / run;
    const auto pad = [=](const Arguments& arguments) {
        context.threads.split(Window::flat(runs), 2 * groups, [&](const Window& piece) {
            for (int64_t i = piece[0].start; i < piece[0].end; ++i) {
                const auto* from = address<std::uint8_t>(arguments.inputs[0]) + i * bytes;
                KGroup* to = address<KGroup>(arguments.output) + i * groups;
                for (KGroup* last = to + groups - 1; to < last; ++to, from += sizeof(KGroup)) {
                    std::memcpy(to, from, sizeof(KGroup));
                }
                *to = from[0] | (bytes % 4 > 1 ? from[1] << 8 : 0) |
                      (bytes % 4 > 2 ? from[2] << 16 : 0);
            }
        });
    };
    return pipeline.add(kernel_of("pad", pad), {0}, {DType::u32, {runs, groups}});
}

KernelPtr narrow_pack_kernel(const Context& context, DType dtype, const GemmSpec& spec,
                             const WeightLayout& layout) {
    using std::int16_t, std::uint16_t, std::uint8_t;
    if (spec.micro.packed == DType::i16) {
        return interleaving_kernel<uint8_t, int16_t>(
            context, spec, layout, [read = ByteReader(dtype)](uint8_t x) { return read(x, 0); });
    }
    return spec.has_bytes()
               ? interleaving_kernel<uint8_t, uint8_t>(context, spec, layout, std::identity())
               : interleaving_kernel<uint16_t, uint16_t>(context, spec, layout, std::identity());
}

void interleave_pairs(const std::uint16_t* source, int64_t stride, int64_t rows, int64_t columns,
                      KGroup* target, int64_t width) {
    interleave<std::uint16_t, std::uint16_t>({source, stride, 1, rows, columns},
                                             reinterpret_cast<std::uint16_t*>(target), width,
                                             std::identity());
}

}  // namespace tandem::cpu
