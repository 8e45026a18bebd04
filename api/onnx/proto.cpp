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

void read_attribute(std::string_view message, TensorReader& tensors, NodeProto& node) {
    enum { name = 1, f, i, s, t, floats = 7, ints };
    std::string key;
    Attribute attribute;
    for_each_field(message, [&](Field& field) {
        const auto number = field.number();
        if (number == name) {
            key = field.text();
        } else if (number == f || number == floats) {
            field.append_to(attribute.reals);
        } else if (number == i || number == ints) {
            field.append_to(attribute.integers);
        } else if (number == s) {
            attribute.text = field.text();
        } else if (number == t) {
            attribute.tensor = tensors.read(field.view()).tensor;
        }
    });
    node.attributes[key] = std::move(attribute);
}

NodeProto read_node(std::string_view message, TensorReader& tensors) {
    enum { input = 1, output, name, op_type, attribute, domain = 7 };
    NodeProto node;
    std::string prefix;
    for_each_field(message, [&](Field& field) {
        const auto number = field.number();
        if (number == input || number == output) {
            (number == input ? node.inputs : node.outputs).push_back(field.text());
        } else if (number == name || number == op_type) {
            (number == name ? node.name : node.op_type) = field.text();
        } else if (number == attribute) {
            read_attribute(field.view(), tensors, node);
        } else if (number == domain) {
            prefix = field.text();
        }
    });
    if (!is_own_domain(prefix)) {
        node.op_type.insert(0, prefix + ".");
    }
    if (node.name.empty() && !node.outputs.empty()) {
        node.name = node.outputs[0];
    }
    return node;
}

void read_graph(std::string_view message, TensorReader& tensors, ModelProto& model) {
    enum { node = 1, initializer = 5, input = 11, output, sparse_initializer = 15 };
    for_each_field(message, [&](Field& field) {
        const auto number = field.number();
        if (number == node) {
            model.nodes.push_back(read_node(field.view(), tensors));
        } else if (number == initializer) {
            model.initializers.push_back(tensors.read(field.view()));
        } else if (number == input || number == output) {
            (number == input ? model.inputs : model.outputs).push_back(read_value(field.view()));
        } else if (number == sparse_initializer) {
            fail(ErrorCode::unsupported, "sparse weights are not supported");
        }
    });
}

void read_opset(std::string_view message, ModelProto& model) {
    enum { domain = 1, version };
    if (is_own_domain(find_field(message, domain).value_or(""))) {
        for_each_field(message, [&](Field& field) {
            if (field.number() == version) {
                model.opset = field.integer();
            }
        });
    }
}

}  // namespace

ModelProto read_model(const Device& host, const std::filesystem::path& path) {
    enum { graph = 7, opset_import };
    const HostBufferPtr file = map_file(path);
    const auto body = find_field(text_of(*file), graph);
    if (!body) {
        fail(ErrorCode::bad_file, "it is {}",
             file->bytes().empty() ? "empty" : "not an ONNX model: it has no graph");
    }
    ModelProto model;
    for_each_field(text_of(*file), [&](Field& field) {
        if (field.number() == opset_import) {
            read_opset(field.view(), model);
        }
    });
    TensorReader tensors(host, path, file);
    read_graph(*body, tensors, model);
    return model;
}

}  // namespace tandem::onnx
