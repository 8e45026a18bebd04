#include "reduce_stages.hpp"

#include "pipeline.hpp"

namespace tandem {

KernelPtr prepare_reduce_stages(Backend& backend, const Request& request,
                                int64_t (*chunk_for)(const ReduceGeometry&),
                                const std::function<KernelPtr(const ReduceStage&)>& make_kernel) {
    const auto& op = std::get<Reduce>(request.op);
    const bool mean = op.kind == ReduceKind::mean;
    const DType dtype = request.output.dtype;
    ReduceGeometry geometry = op.geometry(request.inputs[0].shape);
    const int64_t divisor = mean ? geometry.length : 1;

    Pipeline pipeline(backend, request);
    for (Pipeline::Slot input = 0;;) {
        const int64_t chunk = chunk_for(geometry);
        const int64_t parts = std::max<int64_t>(ceil_div(geometry.length, chunk), 1);
        KernelPtr kernel = make_kernel(
            {geometry, mean ? ReduceKind::sum : op.kind, input == 0 ? dtype : widened(dtype),
             parts == 1 ? dtype : widened(dtype), chunk, parts, parts == 1 ? divisor : 1});
        if (parts == 1) {
            pipeline.add_output(std::move(kernel), {input});
            return pipeline.finish();
        }
        input = pipeline.add(std::move(kernel), {input},
                             {widened(dtype), {geometry.outer, parts, geometry.inner}});
        geometry.length = parts;
    }
}

}  // namespace tandem
