// Einstein summation, as batched products of one operand after another.
#include <algorithm>

#include "functions/axes.hpp"
#include "text.hpp"

namespace tandem {
namespace {

/// A tensor with a letter for each axis. An ellipsis's axes have digits, with '0' for its last.
struct Labelled {
    Tensor tensor;
    std::string labels;

    int axis_of(char label) const { return static_cast<int>(labels.find(label)); }

    Shape extents(const std::string& some) const {
        Shape shape;
        for (const char label : some) {
            shape.push_back(tensor.shape()[axis_of(label)]);
        }
        return shape;
    }

    Tensor arranged(const std::string& order) const {
        Axes axes;
        for (const char label : order) {
            axes.push_back(axis_of(label));
        }
        return transpose(tensor, axes);
    }
};

bool has(const std::string& labels, char label) { return labels.find(label) != std::string::npos; }

/// The labels that are, or are not, among others.
std::string filtered(std::string labels, const std::string& others, bool among) {
    std::erase_if(labels, [&](char label) { return has(others, label) != among; });
    return labels;
}

std::string with_ellipsis(std::string term, int axes) {
    const size_t dots = term.find("...");
    if (dots != std::string::npos) {
        term.erase(dots, 3);
    }
    for (const char label : lower_case(term)) {
        require(label >= 'a' && label <= 'z', "\"{}\" is not a list of letters", printable(term));
    }
    for (int axis = 0; dots != std::string::npos && axis < axes; ++axis) {
        term.insert(dots, 1, static_cast<char>('0' + axis));
    }
    return term;
}

/// Leaves one axis for a label that has several.
Labelled diagonals(Labelled x) {
    for (int axis = static_cast<int>(x.labels.size()) - 1; axis > 0; --axis) {
        if (const int first = x.axis_of(x.labels[axis]); first < axis) {
            const int64_t length = x.tensor.shape()[axis];
            require(x.tensor.shape()[first] == length, "the axes of {} that share a letter differ",
                    x.tensor.shape());
            const Tensor square = move_axis(x.tensor, axis, first);
            const Shape flat = joined({axes_between(square.shape(), 0, first),
                                       {length * length},
                                       axes_from(square.shape(), first + 2)});
            x.tensor = slice(reshape(square, flat), {{.axis = first, .step = length + 1}});
            x.labels.erase(axis, 1);
        }
    }
    return x;
}

Labelled summed_to(const Labelled& x, const std::string& needed) {
    Axes axes;
    for (const char label : filtered(x.labels, needed, false)) {
        axes.push_back(x.axis_of(label));
    }
    return {axes.empty() ? x.tensor : sum(x.tensor, axes), filtered(x.labels, needed, true)};
}

/// Gives labels that both have the same extents in both.
void broadcast_shared(Labelled& a, Labelled& b) {
    const std::string shared = filtered(a.labels, b.labels, true);
    const Shape extents = broadcast(a.extents(shared), b.extents(shared));
    for (Labelled* x : {&a, &b}) {
        Shape shape = x->tensor.shape();
        for (int i = 0; i < extents.rank(); ++i) {
            shape[x->axis_of(shared[i])] = extents[i];
        }
        x->tensor = shape == x->tensor.shape() ? x->tensor : broadcast_to(x->tensor, shape);
    }
}

Labelled contract(Labelled a, Labelled b, const std::string& needed) {
    a = summed_to(a, needed + b.labels);
    b = summed_to(b, needed + a.labels);
    broadcast_shared(a, b);
    const std::string shared = filtered(a.labels, b.labels, true);
    const std::string batch = filtered(shared, needed, true);
    const std::string terms = filtered(shared, needed, false);
    const std::string rows = filtered(a.labels, shared, false);
    const std::string columns = filtered(b.labels, shared, false);

    const auto matrices = [&](const Labelled& x, const std::string& down,
                              const std::string& across) {
        return reshape(
            x.arranged(batch + down + across),
            {x.extents(batch).count(), x.extents(down).count(), x.extents(across).count()});
    };
    const Tensor product = matmul(matrices(a, rows, terms), matrices(b, terms, columns));
    return {reshape(product, joined({a.extents(batch + rows), b.extents(columns)})),
            batch + rows + columns};
}

std::string output_labels(const std::string& all, const std::optional<std::string>& given) {
    int open_axes = 0;
    while (has(all, static_cast<char>('0' + open_axes))) {
        ++open_axes;
    }
    std::string once = all;
    std::erase_if(once,
                  [&](char label) { return label < 'A' || std::ranges::count(all, label) > 1; });
    std::ranges::sort(once);
    std::string labels = with_ellipsis(given.value_or("..." + once), open_axes);
    for (const char label : labels) {
        require(has(all, label) && std::ranges::count(labels, label) == 1,
                "the output's {} must be in an input, and be named once", label);
    }
    return labels;
}

}  // namespace

Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands) {
    return in_context("einsum", [&] {
        std::string text(equation);
        std::erase(text, ' ');
        const size_t arrow = text.find("->");
        std::string terms = text.substr(0, arrow) + ",";
        require(std::ranges::count(terms, ',') == std::ssize(operands),
                "\"{}\" does not have a term for each of {} operands", printable(text),
                operands.size());

        std::vector<Labelled> inputs;
        std::string all;
        for (const Tensor& operand : operands) {
            const std::string term = terms.substr(0, terms.find(','));
            terms.erase(0, term.size() + 1);
            const int rank = operand.shape().rank();
            const std::string labels =
                with_ellipsis(term, rank + 3 - static_cast<int>(term.size()));
            require(std::ssize(labels) == rank, "\"{}\" does not fit the shape {}", term,
                    operand.shape());
            inputs.push_back(diagonals({operand, labels}));
            all += labels;
        }
        const std::string output = output_labels(
            all, arrow == std::string::npos ? std::nullopt : std::optional(text.substr(arrow + 2)));

        Labelled result = inputs[0];
        for (size_t i = 1; i < inputs.size(); ++i) {
            std::string needed = output;
            for (const Labelled& later : std::span(inputs).subspan(i + 1)) {
                needed += later.labels;
            }
            result = contract(result, inputs[i], needed);
        }
        return summed_to(result, output).arranged(output);
    });
}

}  // namespace tandem
