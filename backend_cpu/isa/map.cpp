#include "isa/map.h"

#include "isa/entries.h"
#include "isa/formulas.h"

namespace tandem::cpu::TANDEM_ISA {
namespace {

constexpr bool is_long_activation(UnaryKind kind) {
    using enum UnaryKind;
    return kind == sigmoid || kind == silu || kind == gelu || kind == gelu_tanh || kind == tanh ||
           kind == erf || kind == sin || kind == cos;
}

template <Domain domain, bool is_long, class Formula>
MapFunction unary_for(DType dtype, Formula) {
    return for_type<MapFunction>(dtype, []<class T>(T) -> MapFunction {
        if constexpr (in_domain<domain, T>) {
            return [](const Map& map) __attribute__((flatten)) {
                const formula::FormulaParameters parameters{map.alpha, map.beta};
                constexpr int together = is_long && std::is_same_v<T, float> ? 4 : 1;
                map_vectors<T, together, 0>(map,
                                            [=](Vector<T> x) { return Formula{}(x, parameters); });
            };
        }
        return nullptr;
    });
}

template <class T, class Formula>
void compare(const Map& map) {
    for (int64_t row = 0; row < map.rows; ++row) {
        scalar_row(output_row<std::uint8_t>(map, row), map.columns, Formula{},
                   RunReader<T>(map.inputs[0], row), RunReader<T>(map.inputs[1], row));
    }
}

template <Domain domain, class Formula>
MapFunction binary_for(DType dtype, Formula) {
    return for_type<MapFunction>(dtype, []<class T>(T) -> MapFunction {
        if constexpr (domain == Domain::compared) {
            return compare<T, Formula>;
        } else if constexpr (in_domain<domain, T>) {
            return [](const Map& map) { map_vectors<T, 1, 0, 1>(map, Formula{}); };
        }
        return nullptr;
    });
}

void logical_not(const Map& map) {
    using Bytes = Vector<std::uint8_t>;
    map_vectors<std::uint8_t, 1, 0>(map, [](Bytes x) { return x ^ Bytes(1); });
}

template <class T>
void choose(const Map& map) {
    const auto pick = [](std::uint8_t condition, T a, T b) { return condition != 0 ? a : b; };
    for (int64_t row = 0; row < map.rows; ++row) {
        scalar_row(output_row<T>(map, row), map.columns, pick,
                   RunReader<std::uint8_t>(map.inputs[0], row), RunReader<T>(map.inputs[1], row),
                   RunReader<T>(map.inputs[2], row));
    }
}

}  // namespace

MapFunction unary(UnaryKind kind, DType dtype) {
    if (dtype == DType::boolean) {
        return kind == UnaryKind::bitwise_not ? logical_not : nullptr;
    }
    switch (kind) {
#define TANDEM_CASE(name, domain)                                              \
    case UnaryKind::name:                                                      \
        return unary_for<Domain::domain, is_long_activation(UnaryKind::name)>( \
            dtype, [](auto x, auto p) { return formula::name(x, p); });
        TANDEM_UNARY_KINDS(TANDEM_CASE) TANDEM_PIXEL_UNARY_KINDS(TANDEM_CASE)
#undef TANDEM_CASE
    }
    return nullptr;
}

MapFunction binary(BinaryKind kind, DType dtype) {
    switch (kind) {
#define TANDEM_CASE(name, domain)                \
    case BinaryKind::name:                       \
        return binary_for<Domain::domain>(dtype, \
                                          [](auto a, auto b) { return formula::name(a, b); });
        TANDEM_BINARY_KINDS(TANDEM_CASE) TANDEM_PIXEL_BINARY_KINDS(TANDEM_CASE)
#undef TANDEM_CASE
    }
    return nullptr;
}

__attribute__((flatten)) void affine(const Map& map) {
    const formula::FormulaParameters limits{map.alpha, map.beta};
    map_vectors<float, 1, 0, 1, 2, 3>(map, [=](Floats a, Floats b, Floats c, Floats d) {
        return formula::clip((a - b) * c + d, limits);
    });
}

MapFunction where(DType bits) {
    return for_type<MapFunction>(bits, []<class T>(T) -> MapFunction {
        if constexpr (std::is_unsigned_v<T>) {
            return choose<T>;
        }
        return nullptr;
    });
}

}  // namespace tandem::cpu::TANDEM_ISA
