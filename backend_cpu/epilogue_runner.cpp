#include "epilogue_runner.hpp"

#include <algorithm>

#include "conversions.hpp"

namespace tandem::cpu {
namespace {

constexpr float no_limit = std::numeric_limits<float>::infinity();

bool has_tail(const Request& request) {
    return request.fused_steps != nullptr && request.host + 1 < request.fused_steps->nodes.size();
}

}  // namespace

EpilogueRunner::EpilogueRunner(const IsaTable& isa, const Request& request,
                               const Epilogue& epilogue, int64_t columns, TileSteps steps)
    : columns_(columns),
      output_(has_tail(request) ? request.fused_steps->nodes.back().type.dtype
                                : request.output.dtype),
      narrows_(has_tail(request) || size_of(output_) != sizeof(float)),
      tile_{nullptr, nullptr, columns, -no_limit, no_limit},
      passes_(isa, columns) {
    const Epilogue rest =
        steps == TileSteps::none ? epilogue : take_leading_steps(request, epilogue, steps);
    narrows_in_tile_ = steps == TileSteps::all && take_narrowing(request, rest);
    if (narrows_in_tile_ || request.output.dtype == DType::i32) {
        return;
    }
    const MapChain::Value own = passes_.as(
        passes_.apply(rest, MapChain::given(DType::f32), request.inputs), request.output.dtype);
    if (has_tail(request)) {
        const Graph& fused = *request.fused_steps;
        passes_.apply(fused, fused.nodes.size() - 1, request.host, &own);
    }
}

Epilogue EpilogueRunner::take_leading_steps(const Request& request, Epilogue epilogue,
                                            TileSteps steps) {
    const auto operand = [&](size_t input) { return Operand{input, request.inputs[input].dtype}; };
    // Integer accumulators' cast may be followed by one factor, or one for each column.
    const Combine* product = epilogue.size() > 1 && std::holds_alternative<Cast>(epilogue[0])
                                 ? std::get_if<Combine>(&epilogue[1])
                                 : nullptr;
    if (product != nullptr && product->kind == BinaryKind::multiply &&
        product->shape_kind != OperandShape::whole) {
        scale_ = operand(product->input);
        tile_.scale_repeats = product->shape_kind == OperandShape::scalar;
        epilogue.erase(epilogue.begin(), epilogue.begin() + 2);
    }

    // A micro-kernel for f32 leaves all from the first operand in 16 bits on.
    const auto unread = std::ranges::find_if(epilogue, [&](const EpilogueStep& step) {
        const auto* combine = std::get_if<Combine>(&step);
        return steps == TileSteps::for_f32 && combine != nullptr &&
               request.inputs[combine->input].dtype != DType::f32;
    });
    SplitEpilogue split({epilogue.begin(), unread});
    bias_ = split.bias ? std::optional(operand(*split.bias)) : std::nullopt;
    residual_ = split.residual ? std::optional(operand(*split.residual)) : std::nullopt;
    tile_.lowest = split.lowest;
    tile_.highest = split.highest;
    split.rest.insert(split.rest.end(), unread, epilogue.end());
    return split.rest;
}

bool EpilogueRunner::take_narrowing(const Request& request, const Epilogue& rest) {
    if (output_ == DType::bf16 && request.inputs[0].dtype == DType::bf16) {
        tile_.narrowing.type = DType::bf16;
        return rest.empty() && !has_tail(request);
    }
    const Requantize* last = rest.size() == 1 ? std::get_if<Requantize>(rest.data()) : nullptr;
    if (last == nullptr) {
        return false;
    }
    tile_.narrowing = {last->to, last->scale, last->zero};
    if (!has_tail(request)) {
        return true;
    }
    const std::optional<ResidualTail> tail =
        as_residual_tail(*request.fused_steps, request.host, tile_.narrowing);
    if (tail) {
        quantized_residual_ = tail->input;
        tile_.quantized_residual = tail->residual;
        tile_.narrowing = tail->output;
    }
    return tail.has_value();
}

TileEpilogue EpilogueRunner::in_registers(const Arguments& arguments,
                                          const OutputBlock& block) const {
    const auto at = [&]<class T>(const T*& pointer, const std::optional<Operand>& operand,
                                 int64_t offset) {
        if (operand && size_of(operand->dtype) == sizeof(T)) {
            pointer = address<T>(arguments.inputs[operand->input]) + offset;
        }
    };
    const int64_t first = block.row * columns_ + block.column;
    TileEpilogue tile = tile_;
    at(tile.scale, scale_, tile.scale_repeats ? 0 : block.column);
    at(tile.bias, bias_, block.column);
    at(tile.bf16_bias, bias_, block.column);
    at(tile.residual, residual_, first);
    at(tile.bf16_residual, residual_, first);
    if (quantized_residual_) {
        tile.quantized_residual.bytes =
            address<std::uint8_t>(arguments.fused->inputs[*quantized_residual_]) + first;
    }
    if (narrows_in_tile_) {
        tile.narrow_output = address(arguments.output + first * size_of(output_));
    }
    return tile;
}

void EpilogueRunner::after_store(const Arguments& arguments, const OutputBlock& block,
                                 float* sums) const {
    if (has_passes()) {
        const int64_t first = block.row * columns_ + block.column;
        const BlockData output{address(arguments.output + first * size_of(output_)), columns_};
        passes_.run(arguments, block, narrows_ ? BlockData{sums, block.columns} : output, output);
    }
}

}  // namespace tandem::cpu
