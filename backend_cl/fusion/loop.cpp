#include "fusion/loop.hpp"

#include "fusion/loop_source.hpp"

namespace tandem::opencl {

LoopKernel::LoopKernel(const Graph& steps) {
    LoopSource source(steps);
    std::string body;
    // Results of one size are made together, and so share their work.
    const auto count_of = [&](size_t output) {
        return steps.nodes[steps.outputs[output]].type.shape.count();
    };
    std::vector<bool> done(steps.outputs.size());
    for (size_t first = 0; first < done.size(); ++first) {
        if (done[first]) {
            continue;
        }
        const int64_t count = count_of(first);
        const int lanes = count % 4 == 0 ? 4 : 1;
        items = std::max(items, count / lanes);
        const std::string end = source.number(steps.nodes.size(), first, {{narrow(count / lanes)}});
        const LoopSource::Packet at{source.index("uint", fmt::format("item * {}", lanes)), lanes};
        std::string stores;
        for (size_t i = first; i < done.size(); ++i) {
            if (count_of(i) == count) {
                done[i] = true;
                stores += source.store(i, at, source.value(steps.outputs[i], at));
            }
        }
        body += fmt::format("if (item < {}.x) {{\n{}{}}}\n", end, source.take_body(), stores);
    }

    std::vector<std::string> parameters;
    for (const auto& [type, name] : source.parameters()) {
        parameters.push_back(fmt::format("{} {}", type, name));
    }
    program = {"loop",
               fmt::format("{}kernel void loop({}) {{\nconst uint item = get_global_id(0);\n{}}}\n",
                           source.preamble(), fmt::join(parameters, ", "), body)};
    bind = source.binder();
    argument_bytes = source.argument_bytes();
}

}  // namespace tandem::opencl
