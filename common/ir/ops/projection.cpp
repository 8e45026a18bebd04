#include "ops/projection.hpp"

#include <bit>

#include "fail.hpp"

namespace tandem {

TensorType BlockMatMul::infer(TensorTypes inputs) const {
    const auto [bits, block, codebook, int8] = format;
    require(bits == 2 || bits == 4 || bits == 8, "codes have 2, 4 or 8 bits, not {}", bits);
    require(block >= 16 && block <= 1 << 16 && std::has_single_bit(static_cast<size_t>(block)),
            "a block is a power of two from 16 to 65536, not {}", block);
    require(codebook == Codebook::integers || (bits == 4 && !has_zeros && !int8),
            "a codebook needs 4 bits, and neither zero points nor int8 activations");
    Shape shape = inputs[0].shape;
    const Shape& codes = inputs[1].shape;
    require(shape.rank() > 0 && shape[-1] > 0 && codes.rank() == 3,
            "cannot multiply {} by the codes {}", shape, codes);
    const Shape blocks{codes[0], ceil_div(shape[-1], block)};
    const TensorType wanted{DType::u8, joined({blocks, {block * bits / 8}})};
    require(inputs[1] == wanted, "the input has {} columns, so the codes must be {}, not {}",
            shape[-1], wanted, inputs[1]);
    require(inputs[2].shape == blocks && widened(inputs[2].dtype) == DType::f32,
            "the scales must be floats of shape {}, not {}", blocks, inputs[2]);
    if (has_zeros) {
        require(inputs[3].shape == blocks &&
                    (inputs[3].dtype == DType::u8 || inputs[3].dtype == DType::f32),
                "the zero points must be u8 or floats of shape {}, not {}", blocks, inputs[3]);
    }
    shape[-1] = codes[0];
    return {layer_dtype(inputs.first(1)), shape};
}

std::vector<float> BlockMatMul::code_values() const {
    std::vector<float> values;
    if (format.codebook == Codebook::nf4) {
        values = {-1.0F,        -0.6961928F, -0.52507305F, -0.3949175F, -0.28444138F, -0.18477343F,
                  -0.09105004F, 0.0F,        0.0795803F,   0.1609302F,  0.2461123F,   0.33791524F,
                  0.44070983F,  0.562617F,   0.72295684F,  1.0F};
    } else if (format.codebook == Codebook::fp4) {
        for (const float sign : {1.0F, -1.0F}) {
            for (const float twelfths : {0.0F, 0.0625F, 8.0F, 12.0F, 4.0F, 6.0F, 2.0F, 3.0F}) {
                values.push_back(sign * twelfths / 12);
            }
        }
    } else {
        const int count = 1 << format.bits;
        const int zero = has_zeros ? 0 : count / 2;
        for (int code = 0; code < count; ++code) {
            values.push_back(static_cast<float>(code - zero));
        }
    }
    return values;
}

TensorType Projection::infer(TensorTypes inputs) const {
    return std::visit([&](const auto& op) { return op.infer(inputs.first(1 + weight_inputs())); },
                      product);
}

}  // namespace tandem
