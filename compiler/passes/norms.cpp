#include "functions/axes.hpp"
#include "passes/passes.hpp"

namespace tandem {
namespace {

std::optional<Made<Reduce>> mean_in(const Site& site, const Tensor& value) {
    const auto made = site.made_by<Reduce>(value);
    return made && made->op.kind == ReduceKind::mean && made->op.first < made->op.last
               ? made
               : std::nullopt;
}

/// The x of x - mean(x).
std::optional<Tensor> before_centring(const Site& site, const Tensor& value, const Reduce& axes) {
    for (const auto& [x, centre] : site.operands_of(value, BinaryKind::subtract)) {
        if (const auto made = mean_in(site, centre);
            made && made->op == axes && same_value(made->inputs[0], x)) {
            return x;
        }
    }
    return std::nullopt;
}

/// x / root, where the root is sqrt(mean(x * x) + epsilon).
std::optional<Tensor> as_norm(const Site& site, const Tensor& x, const Tensor& root) {
    const std::optional<Tensor> square = site.argument_of(root, UnaryKind::sqrt);
    for (const auto& [variance, epsilon] :
         site.operands_of(square.value_or(root), BinaryKind::add)) {
        const auto average = square && number_in(epsilon) ? mean_in(site, variance) : std::nullopt;
        const auto squared = average ? site.operands_of(average->inputs[0], BinaryKind::multiply)
                                     : std::vector<std::array<Tensor, 2>>{};
        if (squared.empty() || !same_value(squared[0][0], x) || !same_value(squared[0][1], x) ||
            x.type() != site.node.type) {
            continue;
        }
        const Reduce& axes = average->op;
        const std::optional<Tensor> uncentred = before_centring(site, x, axes);
        const Norm op{uncentred.has_value(), static_cast<float>(*number_in(epsilon))};
        const Shape& shape = x.shape();
        const Tensor rows =
            reshape(uncentred.value_or(x), joined({axes_between(shape, 0, axes.first),
                                                   {count_between(shape, axes.first, axes.last)},
                                                   axes_from(shape, axes.last)}));
        return reshape(move_axis(dispatch(op, {move_axis(rows, axes.first, -1)}), -1, axes.first),
                       shape);
    }
    return std::nullopt;
}

/// A scale for each column, and then a bias, become the norm's own.
std::optional<Tensor> with_parameter(const Site& site, const Tensor& whole, BinaryKind kind) {
    for (const auto& [x, row] : site.operands_of(whole, kind)) {
        auto norm = site.made_only_by<Norm>(x);
        if (norm && norm->inputs.size() == (kind == BinaryKind::multiply ? 1 : 2) &&
            x.type() == whole.type() && reach_of(row.shape(), x.shape()) == Reach::row) {
            norm->inputs.push_back(flattened(row));
            site.tracer.set_name(site.tracer.producer(x)->name);
            return dispatch(norm->op, norm->inputs);
        }
    }
    return std::nullopt;
}

}  // namespace

std::optional<Tensor> recognise_norms(const Site& site) {
    const auto* op = site.node.as<Binary>();
    if (op == nullptr || widened(site.node.type.dtype) != DType::f32) {
        return std::nullopt;
    }
    if (op->kind == BinaryKind::divide) {
        return as_norm(site, site.inputs[0], site.inputs[1]);
    }
    const Tensor whole = site.unchanged();
    for (const auto& [x, inverse] : site.operands_of(whole, BinaryKind::multiply)) {
        for (const auto& [one, root] : site.operands_of(inverse, BinaryKind::divide)) {
            if (std::optional<Tensor> norm =
                    number_in(one) == 1.0 ? as_norm(site, x, root) : std::nullopt) {
                return norm;
            }
        }
    }
    return op->kind == BinaryKind::multiply || op->kind == BinaryKind::add
               ? with_parameter(site, whole, op->kind)
               : std::nullopt;
}

}  // namespace tandem
