#include "vetting/miniature.hpp"

#include <bit>
#include <numeric>
#include <set>

namespace tandem::opencl {
namespace {

constexpr int largest_class = 5;

/// A reshape keeps all but one of its extents.
Shape with_count(Shape shape, int64_t count, int64_t preferred) {
    for (const bool any : {false, true}) {
        for (int axis = 0; axis < shape.rank() && shape.count() != count; ++axis) {
            const int64_t others = shape.count() / shape[axis];
            if ((any || shape[axis] == preferred) && count % others == 0) {
                shape[axis] = count / others;
            }
        }
    }
    return shape;
}

bool fits_its_epilogue(const Graph& steps, const Node& node) {
    return std::ranges::all_of(node.epilogue, [&](const EpilogueStep& step) {
        const auto* combine = std::get_if<Combine>(&step);
        return combine == nullptr || combine->shape_kind == OperandShape::scalar ||
               steps.nodes[node.inputs[combine->input]].type.shape.count() ==
                   (combine->shape_kind == OperandShape::row ? node.type.shape[-1]
                                                             : node.type.shape.count());
    });
}

/// Whether its shape rule leaves something to whoever made it.
bool is_rigid(const Node& node) {
    const auto* attention = node.as<Attention>();
    return node.as<UpdateRows>() != nullptr ||
           (attention != nullptr && attention->views != Attention{}.views);
}

}  // namespace

Graph steps_of(const Request& request) {
    if (const auto* fused = std::get_if<Fused>(&request.op)) {
        return *fused->steps;
    }
    Graph steps{{}, request.inputs.size(), {request.inputs.size()}};
    for (const TensorType& input : request.inputs) {
        steps.nodes.push_back({input});
    }
    std::vector<NodeId> inputs(steps.input_count);
    std::iota(inputs.begin(), inputs.end(), 0);
    steps.nodes.push_back({request.output, request.op, inputs, request.epilogue});
    return steps;
}

int Miniature::size_class(const Request& request) {
    constexpr double operations_for_a_byte = 64;
    const Cost cost = request.cost();
    const double work = std::min(cost.operations + operations_for_a_byte * cost.bytes, 0x1p60);
    return std::min(static_cast<int>(std::bit_width(static_cast<size_t>(work) >> 13) + 3) / 4,
                    largest_class);
}

Miniature::Miniature(const Request& request, const std::function<bool(const Request&)>& suits)
    : op_(request.op),
      inputs_(request.inputs.begin(), request.inputs.end()),
      output_(request.output),
      epilogue_(request.epilogue),
      constants_(request.constants),
      allows_coarse_products_(request.allows_coarse_products) {
    for (bool has_shrunk = true; has_shrunk && size_class(this->request()) == largest_class;) {
        drop_views();
        has_shrunk = std::ranges::any_of(shrinkings(), [&](const Shrinking& shrinking) {
            const std::optional<Miniature> smaller = shrunk(shrinking);
            const bool takes = smaller &&
                               smaller->request().cost().bytes < this->request().cost().bytes &&
                               suits(smaller->request());
            *this = takes ? *smaller : *this;
            return takes;
        });
    }
}

Request Miniature::request() const {
    return {op_, inputs_, output_, epilogue_, constants_, allows_coarse_products_};
}

/// Their strides are arguments, and so change no program.
void Miniature::drop_views() {
    auto* attention = std::get_if<Attention>(&op_);
    for (size_t i = 0; attention != nullptr && i < attention->views.size(); ++i) {
        if (const auto view = std::exchange(attention->views[i], std::nullopt)) {
            inputs_[i].shape = view->shape;
        }
    }
}

Shape Miniature::Shrinking::operator()(Shape shape) const {
    for (int axis = 0; axis < (is_batch ? std::min(shape.rank() - 1, 1) : shape.rank()); ++axis) {
        shape[axis] = shape[axis] == from ? to : shape[axis];
    }
    return shape;
}

/// The batch goes first. Then the largest extent does, but those of last axes wait, since rows of
/// another length may mean another program.
std::vector<Miniature::Shrinking> Miniature::shrinkings() const {
    std::set<int64_t, std::greater<>> extents;
    std::set<int64_t> widths;
    for (const TensorType& input : inputs_) {
        extents.insert(input.shape.begin(), input.shape.end());
        widths.insert(input.shape.rank() > 0 ? input.shape[-1] : 1);
    }
    std::vector<Shrinking> all;
    for (const int64_t extent : extents) {
        if (extent >= 48) {
            all.push_back({extent, std::max<int64_t>(extent / 64, 1) * 16 + extent % 16, false});
        }
    }
    std::ranges::stable_partition(all, [&](const Shrinking& each) {
        return !widths.contains(each.from) || each.from > 4096;
    });
    if (output_.shape.rank() > 2 && output_.shape[0] > 2) {
        all.insert(all.begin(), {output_.shape[0], 2, true});
    }
    return all;
}

std::optional<Miniature> Miniature::shrunk(const Shrinking& shrinking) const try {
    const Graph before = steps_of(request());
    if (std::ranges::any_of(before.nodes, is_rigid)) {
        return std::nullopt;
    }
    Graph steps = before;
    for (NodeId id = 0; id < steps.nodes.size(); ++id) {
        Node& node = steps.nodes[id];
        if (!node.op) {
            const bool stays = node.constant || (shrinking.is_batch && request().constant(id));
            node.type.shape = stays ? node.type.shape : shrinking(node.type.shape);
            continue;
        }
        const Shape& input = steps.nodes[node.inputs[0]].type.shape;
        const Shape& old_input = before.nodes[node.inputs[0]].type.shape;
        const Overloaded follow{
            [&](Reshape& op) { op.shape = with_count(op.shape, input.count(), shrinking.from); },
            [&](Expand& op) { op.shape = shrinking(op.shape); },
            [&](Slice& op) {
                for (int axis = 0; axis < input.rank(); ++axis) {
                    op.shape[axis] =
                        op.shape[axis] == old_input[axis] ? input[axis] : op.shape[axis];
                }
            },
            [](auto& /*op*/) {}};
        std::visit(follow, *node.op);
        node.type = infer(*node.op, steps.input_types(node), node.epilogue);
        if (node.type.shape.count() == 0 || !fits_its_epilogue(steps, node)) {
            return std::nullopt;
        }
    }

    Miniature smaller = *this;
    for (size_t i = 0; i < inputs_.size(); ++i) {
        smaller.inputs_[i] =
            steps.nodes[i < steps.input_count ? i : steps.outputs[i - steps.input_count]].type;
    }
    smaller.output_ = steps.nodes.back().type;
    if (auto* fused = std::get_if<Fused>(&smaller.op_)) {
        fused->steps = std::make_shared<const Graph>(std::move(steps));
    } else {
        smaller.op_ = steps.nodes.back().op.value_or(op_);
    }
    return smaller;
} catch (const Error&) {
    return std::nullopt;  // A shape rule has refused it.
}

}  // namespace tandem::opencl
