// The image operators. Most are one work-item to a pixel, over a grid of columns, rows and images.
#include "operators/image_builder.hpp"

namespace tandem::opencl {
namespace {

using namespace imaging;

class ImageKernels : ImageBuilder {
public:
    using ImageBuilder::ImageBuilder;

    KernelPtr build(const ConvertColor& op) const {
        const cl_int4 size = grid_size(images_, picture_in(input_.shape, op.from));
        return over(size, color_program("image_recolor", op), 0,
                    [size, layout = frame_layout(), yuv = yuv_of(op)](ArgumentBinder& bind,
                                                                      const Arguments& a) {
                        bind(a.inputs[0], a.output, size, layout, yuv);
                    });
    }

    KernelPtr build(const Resize& op) const {
        const ResizeTables tables(op, input_.dtype);
        std::vector<float> values;
        const auto add = [&](const AxisTaps& taps) {
            const cl_int4 axis{{narrow(taps.begin), narrow(taps.outputs()), narrow(taps.count),
                                narrow(std::ssize(values))}};
            for (int64_t i = 0; i < taps.outputs(); ++i) {
                values.push_back(static_cast<float>(taps.firsts[i]));
                values.insert(values.end(), taps.weights.begin() + i * taps.count,
                              taps.weights.begin() + (i + 1) * taps.count);
            }
            return axis;
        };
        const cl_int4 down = add(tables.down);
        const cl_int4 across = add(tables.across);
        const cl_int4 size = grid_size(images_, op.output, op.planar);
        const cl_int2 order{{tables.down_first, tables.clamps_between}};
        const bool few = tables.down.count == tables.across.count && tables.down.count <= 4;
        return over(
            size,
            color_program("image_scale", op.color).define("TAPS", few ? tables.down.count : 0),
            tables.down.count * tables.across.count,
            [=, table = upload(values), layout = frame_layout(), yuv = yuv_of(op.color),
             fill = op.fill, factors = op.factors,
             shifts = op.shifts](ArgumentBinder& bind, const Arguments& a) {
                bind(a.inputs[0], Place{table.get()}, a.output, size, layout, yuv, down, across,
                     order, fill, factors, shifts);
            });
    }

    KernelPtr build(const Warp& op) const {
        const cl_int4 size = grid_size(images_, op.output);
        return over(
            size, program("image_warp"), 0,
            [size, op, source = own_size(op.outside)](ArgumentBinder& bind, const Arguments& a) {
                bind(a.inputs[0], a.output, size, source, op.outside.value);
                for (size_t row = 0; row < 9; row += 3) {
                    bind(cl_float4{{op.matrix[row], op.matrix[row + 1], op.matrix[row + 2], 0}});
                }
                bind(cl_int2{{op.is_affine(), op.linear}});
            });
    }

    KernelPtr build(const MarkEdges& op) const {
        return over(own_size(), program("image_mark_edges"), 0,
                    [op, size = own_size()](ArgumentBinder& bind, const Arguments& a) {
                        bind(a.inputs[0], a.output, size, op.low, op.high, cl_int{op.squares});
                    });
    }

    KernelPtr build(const LinkEdges&) const {
        // The first stage makes the trees, and the others change them in place.
        const auto stage = [&](cl_int number) {
            return over(own_size(), program("image_link_edges"), 0,
                        [number, size = own_size()](ArgumentBinder& bind, const Arguments& a) {
                            bind(a.inputs[0], number == 0 ? a.output : a.inputs[1], a.output, size,
                                 number);
                        });
        };
        Pipeline pipeline(context_.backend, request_);
        const Pipeline::Slot trees = pipeline.add(stage(0), {0}, {DType::i32, input_.shape});
        pipeline.add_output(stage(1), {0, trees});
        pipeline.add_output(stage(2), {0, trees});
        return pipeline.finish();
    }

    KernelPtr build(const Lookup&) const {
        const Shape& tables = request_.inputs[1].shape;
        const cl_int2 steps{{tables[0] > 1 ? narrow(tables[1] * 256) : 0, tables[1] > 1 ? 256 : 0}};
        return over(own_size(), program("image_lookup"), 0,
                    [steps, size = own_size()](ArgumentBinder& bind, const Arguments& a) {
                        bind(a.inputs[0], a.inputs[1], a.output, size, steps);
                    });
    }

    KernelPtr build(const Histogram& op, size_t items) const {
        const auto group = static_cast<int64_t>(items);
        const int64_t pixels = extent_.height * extent_.width;
        const int64_t groups =
            std::clamp<int64_t>(pixels / (16 * group), 1, ceil_div(512, images_));
        KernelPtr count = simple_kernel(
            context_,
            program("image_histogram")
                .define("ITEMS", items)
                .define("MOST_BINS", op.bins <= 256 ? 256 : most_bins),
            {images_ * groups * group, items},
            [=, edges = upload(bin_edges(op))](ArgumentBinder& bind, const Arguments& a) {
                bind(a.inputs[0], Place{edges.get()}, a.output, narrow(pixels), narrow(groups),
                     narrow(op.bins), static_cast<float>(op.bins) / (op.high - op.low));
            });
        Pipeline pipeline(context_.backend, request_);
        pipeline.add_output(Reduce{ReduceKind::sum, 1, 2},
                            {pipeline.add(std::move(count), {0},
                                          {DType::i32, {images_, groups, channels_ * op.bins}})});
        return pipeline.finish();
    }

    KernelPtr build(const Equalizer&) const {
        const cl_long entries = input_.shape.count();
        return simple_kernel(context_, program_for("image_equalizer", request_), {entries},
                             [entries](ArgumentBinder& bind, const Arguments& a) {
                                 bind(a.inputs[0], a.output, entries);
                             });
    }

    KernelPtr build(const Integral&, size_t items) const {
        const auto sized = [](cl_int4 size) {
            return [size](ArgumentBinder& bind, const Arguments& a) {
                bind(a.inputs[0], a.output, size);
            };
        };
        const int64_t row = extent_.width * channels_;
        const int64_t groups = images_ * (extent_.height + 1) * channels_;
        return in_turn(
            over(grid_size(images_, {1, row}), program("image_integral_down"), 0,
                 sized(grid_size(images_, {extent_.height, row}))),
            request_.output.dtype,
            simple_kernel(context_, program("image_integral_across").define("ITEMS", items),
                          {groups * static_cast<int64_t>(items), items}, sized(own_size())));
    }

private:
    cl_int2 frame_layout() const {
        return {{narrow(extent_.width * channels_), narrow(extent_.height)}};
    }

    static cl_int8 yuv_of(const ConvertColor& op) {
        const YuvWeights& w = op.bt709 ? bt709_weights : bt601_weights;
        return {{w.y, w.red_v, w.green_u, w.green_v, w.blue_u}};
    }

    CLProgram color_program(const char* name, const ConvertColor& op) const {
        return program(name, input_.dtype, request_.output.dtype)
            .define("CHANNELS", channels_of(op.to))
            .define("FROM", static_cast<int>(op.from))
            .define("TO", static_cast<int>(op.to));
    }
};

}  // namespace

Variants op_variants(CLContext& context, const Request& request, const ImageOp& image_op) {
    const auto variants = [&]<class Kind>(const Kind& op) -> Variants {
        if constexpr (one_of<Kind, Separable, Filter, Morphology, Median>) {
            return image_window_variants(context, request);
        } else if constexpr (one_of<Kind, Histogram, Integral>) {
            return by_group_size(context.tuning.group_items, [&](size_t items) {
                return ImageKernels(context, request).build(op, items);
            });
        } else {
            return {{op.name(), [&] { return ImageKernels(context, request).build(op); }}};
        }
    };
    return std::visit(variants, image_op.kind);
}

}  // namespace tandem::opencl
