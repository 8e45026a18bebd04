#include "widen.hpp"

#include "pipeline.hpp"

namespace tandem {

bool computes_in_16_bits(const Request& request) {
    const OpTraits traits = traits_of(request.op);
    return is_16_bit_float(request.inputs[0].dtype) && traits.computes() &&
           traits.math != OpTraits::Math::cast;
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
