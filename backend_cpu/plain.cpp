// Plain loops, for the products and scans that no network spends its time in.
#include <algorithm>

#include "drivers.hpp"

namespace tandem::cpu {
namespace {

/// Gives `make(T{})` for the type that adds and multiplies as a DType does: integers wrap.
template <class Make>
KernelPtr for_ring(DType dtype, Make make) {
    switch (is_float(dtype) ? dtype : bits_type(dtype)) {
    case DType::f32:
        return make(float{});
    case DType::f64:
        return make(double{});
    case DType::u8:
        return make(std::uint8_t{});
    case DType::u16:
        return make(std::uint16_t{});
    case DType::u32:
        return make(std::uint32_t{});
    default:
        return make(std::uint64_t{});
    }
}

/// Narrow integers would be promoted to int, which must not overflow.
template <class T>
T times(T a, T b) {
    return static_cast<T>(1U * a * b);
}

template <class T>
void scan_slab(const T* input, T* output, const ReduceGeometry& g, bool product) {
    std::copy_n(input, g.inner, output);
    for (int64_t i = g.inner; i < g.length * g.inner; ++i) {
        output[i] = product ? times(output[i - g.inner], input[i])
                            : static_cast<T>(output[i - g.inner] + input[i]);
    }
}

template <class T>
void multiply_row(const T* a, const T* b, T* c, const MatMulGeometry& g, bool transposed) {
    std::fill_n(c, g.n, T(0));
    for (int64_t term = 0; term < g.k; ++term) {
        for (int64_t column = 0; column < g.n; ++column) {
            c[column] += times(a[term], b[transposed ? column * g.k + term : term * g.n + column]);
        }
    }
}

}  // namespace

KernelPtr prepare_op(const Context& context, const Request& request, const Scan& op) {
    const ReduceGeometry g = op.geometry(request.output.shape);
    return for_ring(request.output.dtype, [&]<class T>(T) {
        return kernel_of("scan", [=](const Arguments& arguments) {
            const int64_t slab = g.length * g.inner;
            context.threads.split(Window::flat(g.outer), 4 * slab, [&](const Window& piece) {
                for (int64_t at = piece[0].start * slab; at < piece[0].end * slab; at += slab) {
                    scan_slab(address<T>(arguments.inputs[0]) + at,
                              address<T>(arguments.output) + at, g, op.product);
                }
            });
        });
    });
}

KernelPtr prepare_plain_matmul(const Context& context, const Request& request) {
    const MatMulGeometry g = matmul_geometry(request.inputs, request.output.shape);
    const bool transposed = std::get<MatMul>(request.op).transpose_b;
    return for_ring(request.output.dtype, [&]<class T>(T) {
        return kernel_of("plain matmul", [=](const Arguments& arguments) {
            context.threads.split(
                Window::flat(g.batch.steps() * g.m), g.n * g.k, [&](const Window& piece) {
                    for (int64_t row = piece[0].start; row < piece[0].end; ++row) {
                        const int64_t a_row = g.matrix_of(row / g.m, g.a) * g.m + row % g.m;
                        multiply_row(address<T>(arguments.inputs[0]) + a_row * g.k,
                                     address<T>(arguments.inputs[1]) +
                                         g.matrix_of(row / g.m, g.b) * g.k * g.n,
                                     address<T>(arguments.output) + row * g.n, g, transposed);
                    }
                });
        });
    });
}

}  // namespace tandem::cpu
