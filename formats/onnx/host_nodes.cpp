#include "onnx/host_nodes.hpp"

#include <algorithm>

namespace tandem::onnx {
namespace {

std::string text_of_constant(const std::optional<Tensor>& tensor) {
    if (!tensor || tensor->type().bytes() > 256) {
        return tensor ? fmt::format("{}", fmt::ptr(&Internals::of(*tensor))) : "";
    }
    std::vector<std::byte> bytes(tensor->type().bytes());
    tensor->read_bytes(bytes);
    return fmt::format(
        "{} {}", tensor->type(),
        fmt::join(std::span(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()),
                  " "));
}

/// Every layer cuts the same mask in the same way, and that is done only once.
std::string key_of(const NodeProto* node, const std::vector<HostNodes::Source>& sources) {
    std::string key =
        node != nullptr ? fmt::format("{} {}", node->op_type, node->outputs.size()) : "";
    for (const auto& [name, a] : node != nullptr ? node->attributes : Attributes{}) {
        key += fmt::format("\n{} {} {} {} {}", name, a.integers, a.reals, a.texts,
                           text_of_constant(a.tensor));
    }
    const Overloaded text{
        [](size_t value) { return fmt::format("value {}", value); },
        [](const Value& constant) { return text_of_constant(constant.tensor); },
        [](const HostNodes::Numbers& n) {
            return fmt::format("{} {} {}", n.type, n.values.constants, n.values.slopes);
        },
        [](const HostNodes::ModelInput& input) { return fmt::format("input {}", input.position); }};
    for (const HostNodes::Source& source : sources) {
        key += "\n" + std::visit(text, source);
    }
    return key;
}

}  // namespace

std::optional<Affine> Affine::through(const std::array<Integers, 2>& values,
                                      std::array<int64_t, 2> pasts) {
    if (values[0].size() != values[1].size()) {
        return std::nullopt;
    }
    Affine affine;
    for (size_t i = 0; i < values[0].size(); ++i) {
        int64_t rise = 0;
        if (__builtin_sub_overflow(values[1][i], values[0][i], &rise) ||
            rise % (pasts[1] - pasts[0]) != 0 ||
            (rise != 0 && (values[0][i] > INT32_MAX || values[0][i] < INT32_MIN))) {
            return std::nullopt;
        }
        affine.slopes.push_back(rise / (pasts[1] - pasts[0]));
        affine.constants.push_back(values[0][i] - affine.slopes.back() * pasts[0]);
    }
    return affine;
}

Integers Affine::at(int64_t past) const {
    Integers values = constants;
    for (size_t i = 0; i < values.size(); ++i) {
        values[i] += slopes[i] * past;
    }
    return values;
}

std::optional<size_t> HostNodes::find(const NodeProto* node,
                                      const std::vector<Source>& sources) const {
    const auto found = known_.find(key_of(node, sources));
    return found != known_.end() ? std::optional(found->second) : std::nullopt;
}

size_t HostNodes::add(const NodeProto* node, std::vector<Source> sources,
                      const std::vector<Affine>& shapes) {
    known_[key_of(node, sources)] = shapes_.size();
    for (Source& source : sources) {
        // Weights would be read from the file, and work on them put off, in every call.
        auto* constant = std::get_if<Value>(&source);
        if (constant != nullptr && constant->tensor && Internals::of(*constant->tensor).constant) {
            constant->tensor =
                Internals::tensor({constant->tensor->type(), cpu_,
                                   constant_of(*constant->tensor)->on(backend_of(cpu_))});
        }
    }
    entries_.push_back({node, std::move(sources), shapes_.size(), shapes.size()});
    shapes_.insert(shapes_.end(), shapes.begin(), shapes.end());
    return entries_.back().first;
}

std::optional<std::vector<Tensor>> HostNodes::run(const std::vector<Tensor>& inputs, int64_t past,
                                                  std::vector<bool> wanted) const {
    const auto is_wanted = [&](const Entry& entry) {
        const auto first = wanted.begin() + static_cast<int64_t>(entry.first);
        return std::count(first, first + static_cast<int64_t>(entry.count), true) > 0;
    };
    for (auto entry = entries_.rbegin(); entry != entries_.rend(); ++entry) {
        for (const Source& source : entry->sources) {
            if (const auto* value = std::get_if<size_t>(&source);
                value != nullptr && is_wanted(*entry)) {
                wanted[*value] = true;
            }
        }
    }

    std::vector<Tensor> values(shapes_.size());
    const Overloaded value_from{
        [&](size_t value) { return Value{values[value]}; },
        [](const Value& constant) { return constant; },
        [&](const Numbers& n) {
            return Value{as(Tensor::from(cpu_, n.type.shape, n.values.at(past)), n.type.dtype)};
        },
        [&](const ModelInput& input) {
            const Tensor& given = inputs[input.position];
            return Value{is_host(given.device()) ? given : given.to(cpu_)};
        }};
    const auto tracer = Tracer::start(cpu_, {}, Tracer::Constants::shared);
    const Scope scope({model_.get(), cpu_}, *tracer);
    for (const Entry& entry : entries_) {
        if (!is_wanted(entry)) {
            continue;
        }
        std::vector<Value> results;
        for (const Source& source : entry.sources) {
            results.push_back(std::visit(value_from, source));
        }
        if (entry.node != nullptr) {
            results = in_node(entry.node->name, [&] { return scope.apply(*entry.node, results); });
        }
        for (size_t i = 0; i < entry.count; ++i) {
            values[entry.first + i] = results[i].tensor.value();
            if (values[entry.first + i].shape() != Shape(shapes_[entry.first + i].at(past))) {
                return std::nullopt;
            }
        }
    }
    return values;
}

}  // namespace tandem::onnx
