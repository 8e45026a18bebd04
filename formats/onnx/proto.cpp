// The enumerators are the field numbers of onnx.proto.
#include "onnx/proto.hpp"

#include <set>

#include "file_contents.hpp"
#include "onnx/wire.hpp"

namespace tandem::onnx {
namespace {

std::string domain_of(const std::string& name) { return name == "ai.onnx" ? "" : name; }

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
            const int64_t number = field.integer();
            value.has_dtype = number != 0;
            value.dtype = value.has_dtype ? dtype_from(number) : value.dtype;
        } else if (field.number() == shape) {
            value.shape.emplace();
            for_each_field(field.view(),
                           [&](Field& dim) { value.shape->push_back(read_dimension(dim.view())); });
        }
    });
}

/// Within a node's graph, a type that Tandem lacks is left to the operator that makes it to refuse.
void read_type(std::string_view message, bool of_model, ValueInfo& value) {
    enum { tensor_type = 1, sequence_type = 4, denotation = 6, optional_type = 9 };
    enum { elem_type = 1 };
    for_each_field(message, [&](Field& field) {
        const auto number = field.number();
        if (number == tensor_type) {
            read_tensor_type(field.view(), value);
        } else if (!value.is_sequence &&
                   (number == sequence_type || (number == optional_type && !value.is_optional))) {
            (number == sequence_type ? value.is_sequence : value.is_optional) = true;
            read_type(find_field(field.view(), elem_type).value_or(""), of_model, value);
        } else if (of_model && number != denotation) {
            fail(ErrorCode::unsupported,
                 "maps, sparse tensors and nested sequences are not supported");
        }
    });
}

ValueInfo read_value(std::string_view message, bool of_model) {
    enum { name = 1, type };
    ValueInfo value{.name = std::string(find_field(message, name).value_or("")),
                    .has_dtype = false};
    in_context(fmt::format("\"{}\"", printable(value.name)),
               [&] { read_type(find_field(message, type).value_or(""), of_model, value); });
    return value;
}

std::string text_field(std::string_view message, std::uint32_t number) {
    return std::string(find_field(message, number).value_or(""));
}

std::string full_name(const std::string& domain, const std::string& name,
                      const std::string& overload) {
    return (domain_of(domain).empty() ? "" : domain + ".") + name +
           (overload.empty() ? "" : ":" + overload);
}

void read_opset(std::string_view message, Opsets& opsets) {
    enum { domain = 1, version };
    int64_t& opset = opsets[domain_of(text_field(message, domain))];
    for_each_field(message, [&](Field& field) {
        if (field.number() == version) {
            opset = field.integer();
        }
    });
}

std::string name_of_function(std::string_view message) {
    enum { name = 1, domain = 10, overload = 13 };
    return full_name(text_field(message, domain), text_field(message, name),
                     text_field(message, overload));
}

class GraphReader {
public:
    GraphReader(const Device& host, ModelFiles& files) : tensors_(host, files) {}

    GraphProto read_graph(std::string_view message) {
        enum { node = 1, initializer = 5, input = 11, output, sparse_initializer = 15 };
        limits::check_nesting(++depth_);
        GraphProto graph;
        for_each_field(message, [&](Field& field) {
            const auto number = field.number();
            if (number == node) {
                graph.nodes.push_back(read_node(field.view()));
            } else if (number == initializer) {
                graph.initializers.push_back(read_constant(field.view(), true));
            } else if (number == input || number == output) {
                const ValueInfo value = read_value(field.view(), depth_ == 1);
                (number == input ? graph.inputs : graph.outputs).push_back(value.name);
                if (value.has_dtype) {
                    graph.declared.emplace(value.name, value);
                }
            } else if (number == sparse_initializer) {
                fail(ErrorCode::unsupported, "sparse weights are not supported");
            }
        });
        --depth_;
        return graph;
    }

    FunctionProto read_function(std::string_view message, const Opsets& inherited) {
        enum { input = 4, output, node = 7, opset_import = 9, attribute_proto = 11 };
        FunctionProto function{.body = {}, .defaults = {}, .opsets = inherited};
        ++depth_;
        for_each_field(message, [&](Field& field) {
            const auto number = field.number();
            if (number == input || number == output) {
                (number == input ? function.body.inputs : function.body.outputs)
                    .push_back(field.text());
            } else if (number == node) {
                function.body.nodes.push_back(read_node(field.view()));
            } else if (number == opset_import) {
                read_opset(field.view(), function.opsets);
            } else if (number == attribute_proto) {
                read_attribute(field.view(), function.defaults);
            }
        });
        --depth_;
        return function;
    }

private:
    NamedTensor read_constant(std::string_view message, bool is_initializer = false) {
        const auto [name, tensor, bits] = tensors_.read(message, is_initializer);
        return {name, tensor_of(tensor.device(), constant_of(tensor, Constant::Origin::weights)),
                bits};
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
        node.domain = domain_of(text_field(message, domain));
        node.op_type =
            full_name(node.domain, text_field(message, op_type), text_field(message, overload));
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

Names required_inputs(const GraphProto& graph) {
    std::set<std::string_view> given;
    for (const NamedTensor& initializer : graph.initializers) {
        given.insert(initializer.name);
    }
    Names names;
    std::ranges::copy_if(graph.inputs, std::back_inserter(names),
                         [&](const std::string& name) { return given.insert(name).second; });
    return names;
}

std::vector<const GraphProto*> graphs_of(const FunctionProto& function) {
    std::vector graphs{&function.body};
    for (const auto& [name, attribute] : function.defaults) {
        if (attribute.graph) {
            graphs.push_back(attribute.graph.get());
        }
    }
    return graphs;
}

void for_each_node(const GraphProto& graph, const std::function<void(const NodeProto&)>& visit) {
    for (const NodeProto& node : graph.nodes) {
        visit(node);
        for (const auto& [name, attribute] : node.attributes) {
            if (attribute.graph) {
                for_each_node(*attribute.graph, visit);
            }
        }
    }
}

ModelProto read_model(const Device& host, ModelFiles& files) {
    enum { graph = 7, opset_import, metadata_props = 14, functions = 25 };
    const HostBufferPtr& file = files.main().contents;
    const auto body = find_field(text_of(*file), graph);
    if (!body) {
        fail(ErrorCode::bad_file, "it is {}",
             file->bytes().empty() ? "empty" : "not an ONNX model: it has no graph");
    }
    ModelProto model;
    std::map<std::string, std::string_view> uncalled;
    for_each_field(text_of(*file), [&](Field& field) {
        if (field.number() == opset_import) {
            read_opset(field.view(), model.opsets);
        } else if (field.number() == metadata_props) {
            enum { key = 1, value };
            const std::string_view entry = field.view();
            model.metadata[text_field(entry, key)] = text_field(entry, value);
        } else if (field.number() == functions) {
            const std::string_view function = field.view();
            uncalled.emplace(name_of_function(function), function);
        }
    });

    GraphReader reader(host, files);
    model.graph = reader.read_graph(*body);
    std::vector<const GraphProto*> callers{&model.graph};
    const auto read_callee = [&](const NodeProto& node) {
        if (const auto called = uncalled.extract(node.op_type)) {
            const FunctionProto& function = model.functions[node.op_type] =
                reader.read_function(called.mapped(), model.opsets);
            std::ranges::copy(graphs_of(function), std::back_inserter(callers));
        }
    };
    for (size_t i = 0; i < callers.size(); ++i) {
        for_each_node(*callers[i], read_callee);
    }
    return model;
}

}  // namespace tandem::onnx
