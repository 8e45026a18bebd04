// The enumerators are the field numbers of onnx.proto.
#include "onnx/proto.hpp"

#include "files.hpp"
#include "onnx/wire.hpp"

namespace tandem::onnx {
namespace {

bool is_own_domain(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

Dimension read_dimension(std::string_view message) {
    enum { dim_value = 1, dim_param };
    Dimension dimension;
    for_each_field(message, [&](Field& field) {
        if (field.number() == dim_value) {
            // Some exporters write -1 for an open extent.
            const int64_t extent = field.integer();
            dimension.extent = extent >= 0 ? std::optional(extent) : std::nullopt;
        } else if (field.number() == dim_param) {
            dimension.name = field.text();
        }
    });
    return dimension;
}

/// The last field with a number, which must be a string or a message.
std::optional<std::string_view> find_field(std::string_view message, std::uint32_t number) {
    std::optional<std::string_view> found;
    for_each_field(message, [&](Field& field) {
        if (field.number() == number) {
            found = field.view();
        }
    });
    return found;
}

void read_tensor_type(std::string_view message, ValueInfo& value) {
    enum { elem_type = 1, shape };
    for_each_field(message, [&](Field& field) {
        if (field.number() == elem_type) {
            value.dtype = dtype_from(field.integer());
        } else if (field.number() == shape) {
            value.shape.emplace();
            for_each_field(field.view(),
                           [&](Field& dim) { value.shape->push_back(read_dimension(dim.view())); });
        }
    });
}

ValueInfo read_value(std::string_view message) {
    enum { name = 1, type };
    enum { tensor_type = 1 };
    ValueInfo value{std::string(find_field(message, name).value_or(""))};
    in_context(fmt::format("\"{}\"", printable(value.name)), [&] {
        const auto tensor = find_field(find_field(message, type).value_or(""), tensor_type);
        if (!tensor) {
            fail(ErrorCode::unsupported,
                 "it is not declared as a tensor; sequences, maps and optionals are not supported");
        }
        read_tensor_type(*tensor, value);
    });
    return value;
}

std::string text_field(std::string_view message, std::uint32_t number) {
    return std::string(find_field(message, number).value_or(""));
}

std::string full_name(const std::string& domain, const std::string& name,
                      const std::string& overload) {
    return (is_own_domain(domain) ? "" : domain + ".") + name +
           (overload.empty() ? "" : ":" + overload);
}

void read_opset(std::string_view message, int64_t& opset) {
    enum { domain = 1, version };
    if (is_own_domain(text_field(message, domain))) {
        for_each_field(message, [&](Field& field) {
            if (field.number() == version) {
                opset = field.integer();
            }
        });
    }
}

class GraphReader {
public:
    GraphReader(const Device& host, ModelFiles& files) : tensors_(host, files) {}

    /// Only the main graph's inputs and outputs must have types, which go to `model`.
    GraphProto read_graph(std::string_view message, ModelProto* model = nullptr) {
        enum { node = 1, initializer = 5, input = 11, output, sparse_initializer = 15 };
        enum { value_name = 1 };
        limits::check_nesting(++depth_);
        GraphProto graph;
        for_each_field(message, [&](Field& field) {
            const auto number = field.number();
            if (number == node) {
                graph.nodes.push_back(read_node(field.view()));
            } else if (number == initializer) {
                graph.initializers.push_back(read_constant(field.view()));
            } else if (number == input || number == output) {
                const std::string_view value = field.view();
                (number == input ? graph.inputs : graph.outputs)
                    .push_back(text_field(value, value_name));
                if (model != nullptr) {
                    (number == input ? model->inputs : model->outputs).push_back(read_value(value));
                }
            } else if (number == sparse_initializer) {
                fail(ErrorCode::unsupported, "sparse weights are not supported");
            }
        });
        --depth_;
        return graph;
    }

    std::pair<std::string, FunctionProto> read_function(std::string_view message) {
        enum {
            name = 1,
            input = 4,
            output,
            node = 7,
            opset_import = 9,
            domain,
            attribute_proto,
            overload = 13
        };
        FunctionProto function;
        for_each_field(message, [&](Field& field) {
            const auto number = field.number();
            if (number == input || number == output) {
                (number == input ? function.body.inputs : function.body.outputs)
                    .push_back(field.text());
            } else if (number == node) {
                function.body.nodes.push_back(read_node(field.view()));
            } else if (number == opset_import) {
                read_opset(field.view(), function.opset);
            } else if (number == attribute_proto) {
                read_attribute(field.view(), function.defaults);
            }
        });
        return {full_name(text_field(message, domain), text_field(message, name),
                          text_field(message, overload)),
                std::move(function)};
    }

private:
    NamedTensor read_constant(std::string_view message) {
        const auto [name, tensor] = tensors_.read(message);
        return {name, tensor_of(tensor.device(), constant_of(tensor))};
    }

    void read_attribute(std::string_view message, Attributes& attributes) {
        enum { name = 1, f, i, s, t, g, floats, ints, strings, ref_attr_name = 21 };
        Attribute attribute;
        for_each_field(message, [&](Field& field) {
            const auto number = field.number();
            if (number == f || number == floats) {
                field.append_to(attribute.reals);
            } else if (number == i || number == ints) {
                field.append_to(attribute.integers);
            } else if (number == s || number == strings) {
                attribute.texts.push_back(field.text());
            } else if (number == t) {
                attribute.tensor = read_constant(field.view()).tensor;
            } else if (number == g) {
                attribute.graph = std::make_shared<GraphProto>(read_graph(field.view()));
            } else if (number == ref_attr_name) {
                attribute.reference = field.text();
            }
        });
        attributes[text_field(message, name)] = std::move(attribute);
    }

    NodeProto read_node(std::string_view message) {
        enum { input = 1, output, name, op_type, attribute, domain = 7, overload };
        NodeProto node;
        node.name = text_field(message, name);
        node.op_type = full_name(text_field(message, domain), text_field(message, op_type),
                                 text_field(message, overload));
        for_each_field(message, [&](Field& field) {
            const auto number = field.number();
            if (number == input || number == output) {
                (number == input ? node.inputs : node.outputs).push_back(field.text());
            } else if (number == attribute) {
                read_attribute(field.view(), node.attributes);
            }
        });
        if (node.name.empty() && !node.outputs.empty()) {
            node.name = node.outputs[0];
        }
        return node;
    }

    TensorReader tensors_;
    int depth_ = 0;
};

}  // namespace

ModelProto read_model(const Device& host, ModelFiles& files) {
    enum { graph = 7, opset_import, functions = 25 };
    const HostBufferPtr& file = files.main();
    const auto body = find_field(text_of(*file), graph);
    if (!body) {
        fail(ErrorCode::bad_file, "it is {}",
             file->bytes().empty() ? "empty" : "not an ONNX model: it has no graph");
    }
    ModelProto model;
    GraphReader reader(host, files);
    for_each_field(text_of(*file), [&](Field& field) {
        if (field.number() == opset_import) {
            read_opset(field.view(), model.opset);
        } else if (field.number() == functions) {
            model.functions.insert(reader.read_function(field.view()));
        }
    });
    model.graph = reader.read_graph(*body, &model);
    return model;
}

}  // namespace tandem::onnx
