#include "fusion/loop_source.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "copy_regions.hpp"
#include "fusion/expressions.hpp"

namespace tandem::opencl {
namespace {

/// An argument of kernels/loop.h's `split`, with one more number.
cl_int4 divisor_of(int64_t extent, int64_t more = 0) {
    const cl_int2 by = reciprocal_of(extent);
    return {{narrow(extent), by.s[0], by.s[1], static_cast<cl_int>(more)}};
}

std::string lane_of(const std::string& packet, int lanes) {
    return packet + (lanes == 1 ? "[0]" : "[l]");
}

}  // namespace

std::vector<ConcatPart> concat_parts(const Graph& steps, const Node& concat) {
    const int64_t rows = count_between(concat.type.shape, 0, concat.as<Concat>()->axis);
    std::vector<ConcatPart> parts;
    for (const NodeId input : concat.inputs) {
        parts.push_back({parts.empty() ? 0 : parts.back().start + parts.back().width,
                         steps.nodes[input].type.shape.count() / rows,
                         concat.type.shape.count() / rows});
    }
    return parts;
}

bool LoopSource::can_write(const Request& request) {
    const auto suits = [](const TensorType& type) {
        return type.dtype != DType::f64 && type.shape.count() > 0 && type.shape.count() < 1 << 30;
    };
    const auto by_element = []<class Specific>(const Specific&) {
        return Elementwise<Specific> || Rearrangement<Specific> || one_of<Specific, Gather>;
    };
    constexpr int64_t most_taps = 4;
    const bool has_few_taps =
        std::holds_alternative<Resample>(request.op) && request.inputs[1].shape[1] <= most_taps;
    return (std::visit(by_element, request.op) || has_few_taps) && suits(request.output) &&
           std::ranges::all_of(request.inputs, suits);
}

LoopSource::LoopSource(const Graph& steps, std::string prefix)
    : steps_(steps), prefix_(std::move(prefix)) {
    for (NodeId id = 0; id < steps.nodes.size(); ++id) {
        if (const auto* gather = steps.nodes[id].as<Gather>(); gather && gather->checked) {
            fault_slots_.emplace(id, fault_slots_.size());
        }
    }
}

void LoopSource::give(NodeId id, const Packet& at, const std::string& array) {
    given_ = id;
    known_[{id, at}] = lane_of(array, at.lanes);
}

std::string LoopSource::placed(NodeId id, const ConcatPart& part, const Packet& at) {
    return index("uint",
                 fmt::format("arrive(walk((uint2)({}, 0), {}), {})", at.index,
                             number(id, 0, divisor_of(part.width, 1)),
                             number(id, 1, {{narrow(part.start), 0, 0, narrow(part.pitch)}})));
}

std::string LoopSource::store(size_t output, const Packet& at, const Lane& lane) {
    return fmt::format("STORE_{}({}, {}, {}, {});\n", at.lanes,
                       type_name(steps_.nodes[steps_.outputs[output]].type.dtype),
                       buffer(steps_.input_count + output), at.index, lane);
}

std::vector<std::pair<DType, std::string>> LoopSource::read_at(const Packet& at) const {
    std::vector<std::pair<DType, std::string>> inputs;
    for (size_t i = 0; i < buffers_.size(); ++i) {
        if (buffers_[i] < steps_.input_count && known_.contains({buffers_[i], at})) {
            inputs.emplace_back(steps_.nodes[buffers_[i]].type.dtype, fmt::format("b{}", i));
        }
    }
    return inputs;
}

std::string LoopSource::take_body() {
    known_.clear();
    return std::exchange(body_, "");
}

std::string LoopSource::preamble() const {
    return "#include \"loop.h\"\n" + integer_formulas(steps_);
}

std::vector<std::pair<std::string, std::string>> LoopSource::parameters() const {
    std::vector<std::pair<std::string, std::string>> all;
    for (size_t i = 0; i < buffers_.size(); ++i) {
        all.emplace_back("global uchar* restrict", fmt::format("b{}_buffer", i));
        all.emplace_back("long", fmt::format("b{}_offset", i));
    }
    for (size_t i = 0; i < numbers_.size(); ++i) {
        all.emplace_back("int4", fmt::format("n{}", i));
    }
    return all;
}

BindArguments LoopSource::binder() const {
    return [buffers = buffers_, numbers = numbers_](ArgumentBinder& bind, const Arguments& a) {
        for (const size_t slot : buffers) {
            bind(slot < a.inputs.size()    ? a.inputs[slot]
                 : slot == a.inputs.size() ? a.output
                                           : a.fault);
        }
        for (const cl_int4& number : numbers) {
            bind(number);
        }
    };
}

LoopSource::Lane LoopSource::value(NodeId id, const Packet& at) {
    const auto found = known_.find({id, at});
    return found != known_.end() ? found->second
                                 : known_.emplace(std::pair(id, at), compute(id, at)).first->second;
}

LoopSource::Lane LoopSource::compute(NodeId id, const Packet& at) {
    const Node& node = steps_.nodes[id];
    if (!node.op) {
        return node.constant ? scalar(id) : load(id, at);
    }
    if (id == given_) {
        strays_ = true;
        return "0";
    }
    const Overloaded write{
        [&](const Elementwise auto&) { return elementwise(id, at); },
        [&](const Concat&) { return concatenated(id, at); },
        [&](const Pad&) { return padded(id, at); },
        [&](const Gather&) { return gathered(id, at); },
        [&](const Resample&) { return resampled(id, at); },
        [&](const Bitcast& op) {
            return fmt::format("as_{}({})", type_name(op.to), value(node.inputs[0], at));
        },
        [&](const auto&) {
            const Shape& input = steps_.nodes[node.inputs[0]].type.shape;
            return viewed(id, 0, source_of(*node.op, input, node.type.shape), at);
        }};
    return std::visit(write, *node.op);
}

LoopSource::Lane LoopSource::load(NodeId id, const Packet& at) {
    const std::string name = fmt::format("v{}", variables_++);
    body_ += fmt::format("LOAD_{}({}, {}, {}, {});\n", at.lanes,
                         type_name(steps_.nodes[id].type.dtype), name, buffer(id), at.index);
    return lane_of(name, at.lanes);
}

LoopSource::Lane LoopSource::scalar(NodeId id) {
    const Node& node = steps_.nodes[id];
    cl_int4 bits{};
    std::memcpy(bits.s, node.constant->values()->data(), node.type.bytes());
    const std::string name = number(id, 0, bits);
    const DType dtype = node.type.dtype;
    return size_of(dtype) == 8
               ? fmt::format("as_{}({}.xy)", type_name(dtype), name)
               : fmt::format("as_{}(({}){}.x)", type_name(dtype), word_type(size_of(dtype)), name);
}

LoopSource::Lane LoopSource::elementwise(NodeId id, const Packet& at) {
    const Node& node = steps_.nodes[id];
    const Window window = Window::of(node.type.shape);
    std::vector<Lane> operands;
    std::vector<ConstantPtr> constants;
    for (const NodeId input : node.inputs) {
        // An epilogue's operand may have the shape of a reshape that it was fused across.
        const Shape& shape = steps_.nodes[input].type.shape;
        const bool is_whole = shape.count() == node.type.shape.count();
        constants.push_back(steps_.nodes[input].constant);
        operands.push_back(viewed(id, operands.size(),
                                  View::dense(is_whole ? window : window.for_operand(shape)), at));
    }
    const std::string name = declare(node.type.dtype, at.lanes);
    body_ += fmt::format(
        "TANDEM_FOR (l, {}) {}[l] = {};\n", at.lanes, name,
        expression_of({*node.op, steps_.input_types(node), node.type, node.epilogue, constants},
                      operands));
    return lane_of(name, at.lanes);
}

LoopSource::Lane LoopSource::viewed(NodeId id, size_t input, View view, const Packet& at) {
    const NodeId source = steps_.nodes[id].inputs[input];
    const TensorType& type = steps_.nodes[source].type;
    const Window window = Window::of(steps_.nodes[id].type.shape).collapse({&view, 1});
    const int rank = std::max(window.rank(), 1);
    if (type.shape.count() == 1) {
        return value(source, {"0", 1});
    }
    if (rank == 1 && view.offset == 0 && view.strides[0] == 1) {
        return value(source, at);
    }
    const auto from = [&](const Packet& own) {
        const auto axis = [&](int d, const cl_int4& numbers) {
            return number(id, input * Window::dimensions + d, numbers);
        };
        std::string place = fmt::format("(uint2)({}, 0)", own.index);
        for (int d = 0; d + 1 < rank; ++d) {
            place = fmt::format("walk({}, {})", place,
                                axis(d, divisor_of(window[d].end, view.strides[d])));
        }
        const cl_int4 last{{narrow(view.offset), 0, 0, narrow(view.strides[rank - 1])}};
        return value(
            source,
            {index("uint", fmt::format("arrive({}, {})", place, axis(rank - 1, last))), own.lanes});
    };
    const auto is_whole = [&](int64_t elements) { return elements % at.lanes == 0; };
    if (at.lanes == 1 || (is_whole(window[0].end) && view.strides[0] == 0)) {
        return from({at.index, 1});
    }
    const bool keeps_packets = is_whole(window[0].end) && view.strides[0] == 1 &&
                               is_whole(view.offset) &&
                               std::all_of(view.strides.begin() + 1, view.strides.end(), is_whole);
    return keeps_packets ? from(at) : lane_by_lane(type.dtype, at, from);
}

LoopSource::Lane LoopSource::concatenated(NodeId id, const Packet& at) {
    const Node& node = steps_.nodes[id];
    const std::vector<ConcatPart> parts = concat_parts(steps_, node);
    if (std::ranges::any_of(parts,
                            [&](const ConcatPart& part) { return part.width % at.lanes != 0; })) {
        return lane_by_lane(node.type.dtype, at,
                            [&](const Packet& own) { return concatenated(id, own); });
    }
    const std::string place = index(
        "uint2", fmt::format("split({}, {})", at.index, number(id, 0, divisor_of(parts[0].pitch))));
    const std::string name = declare(node.type.dtype, at.lanes);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
        const auto [start, width, pitch] = parts[i];
        const std::string part =
            number(id, i + 1, {{narrow(start), narrow(start + width), narrow(width)}});
        const std::string test =
            i + 1 < node.inputs.size() ? fmt::format("if ({}.y < {}.y)", place, part) : "";
        branch((i > 0 ? "else " : "") + test, name, at.lanes, [&] {
            const std::string own = fmt::format("{0}.x * {1}.z + {0}.y - {1}.x", place, part);
            return value(node.inputs[i], {index("uint", own), at.lanes});
        });
    }
    return lane_of(name, at.lanes);
}

LoopSource::Lane LoopSource::padded(NodeId id, const Packet& at) {
    const Node& node = steps_.nodes[id];
    const Pad& op = *node.as<Pad>();
    const Shape& input = steps_.nodes[node.inputs[0]].type.shape;
    const char* mode = op.mode == PadMode::constant  ? "pad_constant"
                       : op.mode == PadMode::reflect ? "pad_reflect"
                       : op.mode == PadMode::wrap    ? "pad_wrap"
                                                     : "pad_edge";
    std::string place = fmt::format("(uint2)({}, 1)", at.index);
    for (int axis = input.rank() - 1; axis >= 0; --axis) {
        const int64_t inner = count_between(input, axis + 1, input.rank());
        if (node.type.shape[axis] == input[axis]) {
            continue;
        }
        if (inner % at.lanes != 0) {
            return lane_by_lane(node.type.dtype, at,
                                [&](const Packet& own) { return padded(id, own); });
        }
        const auto key = 2 * static_cast<size_t>(axis);
        const std::string cells = number(id, key, divisor_of(inner, input[axis]));
        place =
            fmt::format("{}({}, {}, {})", mode, place, cells,
                        number(id, key + 1, divisor_of(node.type.shape[axis], op.before[axis])));
    }
    place = index("uint2", place);
    const std::string name = declare(node.type.dtype, at.lanes);
    branch(fmt::format("if ({}.y)", place), name, at.lanes,
           [&] { return value(node.inputs[0], {place + ".x", at.lanes}); });
    branch("else", name, at.lanes, [&] { return value(node.inputs[1], {"0", 1}); });
    return lane_of(name, at.lanes);
}

LoopSource::Lane LoopSource::gathered(NodeId id, const Packet& at) {
    const Node& node = steps_.nodes[id];
    const Gather& op = *node.as<Gather>();
    const GatherGeometry g = op.geometry(steps_.input_types(node));
    if (at.lanes > 1 && (op.elementwise || g.inner % at.lanes != 0)) {
        return lane_by_lane(node.type.dtype, at,
                            [&](const Packet& own) { return gathered(id, own); });
    }
    const std::string inner = number(id, 0, divisor_of(g.inner));
    const std::string axis = number(id, 1, divisor_of(g.count, g.length));
    const std::string cell = index("uint2", fmt::format("split({}, {})", at.index, inner));
    const std::string slice = index("uint2", fmt::format("split({}.x, {})", cell, axis));
    const Lane given = value(node.inputs[1], {op.elementwise ? at.index : slice + ".y", 1});
    if (op.checked) {
        body_ +=
            fmt::format("report({}, {}.w, POINTER(long, {}) + {});\n", given, axis,
                        buffer(steps_.input_count + steps_.outputs.size()), fault_slots_.at(id));
    }
    const std::string place = fmt::format("({0}.x * {1}.w + taken({2}, {1}.w)) * {3}.x + {4}.y",
                                          slice, axis, given, inner, cell);
    return value(node.inputs[0], {index("uint", place), at.lanes});
}

LoopSource::Lane LoopSource::resampled(NodeId id, const Packet& at) {
    const Node& node = steps_.nodes[id];
    const DType dtype = node.type.dtype;
    const GatherGeometry g = node.as<Resample>()->geometry(steps_.input_types(node));
    if (g.inner % at.lanes != 0) {
        return lane_by_lane(dtype, at, [&](const Packet& own) { return resampled(id, own); });
    }
    const std::string inner = number(id, 0, divisor_of(g.inner));
    const std::string axis = number(id, 1, divisor_of(g.count, g.length));
    const std::string cell = index("uint2", fmt::format("split({}, {})", at.index, inner));
    const std::string slice = index("uint2", fmt::format("split({}.x, {})", cell, axis));
    const int64_t taps = steps_.nodes[node.inputs[1]].type.shape[1];
    std::string sum = "0.0f";
    for (int64_t tap = 0; tap < taps; ++tap) {
        const Packet entry{index("uint", fmt::format("{}.y * {} + {}", slice, taps, tap)), 1};
        const Lane row = value(node.inputs[1], entry);
        const std::string weight = index("float", fmt::format("weight_of({}, {}.w, {})", row, axis,
                                                              value(node.inputs[2], entry)));
        const std::string place =
            fmt::format("({0}.x * {1}.w + ({2} != 0 ? (uint){3} : 0)) * {4}.x + {5}.y", slice, axis,
                        weight, row, inner, cell);
        const Lane term = value(node.inputs[0], {index("uint", place), at.lanes});
        sum = fmt::format("add_weighted({}, {}, {})", sum, cast_expression(dtype, DType::f32, term),
                          weight);
    }
    const std::string name = declare(dtype, at.lanes);
    body_ += fmt::format("TANDEM_FOR (l, {}) {}[l] = {};\n", at.lanes, name,
                         cast_expression(DType::f32, dtype, sum));
    return lane_of(name, at.lanes);
}

LoopSource::Lane LoopSource::lane_by_lane(DType dtype, const Packet& at,
                                          const std::function<Lane(const Packet&)>& one) {
    const std::string name = declare(dtype, at.lanes);
    const auto before = known_;
    body_ += fmt::format("TANDEM_FOR (lane, {}) {{\n", at.lanes);
    const Lane element = one({index("uint", at.index + " + lane"), 1});
    body_ += fmt::format("{}[lane] = {};\n}}\n", name, element);
    known_ = before;
    return lane_of(name, at.lanes);
}

void LoopSource::branch(const std::string& head, const std::string& target, int lanes,
                        const std::function<Lane()>& body) {
    const auto before = known_;
    body_ += head + " {\n";
    const Lane element = body();
    body_ += fmt::format("TANDEM_FOR (l, {}) {}[l] = {};\n}}\n", lanes, target, element);
    known_ = before;
}

std::string LoopSource::declare(DType dtype, int lanes) {
    std::string name = fmt::format("v{}", variables_++);
    body_ += fmt::format("{} {}[{}];\n", type_name(dtype), name, lanes);
    return name;
}

std::string LoopSource::index(const char* type, const std::string& expression) {
    std::string name = fmt::format("i{}", variables_++);
    body_ += fmt::format("const {} {} = {};\n", type, name, expression);
    return name;
}

std::string LoopSource::number(NodeId id, size_t key, const cl_int4& value) {
    const auto [place, is_new] = number_places_.emplace(std::pair(id, key), numbers_.size());
    numbers_.insert(numbers_.end(), is_new ? 1 : 0, value);
    return fmt::format("{}n{}", prefix_, place->second);
}

std::string LoopSource::buffer(size_t slot) {
    const size_t place = std::ranges::find(buffers_, slot) - buffers_.begin();
    buffers_.insert(buffers_.end(), place == buffers_.size() ? 1 : 0, slot);
    return fmt::format("{}b{}", prefix_, place);
}

}  // namespace tandem::opencl
