// A graph, with all that does not depend on shapes done once: names are positions, importers are
// found, and nodes whose inputs are constant are folded.
#pragma once

#include <memory_resource>
#include <unordered_map>

#include "fork.hpp"
#include "onnx/proto.hpp"
#include "onnx/value.hpp"

namespace tandem::onnx {

class Call;
struct Results;
using Importer = Results (*)(const Call&);

struct Program {
    /// A position among a walk's values, or ~position among `constants`.
    using Slot = std::int32_t;

    /// The first constant, which is for an input or an output that is left out.
    static constexpr Slot nothing = ~0;

    struct Instruction {
        const NodeProto* node;
        Importer importer;  ///< Null for a function.
        std::vector<Slot> inputs{};
        std::vector<Slot> outputs{};
        std::vector<Slot> last_uses{};
    };

    /// Gives a node's results for constant inputs.
    using Fold = std::function<Values(const NodeProto&, const Values&)>;

    /// A walk's first values are these inputs, and then those that the graph captures.
    Program(const ModelProto& model, const GraphProto& graph, const Names& inputs,
            const Fold& fold);

    std::vector<Instruction> instructions;
    Values constants{Value()};
    std::vector<Slot> outputs;
    std::pmr::monotonic_buffer_resource memory;
    std::pmr::unordered_map<std::string_view, Slot> slots{&memory};
    Slot value_count = 0;
};

/// Those of a model's graphs that have been walked. Many threads may use it.
class Programs {
public:
    const Program& of(const ModelProto& model, const GraphProto& graph, const Names& inputs,
                      const Program::Fold& fold);

private:
    Mutex mutex_;
    std::map<const GraphProto*, std::map<Names, std::unique_ptr<const Program>>> programs_;
};

bool is_random(const NodeProto& node);

}  // namespace tandem::onnx
