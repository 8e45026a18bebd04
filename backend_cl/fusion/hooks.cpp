#include "fusion/hooks.hpp"

#include <algorithm>

#include "fusion/loop_source.hpp"

namespace tandem::opencl {
namespace {

bool makes_input_of(const Graph& steps, NodeId host) {
    return owners_of(steps)[steps.nodes[host].inputs[0]] >= steps.input_count;
}

bool has_store_hook(const Graph& steps, NodeId host) { return host + 1 < steps.nodes.size(); }

class HookWriter {
public:
    HookWriter(const Graph& steps, NodeId host, const HookUse& use)
        : steps_(steps), host_(host), source_(steps, "h->") {
        if (use.loads && makes_input_of(steps, host)) {
            write_load();
        }
        if (use.stores && has_store_hook(steps, host)) {
            write_store(use.stores_quads);
        }
    }

    const LoopSource& source() const { return source_; }
    bool is_empty() const { return functions_.empty(); }

    std::string text() const {
        std::vector<std::string> fields;
        std::vector<std::string> names;
        for (const auto& [type, name] : source_.parameters()) {
            fields.push_back(fmt::format("{} {}", type, name));
            names.push_back(name);
        }
        return fmt::format(
            "{}typedef struct {{ {}; }} Hooks;\n#define HOOK_PARAMETERS {},\n"
            "#define HOOKS {{{}}}\n{}",
            source_.preamble(), fmt::join(fields, "; "), fmt::join(fields, ", "),
            fmt::join(names, ", "), functions_);
    }

private:
    const TensorType& type_of(NodeId id) const { return steps_.nodes[id].type; }

    /// A host that stores its result itself leaves any others to this hook.
    void write_load() {
        const NodeId input = steps_.nodes[host_].inputs[0];
        const LoopSource::Packet at{"at", type_of(input).shape[-1] % 4 == 0 ? 4 : 1};
        const std::string lane = source_.value(input, at);
        std::string stores;
        for (size_t i = 0; !has_store_hook(steps_, host_) && i + 1 < steps_.outputs.size(); ++i) {
            stores += source_.store(i, at, source_.value(steps_.outputs[i], at));
        }
        functions_ += fmt::format(
            "#define LOAD_LANES {0}\n#define LOADED {1}\n"
            "typedef struct {{ TYPE({1}) lanes[{0}]; }} HookInput;\n"
            "static inline HookInput load_hook(private const Hooks* h, uint at, bool there) {{\n"
            "{2}if (there) {{\n{3}}}\nHookInput x;\nTANDEM_FOR (l, {0}) x.lanes[l] = {4};\n"
            "return x;\n}}\n",
            at.lanes, type_of(input).dtype, source_.take_body(), stores, lane);
    }

    void write_store(bool allows_quads) {
        const std::optional<ConcatPart> part = place_in_concat();
        const bool is_aligned = !part || (part->start % 4 == 0 && part->pitch % 4 == 0);
        const LoopSource::Packet at{
            "at", allows_quads && is_aligned && type_of(host_).shape[-1] % 4 == 0 ? 4 : 1};
        source_.give(host_, at, "given");
        std::string fields;
        std::string results;
        for (size_t i = 0; i < steps_.outputs.size(); ++i) {
            const NodeId id = part ? host_ : steps_.outputs[i];
            fields += fmt::format("{} r{}[{}]; ", type_name(type_of(id).dtype), i, at.lanes);
            results += fmt::format("TANDEM_FOR (l, {}) r.r{}[l] = {};\n", at.lanes, i,
                                   source_.value(id, at));
        }
        std::string operands;
        for (const auto& [dtype, name] : source_.read_at(at)) {
            operands += fmt::format(" X({0}, POINTER({0}, hooks.{1}))", type_name(dtype), name);
        }
        const std::string body = source_.take_body();
        const LoopSource::Packet to{part ? source_.placed(host_, *part, at) : at.index, at.lanes};
        std::string stores = source_.take_body();
        for (size_t i = 0; i < steps_.outputs.size(); ++i) {
            stores += source_.store(i, to, fmt::format("r.r{}[{}]", i, at.lanes > 1 ? 'l' : '0'));
        }
        functions_ += fmt::format(
            "#define STORE_LANES {}\n#define FINISHED {}\n#define FOR_WHOLE_OPERANDS(X){}\n"
            "typedef struct {{ {}}} HookResults;\n"
            "static inline HookResults finish_hook(private const Hooks* h, uint at,\n"
            "private const TYPE(FINISHED)* given) {{\n{}HookResults r;\n{}return r;\n}}\n"
            "static inline void store_hook(private const Hooks* h, uint at, HookResults r) {{\n"
            "{}}}\n",
            at.lanes, type_of(host_).dtype, operands, fields, body, results, stores);
    }

    /// Where the host's result goes, if the steps end by concatenating it.
    std::optional<ConcatPart> place_in_concat() const {
        const Node& last = steps_.nodes.back();
        const std::vector<NodeId> owners = owners_of(steps_);
        for (size_t i = 0; last.as<Concat>() != nullptr && i < last.inputs.size(); ++i) {
            if (owners[last.inputs[i]] == host_) {
                return concat_parts(steps_, last)[i];
            }
        }
        return std::nullopt;
    }

    const Graph& steps_;
    NodeId host_;
    LoopSource source_;
    std::string functions_;
};

}  // namespace

void add_hooks(CLProgram& program, const Request& request, const HookUse& use) {
    if (request.fused_steps == nullptr) {
        return;
    }
    const HookWriter writer(*request.fused_steps, request.host, use);
    if (!writer.is_empty()) {
        program.source.insert(0, writer.text());
        program.bind_hooks = writer.source().binder();
    }
}

bool has_load_hook(const Request& request) {
    return request.fused_steps != nullptr && makes_input_of(*request.fused_steps, request.host);
}

bool can_hook(const CLContext& context, const Graph& steps, NodeId host) {
    constexpr size_t own_argument_bytes = 768;
    const HookWriter writer(steps, host, {.loads = true, .stores = true});
    return !writer.source().strays() &&
           writer.source().argument_bytes() + own_argument_bytes <= context.options.argument_bytes;
}

}  // namespace tandem::opencl
