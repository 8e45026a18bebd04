#include "epilogue.hpp"

#include <algorithm>

namespace tandem {

SplitEpilogue::SplitEpilogue(const Epilogue& epilogue) {
    auto next = std::find_if_not(epilogue.begin(), epilogue.end(), [](const EpilogueStep& step) {
        return std::holds_alternative<Cast>(step);
    });
    const auto take_addition = [&](OperandShape shape_kind) -> std::optional<size_t> {
        const Combine* step = next == epilogue.end() ? nullptr : std::get_if<Combine>(&*next);
        if (step == nullptr || step->kind != BinaryKind::add || step->shape_kind != shape_kind) {
            return std::nullopt;
        }
        ++next;
        return step->input;
    };
    bias = take_addition(OperandShape::row);
    residual = take_addition(OperandShape::whole);

    const Unary* clamp = next == epilogue.end() ? nullptr : std::get_if<Unary>(&*next);
    if (clamp != nullptr && clamp->kind == UnaryKind::relu) {
        lowest = 0;
        ++next;
    } else if (clamp != nullptr && clamp->kind == UnaryKind::clip) {
        lowest = clamp->alpha;
        highest = clamp->beta;
        ++next;
    }
    rest.assign(next, epilogue.end());
}

std::optional<OperandShape> operand_shape_of(const Shape& operand, const Shape& output) {
    if (broadcast(operand, output) != output) {
        return std::nullopt;
    }
    if (operand.count() == 1) {
        return OperandShape::scalar;
    }
    if (operand.count() == operand[-1]) {
        return OperandShape::row;
    }
    if (operand.count() == output.count()) {
        return OperandShape::whole;
    }
    return std::nullopt;
}

bool reads_a_row(const Epilogue& epilogue) {
    return std::ranges::any_of(epilogue, [](const EpilogueStep& step) {
        return std::holds_alternative<Combine>(step) &&
               std::get<Combine>(step).shape_kind == OperandShape::row;
    });
}

size_t operand_count(const Epilogue& epilogue) {
    return std::count_if(epilogue.begin(), epilogue.end(), [](const EpilogueStep& step) {
        return std::holds_alternative<Combine>(step);
    });
}

TensorType infer(const Op& op, TensorTypes inputs, const Epilogue& epilogue) {
    TensorType type = infer(op, inputs.first(inputs.size() - operand_count(epilogue)));
    for (const EpilogueStep& step : epilogue) {
        if (const auto* cast = std::get_if<Cast>(&step)) {
            type.dtype = cast->to;
        } else if (const auto* requantize = std::get_if<Requantize>(&step)) {
            type.dtype = requantize->to;
        }
    }
    return type;
}

Epilogue with_bias(Epilogue epilogue, size_t input) {
    epilogue.insert(epilogue.begin(), Combine{BinaryKind::add, input, OperandShape::row});
    return epilogue;
}

Epilogue with_operands_moved(Epilogue epilogue, int64_t count) {
    for (EpilogueStep& step : epilogue) {
        if (auto* combine = std::get_if<Combine>(&step)) {
            combine->input += count;
        }
    }
    return epilogue;
}

const char* name_of(const EpilogueStep& step) {
    return std::visit([](const auto& specific) { return specific.name(); }, step);
}

}  // namespace tandem
