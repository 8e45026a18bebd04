#include "epilogue.hpp"

#include <algorithm>

namespace tandem {

std::optional<Reach> reach_of(const Shape& operand, const Shape& output) {
    if (broadcast(operand, output) != output) {
        return std::nullopt;
    }
    if (operand.count() == 1) {
        return Reach::scalar;
    }
    if (operand.count() == operand[-1]) {
        return Reach::row;
    }
    if (operand.count() == output.count()) {
        return Reach::whole;
    }
    return std::nullopt;
}

size_t operand_count(const Epilogue& epilogue) {
    return std::count_if(epilogue.begin(), epilogue.end(), [](const EpilogueStep& step) {
        return std::holds_alternative<Combine>(step);
    });
}

Epilogue with_bias(Epilogue epilogue) {
    epilogue.insert(epilogue.begin(), Combine{BinaryKind::add, 2, Reach::row});
    return epilogue;
}

const char* name_of(const EpilogueStep& step) {
    return std::visit([](const auto& specific) { return specific.name(); }, step);
}

}  // namespace tandem
