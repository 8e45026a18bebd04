#include "finisher.hpp"

namespace tandem::cpu {

Finisher::Finisher(const IsaTable& isa, const Epilogue& epilogue, int64_t columns)
    : columns_(columns), epilogue_(epilogue) {
    const Overloaded function_for{
        [&](const Unary& step) { return isa.unary(step.kind, DType::f32); },
        [&](const Combine& step) { return isa.binary(step.kind, DType::f32); }};
    for (const EpilogueStep& step : epilogue_.rest) {
        passes_.push_back({std::visit(function_for, step), step});
    }
}

Finish Finisher::in_registers(const Arguments& arguments, const OutputBlock& block) const {
    const auto at = [&](std::optional<size_t> input, int64_t offset) -> const float* {
        return input ? address<float>(arguments.inputs[*input]) + offset : nullptr;
    };
    return {at(epilogue_.bias, block.column),
            at(epilogue_.residual, block.row * columns_ + block.column), epilogue_.lowest,
            epilogue_.highest};
}

void Finisher::after_store(const Arguments& arguments, const OutputBlock& block) const {
    float* output = address<float>(arguments.output) + block.row * columns_ + block.column;
    for (const Pass& pass : passes_) {
        Map map{block.rows, block.columns, {{output, columns_, false}}, output, columns_, 0, 0};
        if (const auto* unary = std::get_if<Unary>(&pass.step)) {
            map.alpha = unary->alpha;
            map.beta = unary->beta;
        } else {
            const auto& step = std::get<Combine>(pass.step);
            map.inputs[1] = operand(arguments, step, block);
            if (step.operand_first) {
                std::swap(map.inputs[0], map.inputs[1]);
            }
        }
        pass.function(map);
    }
}

MapInput Finisher::operand(const Arguments& arguments, const Combine& step,
                           const OutputBlock& block) const {
    const float* data = address<float>(arguments.inputs[step.input]);
    if (step.reach == Reach::scalar) {
        return {data, 0, true};
    }
    const int64_t stride = step.reach == Reach::whole ? columns_ : 0;
    return {data + block.row * stride + block.column, stride, false};
}

}  // namespace tandem::cpu
