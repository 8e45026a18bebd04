#include "epilogue_runner.hpp"

#include <algorithm>
#include <utility>

namespace tandem::cpu {

namespace {

/// The product that follows integer accumulators' cast, if it has one factor or one for each
/// column.
std::optional<Combine> scale_of(const Epilogue& epilogue) {
    const Combine* step = epilogue.size() > 1 && std::holds_alternative<Cast>(epilogue[0])
                              ? std::get_if<Combine>(&epilogue[1])
                              : nullptr;
    return step != nullptr && step->kind == BinaryKind::multiply &&
                   step->shape_kind != OperandShape::whole
               ? std::optional(*step)
               : std::nullopt;
}

}  // namespace

EpilogueRunner::EpilogueRunner(const IsaTable& isa, const Epilogue& epilogue, int64_t columns,
                               bool has_micro_kernel)
    : columns_(columns),
      scale_(scale_of(epilogue)),
      epilogue_(has_micro_kernel ? Epilogue(epilogue.begin() + (scale_ ? 2 : 0), epilogue.end())
                                 : Epilogue{}) {
    if (!has_micro_kernel) {
        epilogue_.rest = epilogue;
    }
    const Overloaded function_for{
        [&](const Unary& step) { return isa.unary(step.kind, DType::f32); },
        [&](const Combine& step) { return isa.binary(step.kind, DType::f32); },
        [&](const Requantize& step) { return isa.quantize(step.to); },
        [](const Cast&) -> MapFunction { return nullptr; }};
    for (const EpilogueStep& step : epilogue_.rest) {
        passes_.push_back({std::visit(function_for, step), step});
    }
}

TileEpilogue EpilogueRunner::in_registers(const Arguments& arguments,
                                          const OutputBlock& block) const {
    const auto at = [&](std::optional<size_t> input, int64_t offset) -> const float* {
        return input ? address<float>(arguments.inputs[*input]) + offset : nullptr;
    };
    return {at(epilogue_.bias, block.column),
            at(epilogue_.residual, block.row * columns_ + block.column),
            columns_,
            epilogue_.lowest,
            epilogue_.highest,
            scale_ ? at(scale_->input, scale_->shape_kind == OperandShape::row ? block.column : 0)
                   : nullptr,
            scale_ && scale_->shape_kind == OperandShape::scalar};
}

void EpilogueRunner::after_store(const Arguments& arguments, const OutputBlock& block,
                                 float* sums) const {
    const int64_t first = block.row * columns_ + block.column;
    float* values = narrows() ? sums : address<float>(arguments.output) + first;
    const int64_t stride = narrows() ? block.columns : columns_;
    for (const Pass& pass : passes_) {
        Map map{block.rows, block.columns, {{values, stride, false}}, values, stride, 0, 0};
        if (const auto* unary = std::get_if<Unary>(&pass.step)) {
            map.alpha = unary->alpha;
            map.beta = unary->beta;
        } else if (const auto* last = std::get_if<Requantize>(&pass.step)) {
            map.inputs[1] = {&last->scale, 0, true};
            map.inputs[2] = {&last->zero, 0, true};
            map.output =
                address(arguments.output) + first * static_cast<int64_t>(size_of(last->to));
            map.output_stride = columns_;
        } else {
            const auto& step = std::get<Combine>(pass.step);
            map.inputs[1] = operand(arguments, step, block);
            if (step.operand_first) {
                std::swap(map.inputs[0], map.inputs[1]);
            }
        }
        const auto continues = [&](const MapInput& input) {
            return input.data == nullptr || input.row_stride == (input.repeats ? 0 : map.columns);
        };
        if (map.output_stride == map.columns && std::ranges::all_of(map.inputs, continues)) {
            map.columns *= std::exchange(map.rows, 1);
        }
        pass.function(map);
    }
}

void EpilogueRunner::after_store(const Arguments& arguments, int64_t first, int64_t count) const {
    while (count > 0) {
        const int64_t column = first % columns_;
        const int64_t width = std::min(count, columns_ - column);
        const int64_t rows = width == columns_ ? count / columns_ : 1;
        after_store(arguments, {first / columns_, rows, column, width});
        first += rows * width;
        count -= rows * width;
    }
}

MapInput EpilogueRunner::operand(const Arguments& arguments, const Combine& step,
                                 const OutputBlock& block) const {
    const float* data = address<float>(arguments.inputs[step.input]);
    if (step.shape_kind == OperandShape::scalar) {
        return {data, 0, true};
    }
    const int64_t stride = step.shape_kind == OperandShape::whole ? columns_ : 0;
    return {data + block.row * stride + block.column, stride, false};
}

}  // namespace tandem::cpu
