#pragma once

#include "image/tables.hpp"
#include "operators/cl_simple_kernel.hpp"
#include "pipeline.hpp"

namespace tandem::opencl {

/// A size as image.h has it.
inline cl_int4 grid_size(int64_t images, imaging::Extent size, int extra = 0) {
    return {{narrow(size.width), narrow(size.height), narrow(images), extra}};
}

/// What building any image operator's kernel needs.
class ImageBuilder {
public:
    ImageBuilder(CLContext& context, const Request& request)
        : context_(context),
          request_(request),
          input_(request.inputs[0]),
          images_(input_.shape[0]),
          extent_{input_.shape[1], input_.shape[2]},
          channels_(input_.shape[-1]) {}

protected:
    cl_int4 own_size(imaging::Border outside = {}) const {
        return grid_size(images_, extent_, static_cast<int>(outside.mode));
    }

    CLProgram program(const char* name, DType from, DType to) const {
        return program_for(name, request_)
            .define("ELEMENT_T", type_name(from))
            .define("OUT_T", type_name(to));
    }

    CLProgram program(const char* name) const {
        return program(name, input_.dtype, request_.output.dtype).define("CHANNELS", channels_);
    }

    /// Null if there are no values.
    BufferPtr upload(const std::vector<float>& values) const {
        if (values.empty()) {
            return nullptr;
        }
        BufferPtr buffer = context_.backend.allocate(values.size() * sizeof(float));
        buffer->write(0, std::as_bytes(std::span(values)));
        return buffer;
    }

    /// One work-item for each column, row and image of a size.
    KernelPtr over(cl_int4 size, const CLProgram& code, int64_t item_cost, BindArguments bind,
                   size_t group = 0) const {
        const Window grid = Window::of({size.s[2], size.s[1], size.s[0]});
        return std::make_unique<CLSimpleKernel>(
            context_, code, grid, CLSimpleKernel::Geometry{0, group, item_cost}, std::move(bind));
    }

    /// The first kernel's result has the input's shape.
    KernelPtr in_turn(KernelPtr first, DType halfway, KernelPtr second) const {
        Pipeline pipeline(context_.backend, request_);
        pipeline.add_output(std::move(second),
                            {pipeline.add(std::move(first), {0}, {halfway, input_.shape})});
        return pipeline.finish();
    }

    CLContext& context_;
    const Request& request_;
    const TensorType& input_;
    int64_t images_;
    imaging::Extent extent_;
    int64_t channels_;
};

/// For a Separable, a Filter, a Morphology or a Median.
Variants image_window_variants(CLContext& context, const Request& request);

}  // namespace tandem::opencl
