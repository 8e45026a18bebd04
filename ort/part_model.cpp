// The enumerators are the field numbers of onnx.proto.
#include "part_model.hpp"

#include <deque>
#include <protozero/pbf_writer.hpp>

namespace tandem::ort {
namespace {

using Message = protozero::pbf_writer;

/// protozero drops a nested message that it finds empty, and here one has a meaning.
void add_message(Message& parent, int field, const std::function<void(Message&)>& fill) {
    std::string bytes;
    Message child(bytes);
    fill(child);
    parent.add_message(field, bytes);
}

void write_shape(Message& shape, const Ort::ConstTensorTypeAndShapeInfo& tensor) {
    enum { dim = 1, dim_value = 1, dim_param };
    const std::vector<const char*> names = tensor.GetSymbolicDimensions();
    for (size_t axis = 0; const std::int64_t extent : tensor.GetShape()) {
        add_message(shape, dim, [&](Message& one) {
            extent >= 0 ? one.add_int64(dim_value, extent) : one.add_string(dim_param, names[axis]);
        });
        ++axis;
    }
}

void write_type(Message& message, const Ort::ConstTypeInfo& type, bool with_shape) {
    enum { tensor_type = 1, sequence_type = 4, optional_type = 9, elem_type = 1, shape };
    const auto write_holder = [&](int field, const Ort::TypeInfo& element) {
        add_message(message, field, [&](Message& holder) {
            add_message(holder, elem_type,
                        [&](Message& held) { write_type(held, element.GetConst(), with_shape); });
        });
    };
    switch (type.GetONNXType()) {
    case ONNX_TYPE_TENSOR:
        return add_message(message, tensor_type, [&](Message& tensor) {
            const auto info = type.GetTensorTypeAndShapeInfo();
            tensor.add_int32(elem_type, info.GetElementType());
            if (with_shape && info.HasShape()) {
                add_message(tensor, shape, [&](Message& axes) { write_shape(axes, info); });
            }
        });
    case ONNX_TYPE_SEQUENCE:
        return write_holder(sequence_type, type.GetSequenceTypeInfo().GetSequenceElementType());
    case ONNX_TYPE_OPTIONAL:
        return write_holder(optional_type, type.GetOptionalTypeInfo().GetOptionalElementType());
    default:
        throw Error(ErrorCode::unsupported, "maps and sparse tensors are not supported");
    }
}

void add_value(Message& graph, int field, const Ort::ConstValueInfo& value, bool with_shape) {
    enum { name = 1, type };
    add_message(graph, field, [&](Message& info) {
        info.add_string(name, value.GetName());
        add_message(info, type,
                    [&](Message& its) { write_type(its, value.TypeInfo(), with_shape); });
    });
}

template <class Value>
Value value_of(const Ort::ConstOpAttr& attribute) {
    Value value{};
    if constexpr (requires { value.emplace_back(); }) {
        Ort::ThrowOnError(attribute.GetValueArray(value));
    } else {
        Ort::ThrowOnError(attribute.GetValue(value));
    }
    return value;
}

/// Each tensor's elements are an external file of their own, so no message has to hold them.
class PartWriter {
public:
    explicit PartWriter(Weights weights) : weights_(weights) {}

    ModelBytes write(const Ort::ConstGraph& source, const GraphPart& part) {
        enum { ir_version = 1, graph = 7, opset_import, domain = 1, version };
        std::string& onnx = held_->emplace_back();
        Message model(onnx);
        model.add_int64(ir_version, source.GetOnnxIRVersion());
        for (const Ort::OperatorSet& opset : source.GetOperatorSets()) {
            add_message(model, opset_import, [&](Message& entry) {
                entry.add_string(domain, opset.domain);
                entry.add_int64(version, opset.version);
            });
        }
        add_message(model, graph, [&](Message& body) { write_graph(body, part, false); });
        return {std::as_bytes(std::span(onnx)), external_, held_};
    }

private:
    void write_graph(Message& graph, const GraphPart& part, bool is_nested) {
        enum { node = 1, initializer = 5, input = 11, output };
        std::set<std::string> defined;
        for (const Ort::ConstValueInfo& value : part.inputs) {
            defined.insert(value.GetName());
            add_value(graph, input, value, is_nested || part.shaped.contains(value.GetName()));
        }
        OrtValues read = part.outputs;
        for (const Ort::ConstNode& one : part.nodes) {
            add_message(graph, node, [&](Message& message) { write_node(message, one); });
            std::ranges::copy(values_read_by(one), std::back_inserter(read));
        }
        for (const Ort::ConstValueInfo& value : read) {
            if (value.IsConstantInitializer() && !(is_nested && value.IsFromOuterScope()) &&
                defined.insert(value.GetName()).second) {
                Ort::ConstValue values;
                Ort::ThrowOnError(value.GetInitializer(values));
                add_message(graph, initializer, [&](Message& tensor) {
                    write_tensor(tensor, value.GetName(), values, weights_);
                });
            }
        }
        for (const Ort::ConstValueInfo& value : part.outputs) {
            add_value(graph, output, value, is_nested);
        }
    }

    void write_node(Message& message, const Ort::ConstNode& node) {
        enum { input = 1, output, name, op_type, attribute, domain = 7, key = 1, g = 6 };
        for (const auto& [field, values] :
             {std::pair{input, node.GetInputs()}, {output, node.GetOutputs()}}) {
            for (const Ort::ConstValueInfo& value : values) {
                message.add_string(field, value != nullptr ? value.GetName() : "");
            }
        }
        message.add_string(name, node.GetName());
        message.add_string(op_type, node.GetOperatorType());
        message.add_string(domain, node.GetDomain());
        for (const Ort::ConstOpAttr& one : node.GetAttributes()) {
            if (one.GetType() != ORT_OP_ATTR_GRAPH) {
                add_message(message, attribute,
                            [&](Message& entry) { write_attribute(entry, one); });
            }
        }
        for (const Ort::AttrNameSubgraph& nested : node.GetSubgraphs()) {
            const Ort::ConstGraph body = nested.sub_graph;
            add_message(message, attribute, [&](Message& entry) {
                entry.add_string(key, nested.attr_name);
                add_message(entry, g, [&](Message& graph) {
                    write_graph(graph, {body.GetNodes(), body.GetInputs(), body.GetOutputs()},
                                true);
                });
            });
        }
    }

    void write_attribute(Message& message, const Ort::ConstOpAttr& attribute) {
        enum { name = 1, f, i, s, t, floats = 7, ints, strings };
        message.add_string(name, attribute.GetName());
        switch (attribute.GetType()) {
        case ORT_OP_ATTR_INT:
            return message.add_int64(i, value_of<std::int64_t>(attribute));
        case ORT_OP_ATTR_FLOAT:
            return message.add_float(f, value_of<float>(attribute));
        case ORT_OP_ATTR_STRING:
            return message.add_string(s, value_of<std::string>(attribute));
        case ORT_OP_ATTR_INTS: {
            const auto values = value_of<std::vector<std::int64_t>>(attribute);
            return message.add_packed_int64(ints, values.begin(), values.end());
        }
        case ORT_OP_ATTR_FLOATS: {
            const auto values = value_of<std::vector<float>>(attribute);
            return message.add_packed_float(floats, values.begin(), values.end());
        }
        case ORT_OP_ATTR_STRINGS:
            for (const std::string& text : value_of<std::vector<std::string>>(attribute)) {
                message.add_string(strings, text);
            }
            return;
        case ORT_OP_ATTR_TENSOR:
            return add_message(message, t, [&](Message& tensor) {
                Ort::Value values{nullptr};
                Ort::ThrowOnError(attribute.GetTensorAttributeAsOrtValue(values));
                write_tensor(tensor, "", values.GetConst(), Weights::copied);
            });
        default:
            throw Error(ErrorCode::unsupported, "the attribute \"" + attribute.GetName() +
                                                    "\" is of a kind that cannot be read");
        }
    }

    void write_tensor(Message& tensor, const std::string& label, const Ort::ConstValue& values,
                      Weights weights) {
        enum { dims = 1, data_type, name = 8, external_data = 13, data_location, key = 1, value };
        const auto info = values.GetTensorTypeAndShapeInfo();
        if (info.GetElementType() == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING) {
            throw Error(ErrorCode::unsupported, "the element type string is not supported");
        }
        const std::vector<std::int64_t> shape = info.GetShape();
        const std::string location = std::to_string(external_.size());
        std::span bytes(static_cast<const char*>(values.GetTensorRawData()),
                        values.GetTensorSizeInBytes());
        if (weights == Weights::copied) {
            bytes = held_->emplace_back(bytes.data(), bytes.size());
        }
        external_[location] = std::as_bytes(bytes);

        tensor.add_packed_int64(dims, shape.begin(), shape.end());
        tensor.add_int32(data_type, info.GetElementType());
        tensor.add_string(name, label);
        tensor.add_enum(data_location, 1);
        add_message(tensor, external_data, [&](Message& entry) {
            entry.add_string(key, "location");
            entry.add_string(value, location);
        });
    }

    Weights weights_;
    std::shared_ptr<std::deque<std::string>> held_ = std::make_shared<std::deque<std::string>>();
    std::map<std::string, std::span<const std::byte>> external_;
};

}  // namespace

Model model_of(const Ort::ConstGraph& graph, const GraphPart& part, Weights weights) {
    return Model::from_bytes(PartWriter(weights).write(graph, part));
}

}  // namespace tandem::ort
