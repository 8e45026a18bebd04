#include "model_source.hpp"

namespace tandem {
namespace {

ValueInfo declare(const char* role, size_t index, const TensorType& type) {
    ValueInfo value{fmt::format("{}_{}", role, index), type.dtype, std::vector<Dimension>{}};
    for (const int64_t extent : type.shape) {
        value.shape->push_back({extent});
    }
    return value;
}

/// A model's constants are on the host, and so must be any inputs that are not traced.
std::vector<Tensor> record_on(Tracer& tracer, const Model& model, std::vector<Tensor> inputs,
                              const std::optional<Tensor>& seed) {
    const ModelSource& source = Internals::of(model);
    source.require_tensors();
    if (const std::vector<size_t> fed = source.pick_optional(inputs); !fed.empty()) {
        return record_on(tracer, source.feeding(fed), std::move(inputs), seed);
    }
    std::vector<TensorType> types;
    for (Tensor& input : inputs) {
        input = is_host(input.device()) ? input : input.to(source.host);
        types.push_back(input.type());
    }
    source.check_inputs(types);
    std::vector<Tensor> outputs = source.record(tracer, std::move(inputs), seed);
    tracer.set_name("");
    return outputs;
}

class TracedSource final : public ModelSource {
public:
    TracedSource(const Model::Function& function, const std::vector<TensorType>& input_types) {
        const auto tracer = Tracer::start(host, input_types, Tracer::Constants::copied);
        graph_ = tracer->finish(function(tracer->inputs()));
        for (const TensorType& type : input_types) {
            inputs.push_back(declare("input", inputs.size(), type));
        }
        for (const NodeId id : graph_.outputs) {
            outputs.push_back(declare("output", outputs.size(), graph_.nodes[id].type));
        }
    }

    Graph specialise(Tracer&) const override { return graph_; }

    std::vector<Tensor> record(Tracer& tracer, std::vector<Tensor> values,
                               const std::optional<Tensor>&) const override {
        for (const Node& node : std::span(graph_.nodes).subspan(graph_.input_count)) {
            tracer.set_name(node.name);
            values.push_back(node.constant ? tensor_of(host, node.constant)
                                           : dispatch(*node.op, values_at(values, node.inputs)));
        }
        return values_at(values, graph_.outputs);
    }

    std::map<std::string, int> operator_counts() const override {
        std::map<std::string, int> counts;
        for (const Node& node : graph_.nodes) {
            if (node.op) {
                ++counts[name_of(*node.op)];
            }
        }
        return counts;
    }

    std::variant<ModelBytes, Graph> contents() const override { return graph_; }

private:
    Graph graph_;
};

class ChainedSource final : public ModelSource {
public:
    ChainedSource(Model first, Model second)
        : first_(std::move(first)), second_(std::move(second)) {
        in_context("then", [&] {
            Internals::of(first_).require_tensors();
            Internals::of(second_).require_tensors();
            Internals::of(second_).check_count(first_.outputs().size());
        });
        draws = Internals::of(first_).draws || Internals::of(second_).draws;
        inputs = first_.inputs();
        optional_inputs = first_.optional_inputs();
        outputs = second_.outputs();
    }

    std::vector<Tensor> record(Tracer& tracer, std::vector<Tensor> values,
                               const std::optional<Tensor>& seed) const override {
        return record_on(tracer, second_, record_on(tracer, first_, std::move(values), seed), seed);
    }

    Model feeding(const std::vector<size_t>& positions) const override {
        return Internals::of(first_).feeding(positions).then(second_);
    }

    std::map<std::string, int> operator_counts() const override {
        std::map<std::string, int> counts = first_.operator_counts();
        for (const auto& [name, count] : second_.operator_counts()) {
            counts[name] += count;
        }
        return counts;
    }

    std::variant<ModelBytes, Graph> contents() const override {
        const auto types = fixed_types();
        if (!types) {
            fail(ErrorCode::unsupported,
                 "a chain of models with open shapes has no bytes; send its parts");
        }
        return in_context("a chain of models is saved as a trace", [&] {
            const auto tracer = Tracer::start(host, *types, Tracer::Constants::shared);
            return tracer->finish(record(*tracer, tracer->inputs(), std::nullopt));
        });
    }

private:
    Model first_;
    Model second_;
};

}  // namespace

std::string to_string(const ValueInfo& value) {
    if (value.is_optional || value.is_sequence) {
        ValueInfo within = value;
        (value.is_optional ? within.is_optional : within.is_sequence) = false;
        return (value.is_optional ? "optional " : "sequence of ") + to_string(within);
    }
    const std::string dtype = value.has_dtype ? to_string(value.dtype) : "?";
    if (!value.shape) {
        return dtype + "[...]";
    }
    std::vector<std::string> extents;
    for (const Dimension& dimension : *value.shape) {
        extents.push_back(dimension.extent         ? std::to_string(*dimension.extent)
                          : dimension.name.empty() ? "?"
                                                   : printable(dimension.name));
    }
    return fmt::format("{}[{}]", dtype, fmt::join(extents, ", "));
}

Model Model::trace(const Function& function, const std::vector<TensorType>& input_types,
                   const std::vector<std::string>& input_names) {
    require(function != nullptr, "trace: there is no function");
    require(input_names.empty() || input_names.size() == input_types.size(),
            "trace: there are {} names for {} inputs", input_names.size(), input_types.size());
    const auto source = std::make_shared<TracedSource>(function, input_types);
    for (size_t i = 0; i < input_names.size(); ++i) {
        const std::string& name = input_names[i];
        require(!name.empty() && std::ranges::count(input_names, name) == 1 &&
                    std::ranges::count(source->outputs, name, &ValueInfo::name) == 0,
                "trace: the name \"{}\" is empty or taken", printable(name));
        source->inputs[i].name = name;
    }
    return Internals::model(source);
}

std::vector<Tensor> Model::operator()(const std::vector<Tensor>& inputs) const {
    const auto traced = std::ranges::find_if(inputs, [](const Tensor& input) {
        return !Internals::is_empty(input) && is_traced(input);
    });
    require(traced != inputs.end(),
            "a model is called only within Model::trace; to run it, compile it");
    const std::shared_ptr<Tracer> tracer = Internals::of(*traced).tracer;
    std::vector<Tensor> kept;
    for (const Tensor& input : inputs) {
        kept.push_back(Internals::is_empty(input) ? input : tracer->kept(input));
    }
    return record_on(*tracer, *this, std::move(kept), std::nullopt);
}

Model Model::then(const Model& next) const {
    return Internals::model(std::make_shared<ChainedSource>(*this, next));
}

const std::vector<ValueInfo>& Model::inputs() const { return Internals::of(*this).inputs; }

const std::vector<ValueInfo>& Model::outputs() const { return Internals::of(*this).outputs; }

const std::vector<ValueInfo>& Model::optional_inputs() const {
    return Internals::of(*this).optional_inputs;
}

const std::map<std::string, std::string>& Model::metadata() const {
    return Internals::of(*this).metadata;
}

std::map<std::string, int> Model::operator_counts() const {
    return Internals::of(*this).operator_counts();
}

}  // namespace tandem
