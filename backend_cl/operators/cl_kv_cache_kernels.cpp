// What comes between a decoder's projections and its attention.
#include <numeric>

#include "operators/attention_launch.hpp"

namespace tandem::opencl {
namespace {

/// Copies the cache first, unless it is updated in place.
class CopyThenUpdate final : public Kernel {
public:
    CopyThenUpdate(KernelPtr copy, KernelPtr update)
        : copy_(std::move(copy)), update_(std::move(update)) {}

    std::string name() const override { return "update_rows"; }

    void run(const Arguments& arguments) const override {
        if (arguments.output != arguments.inputs[0]) {
            copy_->run(arguments);
        }
        update_->run(arguments);
    }

private:
    KernelPtr copy_;
    KernelPtr update_;
};

}  // namespace

KernelPtr op_kernel(CLContext& context, const Request& request, const UpdateRows& op) {
    const Shape& shape = request.output.shape;
    const HeadsView rows = op.rows(request.inputs);
    const size_t element = size_of(request.output.dtype);
    const int64_t lanes =
        std::gcd(shape[3], std::min<int64_t>(8, 16 / static_cast<int64_t>(element)));
    const cl_long4 strides{
        {rows.strides.batch / lanes, rows.strides.head / lanes, rows.strides.token / lanes, 0}};
    const cl_long4 sizes{
        {rows.shape[1], rows.shape[2], shape[3] / lanes, rows.shape.count() / lanes}};
    const cl_long4 cache{{shape[1], shape[2], op.first_head, request.inputs[2].shape[0] > 1}};

    CLProgram program = program_for("update_rows", request);
    program.define("WORD", word_type(lanes * element));
    const auto bind_all = [=](ArgumentBinder& bind, const Arguments& a) {
        bind(a.inputs[1] + rows.strides.first * element, strides, a.inputs[2], a.output, a.fault,
             cl_int{a.fault.buffer != nullptr}, sizes, cache);
    };
    return std::make_unique<CopyThenUpdate>(
        context.backend.prepare({Reshape{shape}, request.inputs.first(1), request.output}),
        simple_kernel(context, program, {sizes.s[3]}, bind_all));
}

int64_t define_rotary(CLProgram& program, const Rotary& op) {
    const int64_t lanes = !op.interleaved && op.pairs % 4 == 0 && op.head_dim % 4 == 0 ? 4 : 1;
    program.define("LANES", lanes).define("INTERLEAVED", op.interleaved);
    return lanes;
}

KernelPtr op_kernel(CLContext& context, const Request& request, const Rotary& op) {
    const cl_long count = request.output.shape.count();
    const Shape& table = request.inputs[1].shape;
    const cl_int4 sizes{{narrow(request.output.shape[2]), narrow(op.heads * op.head_dim),
                         narrow(op.head_dim), narrow(op.pairs)}};
    const cl_int2 tables{{narrow(table[0] * table[1]), narrow(table[2])}};

    CLProgram program = program_for("rotary", request);
    const int64_t lanes = define_rotary(program.define("STORED", request.output.dtype), op);
    return simple_kernel(
        context, program, {count / lanes}, [=](ArgumentBinder& bind, const Arguments& a) {
            bind(a.inputs[0], a.inputs[1], a.inputs[2], a.output, count, sizes, tables);
        });
}

}  // namespace tandem::opencl
