// Quantised weights times many rows. A slab of the weights is widened into the workspace, where the
// device's best GEMM reads it. With hundreds of rows, that costs little beside the product.
#include "operators/projection.hpp"
#include "pipeline.hpp"

namespace tandem::opencl {
namespace {

constexpr int64_t slab_weights = 16 << 20;

class WideningGemm {
public:
    WideningGemm(CLContext& context, const Request& request, const BlockMatMul& op)
        : context_(context),
          request_(request),
          op_(op),
          dtype_(request.output.dtype),
          k_(request.inputs[0].shape[-1]),
          n_(request.output.shape[-1]),
          m_(request.output.shape.count() / n_) {}

    KernelPtr build() const {
        Pipeline pipeline(context_.backend, request_);
        Pipeline::Slots slots = pipeline.inputs();
        if (op_.format.int8_activations) {
            slots[0] = pipeline.add(rounding(), {0}, request_.inputs[0]);
        }
        const int64_t columns = round_up(ceil_div(n_, ceil_div(n_ * k_, slab_weights)), 128);
        if (columns >= n_) {
            pipeline.add_output(slab(0, n_), slots);
        } else if (request_.epilogue.empty()) {
            pipeline.add_output(slabs(columns), slots);
        } else {
            constexpr float most = std::numeric_limits<float>::infinity();
            const int64_t own = std::ssize(request_.own_inputs());
            Pipeline::Slots last{pipeline.add(slabs(columns), slots, request_.output)};
            last.insert(last.end(), slots.begin() + own, slots.end());
            pipeline.add_output(Unary{UnaryKind::clip, -most, most}, last,
                                with_operands_moved(request_.epilogue, 1 - own));
        }
        return pipeline.finish();
    }

private:
    CLProgram blocks_program(const std::string& name) const {
        CLProgram program = CLProgram::built_in(name);
        define_index(program, std::max({m_ * k_, request_.inputs[1].shape.count(),
                                        2 * slab_weights + 128 * k_}));
        define_blocks(program, op_, request_.inputs);
        return program.define("STORED", dtype_).define("ALIGNED", k_ % 8 == 0);
    }

    /// In 16 bits the weights are rounded, and so are int8 activations. Slabs are rounded once more
    /// before an epilogue.
    double rounding_error() const {
        return dtype_ == DType::f32 ? 0 : dtype_ == DType::f16 ? 0x1.ap-10 : 0x1.ap-7;
    }

    KernelPtr rounding() const {
        const int64_t blocks = request_.inputs[1].shape[1];
        const cl_long4 sizes{{k_, blocks, m_ * blocks, 0}};
        return simple_kernel(
            context_, blocks_program("blocks_round"), {sizes.s[2]},
            [=](ArgumentBinder& bind, const Arguments& a) { bind(a.inputs[0], a.output, sizes); });
    }

    KernelPtr widening(int64_t first, int64_t columns) const {
        const int64_t words = request_.inputs[1].shape.count() / n_ / 4;
        const cl_long4 sizes{{k_, words, first, columns * words}};
        return simple_kernel(context_, blocks_program("blocks_widen"),
                             {.items = sizes.s[3], .term_error = rounding_error()},
                             [=](ArgumentBinder& bind, const Arguments& a) {
                                 for (const Place& place : a.inputs) {
                                     bind(place);
                                 }
                                 bind(a.output, sizes);
                             });
    }

    /// Some columns of the product. All of them have the epilogue too.
    KernelPtr slab(int64_t first, int64_t columns) const {
        Pipeline pipeline(context_.backend, request_);
        const Pipeline::Slots all = pipeline.inputs();
        const int64_t own = std::ssize(request_.own_inputs());
        const Pipeline::Slot weights =
            pipeline.add(widening(first, columns), {all.begin() + 1, all.begin() + own},
                         {dtype_, {columns, k_}});
        Pipeline::Slots slots{0, weights};
        if (columns == n_) {
            slots.insert(slots.end(), all.begin() + own, all.end());
            pipeline.add_output(MatMul{true}, slots,
                                with_operands_moved(request_.epilogue, 2 - own));
            return pipeline.finish();
        }
        CopyRegions regions;
        add_region(regions, 0, {m_, columns}, View::strided(0, {columns, 1}),
                   View::strided(first, {n_, 1}));
        const std::array part{TensorType{dtype_, {m_, columns}}};
        const Op copy = Concat{1};
        const Request placing{copy, part, request_.output};
        pipeline.add_output(build_first(copy_variants(context_, placing, regions)),
                            {pipeline.add(MatMul{true}, slots)});
        return pipeline.finish();
    }

    /// As stages of one pipeline, they take turns in the same workspace.
    KernelPtr slabs(int64_t columns) const {
        Pipeline pipeline(context_.backend, request_);
        for (int64_t first = 0; first < n_; first += columns) {
            pipeline.add_output(slab(first, std::min(columns, n_ - first)), pipeline.inputs());
        }
        return pipeline.finish();
    }

    CLContext& context_;
    const Request& request_;
    BlockMatMul op_;
    DType dtype_;
    int64_t k_;
    int64_t n_;
    int64_t m_;
};

}  // namespace

KernelPtr widening_gemm(CLContext& context, const Request& request, const BlockMatMul& op) {
    return WideningGemm(context, request, op).build();
}

}  // namespace tandem::opencl
