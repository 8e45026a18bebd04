#include "widen.hpp"

#include "pipeline.hpp"

namespace tandem {

bool computes_in_16_bits(const Request& request) {
    const Overloaded computes{[](const Scatter& op) { return op.combine.has_value(); },
                              []<class Other>(const Other&) {
                                  return !Rearrangement<Other> &&
                                         !one_of<Other, Cast, Where, Gather, ArgSort, Custom>;
                              }};
    return is_16_bit_float(request.inputs[0].dtype) && std::visit(computes, request.op);
}

KernelPtr prepare_widened(Backend& backend, const Request& request) {
    Pipeline pipeline(backend, request);
    Pipeline::Slots slots = pipeline.inputs();
    for (Pipeline::Slot& slot : slots) {
        if (is_16_bit_float(request.inputs[slot].dtype)) {
            slot = pipeline.add(Cast{DType::f32}, {slot});
        }
    }
    if (is_16_bit_float(request.output.dtype)) {
        pipeline.add_output(Cast{request.output.dtype},
                            {pipeline.add(request.op, slots, request.epilogue)});
    } else {
        pipeline.add_output(request.op, slots);
    }
    return pipeline.finish();
}

}  // namespace tandem
