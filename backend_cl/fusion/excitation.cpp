// Finds squeeze-and-excitation blocks, and runs them by kernels/excitation.cl.
#include <bit>

#include "fusion/fusion.hpp"
#include "operators/cl_simple_kernel.hpp"
#include "pipeline.hpp"

namespace tandem::opencl {
namespace {

constexpr int64_t most_channels = 2048;
constexpr int64_t most_hidden = 256;

/// One work-group of an H100 reads this much in about the time of the steps that it saves.
constexpr size_t most_group_bytes = size_t{96} << 10;

/// A convolution of images of one pixel, by constants, with one activation or none.
bool is_excitation_layer(const Graph& graph, const Node& node) {
    const auto* conv = node.as<Conv>();
    if (conv == nullptr || conv->options.layout != Layout::channels_last ||
        widened(node.type.dtype) != DType::f32 || node.type.shape.count() == 0 ||
        node.epilogue.size() > 1 || !graph.nodes[node.inputs[1]].constant) {
        return false;
    }
    const SlidingWindow g = conv->geometry(graph.input_types(node));
    return is_pointwise(g) && g.groups == 1 && g.y.input * g.x.input == 1 && g.input_channels > 0 &&
           (node.epilogue.empty() || std::holds_alternative<Unary>(node.epilogue[0]));
}

Unary activation_of(const Node& layer) {
    return layer.epilogue.empty() ? Unary{UnaryKind::clip, -INFINITY, INFINITY}
                                  : std::get<Unary>(layer.epilogue[0]);
}

KernelPtr excitation_kernel(CLContext& context, const Request& request, size_t items) {
    const Graph& steps = *std::get<Fused>(request.op).steps;
    const std::vector<NodeId> owners = owners_of(steps);
    const bool squeezes = steps.outputs.size() == 3;
    const Node& first = steps.nodes[steps.outputs.end()[-2]];
    const Node& second = steps.nodes.back();
    const NodeId input = owners[steps.nodes[steps.outputs[0]].inputs[0]];
    const int64_t images = second.type.shape[0];
    const int64_t channels = second.type.shape[-1];
    const cl_int4 sizes{{narrow(request.inputs[input].shape.count() / images / channels),
                         narrow(channels), narrow(first.type.shape[-1]), 0}};

    CLProgram program = program_for("excitation", request);
    program.define("ITEMS", items).define("STORED", second.type.dtype).define("SQUEEZES", squeezes);
    program.define("MOST_CHANNELS", most_channels).define("MOST_HIDDEN", most_hidden);
    program.define("HIDDEN_ALIGNED", first.type.shape[-1] % 4 == 0);
    Pipeline pipeline(context.backend, request);
    Pipeline::Slots slots{input};
    for (const auto& [name, layer] : {std::pair{"FIRST", &first}, {"SECOND", &second}}) {
        const NodeId bias = owners[layer->inputs[2]];
        program.define(name, fmt::format("formula_{}", activation_of(*layer).name()));
        program.define(fmt::format("{}_BIAS", name), request.inputs[bias].dtype);
        slots.push_back(
            pipeline.pack(Transpose{to_outputs_last(layer->type.shape.rank())}, layer->inputs[1]));
        slots.push_back(bias);
    }
    // Without the means among them, the first of the further results is not used.
    slots.insert(slots.end(), {steps.input_count, request.inputs.size() - 1});

    const cl_float4 parameters{{activation_of(first).alpha, activation_of(first).beta,
                                activation_of(second).alpha, activation_of(second).beta}};
    const auto bind_all = [=](ArgumentBinder& bind, const Arguments& a) {
        for (const Place& place : a.inputs) {
            bind(place);
        }
        bind(a.output, sizes, parameters);
    };
    const int64_t work_items = images * static_cast<int64_t>(items);
    pipeline.add_output(simple_kernel(context, program, {work_items, items}, bind_all), slots);
    return pipeline.finish();
}

}  // namespace

void fuse_excitations(Graph& graph) {
    if (std::ranges::none_of(graph.nodes, &Node::as<Conv>)) {
        return;
    }
    const std::vector<NodeId> owners = owners_of(graph);
    const std::vector<int> uses = use_counts(graph);
    const auto only_source = [&](const Node& node) -> std::optional<NodeId> {
        const NodeId input = node.inputs[0];
        return uses[input] == 1 && uses[owners[input]] == 1 ? std::optional(owners[input])
                                                            : std::nullopt;
    };
    const auto weight_bytes = [&](const Node& layer) {
        return graph.nodes[layer.inputs[1]].type.bytes();
    };
    for (NodeId id = 0; id < graph.nodes.size(); ++id) {
        const Node& second = graph.nodes[id];
        const auto hidden = is_excitation_layer(graph, second) ? only_source(second) : std::nullopt;
        if (!hidden || !is_excitation_layer(graph, graph.nodes[*hidden])) {
            continue;
        }
        const Node& first = graph.nodes[*hidden];
        const int64_t channels = second.type.shape[-1];
        const size_t bytes = weight_bytes(first) + weight_bytes(second);
        if (graph.nodes[first.inputs[0]].type != second.type || channels % 4 != 0 ||
            channels > most_channels || first.type.shape[-1] > most_hidden ||
            first.type != graph.nodes[second.inputs[0]].type || bytes > most_group_bytes) {
            continue;
        }
        std::vector<NodeId> steps{*hidden, id};
        const std::optional<NodeId> means = only_source(first);
        if (const auto* mean = means ? graph.nodes[*means].as<Reduce>() : nullptr) {
            const TensorType& images = graph.nodes[graph.nodes[*means].inputs[0]].type;
            const ReduceGeometry g = mean->geometry(images.shape);
            if (mean->kind == ReduceKind::mean && g.inner == channels && g.length > 0 &&
                bytes + images.bytes() / g.outer <= most_group_bytes) {
                steps.insert(steps.begin(), *means);
            }
        }
        // Its sums are in an order of their own, so the check is given each step's results.
        StepGroup(graph, owners, steps, steps, std::nullopt)
            .replace_in(graph, {steps.begin(), steps.end() - 1});
    }
}

Variants excitation_variants(CLContext& context, const Request& request) {
    return by_group_size(std::bit_floor(context.tuning.group_items),
                         [&](size_t items) { return excitation_kernel(context, request, items); });
}

}  // namespace tandem::opencl
