#include "config_id.hpp"

#include "checksum.hpp"
#include "fail.hpp"

namespace tandem {
namespace {

std::string sliding_text(const SlidingWindow& s, Layout layout) {
    return fmt::format(" {} kernel {}x{} stride {}x{} dilation {}x{} pad {}x{}",
                       layout == Layout::channels_last ? "nhwc" : "nchw", s.y.kernel, s.x.kernel,
                       s.y.stride, s.x.stride, s.y.dilation, s.x.dilation, s.y.pad_start,
                       s.x.pad_start);
}

/// A user's kernel is known by its code, so that an edit is tuned anew.
std::string custom_text(const Custom& op, const Request& request) {
    const KernelConfiguration configuration = op.kernel->configure(request.inputs, request.output);
    std::string code = configuration.source;
    for (const auto& [macro, value] : configuration.defines) {
        code += fmt::format("\n{} {}", macro, value);
    }
    for (const std::vector<std::byte>& argument : configuration.arguments) {
        code.append(reinterpret_cast<const char*>(argument.data()), argument.size());
    }
    return fmt::format(" code {:016x}", checksum(code));
}

/// Weights, matrices and levels change no kernel's time, but for their number.
std::string image_text(const ImageOp& op) {
    std::string text;
    for (const auto& [name, numbers] : op.attributes()) {
        if (name == "down" || name == "across") {
            text += fmt::format(" {} {}", name, numbers.size());
        } else if (name == "from" || name == "sampling" || name == "resized" || name == "window" ||
                   name == "size" || name == "linear") {
            text += fmt::format(" {} {}", name, fmt::join(numbers, "x"));
        }
    }
    return text;
}

std::string blocks_text(const BlockMatMul& op) {
    return fmt::format(" {} bits{}{}", op.format.bits,
                       op.format.codebook == Codebook::integers ? "" : " codebook",
                       op.format.int8_activations ? " int8" : "");
}

std::string fused_text(const Graph& steps) {
    std::string text;
    for (const Node& node : steps.nodes) {
        if (node.op) {
            text += fmt::format(
                " ({} of {})",
                config_id({*node.op, steps.input_types(node), node.type, node.epilogue}),
                fmt::join(node.inputs, " "));
        }
    }
    return text;
}

/// The attributes that the types do not show.
std::string attributes_of(const Request& request) {
    using Text = std::string;
    const Overloaded text{
        [&](const Conv& op) {
            return sliding_text(op.geometry(request.inputs), op.options.layout);
        },
        [&](const ConvPair& op) {
            return sliding_text(op.depthwise.geometry(ConvPair::depthwise_inputs(request.inputs)),
                                Layout::channels_last);
        },
        [&](const Pool& op) {
            return sliding_text(op.geometry(request.inputs), op.options.layout);
        },
        [](const MatMul& op) -> Text { return op.transpose_b ? " transposed" : ""; },
        [](const BlockMatMul& op) { return blocks_text(op); },
        [](const Projection& op) {
            return fmt::format("{}{}{}", op.blocks() ? blocks_text(*op.blocks()) : "",
                               op.norm ? " norm" : "", op.gate ? " gate" : "");
        },
        [](const Transpose& op) { return fmt::format(" axes {}", op.axes); },
        [](const Slice& op) { return fmt::format(" starts {} steps {}", op.starts, op.steps); },
        [](const Pad& op) {
            return fmt::format(" before {} mode {}", op.before, static_cast<int>(op.mode));
        },
        [](const Gather& op) { return fmt::format(" axis {}", op.axis); },
        [](const Resample& op) { return fmt::format(" axis {}", op.axis); },
        [](const GroupNorm& op) { return fmt::format(" groups {}", op.groups); },
        [](const Scan& op) { return fmt::format(" axis {}", op.axis); },
        [&](const Attention& op) {
            const AttentionGeometry g = op.geometry(request.inputs);
            return fmt::format(" {} heads, {} keys{}{}", g.heads, g.keys,
                               op.causal ? ", causal" : "",
                               op.window ? fmt::format(", window {}", *op.window) : "");
        },
        [](const ImageOp& op) { return image_text(op); },
        [](const Fused& op) { return fused_text(*op.steps); },
        [&](const Custom& op) { return custom_text(op, request); },
        [](const auto&) { return Text(); }};
    return std::visit(text, request.op);
}

}  // namespace

std::string config_id(const Request& request) {
    std::string id = name_of(request.op);
    for (const EpilogueStep& step : request.epilogue) {
        id += fmt::format("+{}", name_of(step));
    }
    const bool is_tf32 = request.allows_coarse_products && request.inputs[0].dtype != DType::f16;
    id += attributes_of(request) + (is_tf32 ? " tf32" : "");
    for (size_t i = 0; i < request.inputs.size(); ++i) {
        id += fmt::format(" {}{}", request.constant(i) ? "const " : "", request.inputs[i]);
    }
    return fmt::format("{} -> {}", id, request.output);
}

}  // namespace tandem
