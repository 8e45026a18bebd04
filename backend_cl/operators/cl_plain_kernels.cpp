// Plain loops, for the products and scans that no network spends its time in.
#include "operators/cl_simple_kernel.hpp"

namespace tandem::opencl {

KernelPtr op_kernel(CLContext& context, const Request& request, const Scan& op) {
    const ReduceGeometry g = op.geometry(request.output.shape);
    const cl_long4 sizes{{g.length, g.inner, g.outer * g.inner, 0}};

    CLProgram program = program_for("scan", request);
    define_reduction(program, op.product ? ReduceKind::prod : ReduceKind::sum,
                     request.output.dtype);
    return simple_kernel(
        context, program, {sizes.s[2]},
        [sizes](ArgumentBinder& bind, const Arguments& a) { bind(a.inputs[0], a.output, sizes); });
}

KernelPtr plain_matmul_kernel(CLContext& context, const Request& request) {
    const MatMulGeometry g = matmul_geometry(request.inputs, request.output.shape);
    const cl_long4 sizes{{g.m, g.n, g.k, request.output.shape.count()}};
    const StridedPair products(g.batch, g.a, g.b);
    const cl_int transposed = std::get<MatMul>(request.op).transpose_b ? 1 : 0;

    CLProgram program = program_for("plain_matmul", request);
    define_arithmetic(program, request.output.dtype);
    return simple_kernel(context, program, {.items = sizes.s[3], .item_cost = 16 * g.k},
                         [=](ArgumentBinder& bind, const Arguments& a) {
                             bind(a.inputs[0], a.inputs[1], a.output, sizes, products, transposed);
                         });
}

}  // namespace tandem::opencl
