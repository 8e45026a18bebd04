#pragma once

#include "drivers.hpp"

namespace tandem::cpu {

/// Part of a tensor that is seen as a matrix with its last axis for columns.
struct OutputBlock {
    int64_t row;
    int64_t rows;
    int64_t column;
    int64_t columns;
};

/// Calls `visit(block)` for blocks that make up a run of elements, which may start and end within
/// rows.
template <class Visit>
void for_each_block(int64_t first, int64_t count, int64_t columns, Visit visit) {
    while (count > 0) {
        const int64_t column = first % columns;
        const int64_t width = std::min(count, columns - column);
        const int64_t rows = width == columns ? count / columns : 1;
        visit(OutputBlock{first / columns, rows, column, width});
        first += rows * width;
        count -= rows * width;
    }
}

/// Where a block's first element is, and the elements from each row to the next.
struct BlockData {
    void* data;
    int64_t stride;
};

/// Elementwise operators that take turns on pieces of a block, which stay in the L1 cache.
/// 16-bit floats are widened there. Each result may be used once, and the last is the chain's.
class MapChain {
public:
    struct Value {
        enum class Source { given, input, fused_input, number, temporary };

        Source source;
        DType dtype;
        OperandShape shape;
        size_t index = 0;
        std::uint32_t bits = 0;  ///< Of a number.
    };

    /// The tensors that it reads have rows of `columns`.
    MapChain(const IsaTable& isa, int64_t columns) : isa_(isa), columns_(columns) {}

    /// The block that `run` is given.
    static Value given(DType dtype) { return {Value::Source::given, dtype, OperandShape::whole}; }

    /// `types` has those of the kernel's inputs.
    Value apply(const Epilogue& epilogue, Value value, TensorTypes types);
    Value apply(const Request& elementwise);

    /// The steps that lead to one in a Fused node, from its inputs and from any host's result.
    Value apply(const Graph& steps, NodeId result, NodeId host = 0, const Value* of_host = nullptr);

    Value as(Value value, DType dtype);

    bool empty() const { return maps_.empty(); }

    /// The target may be the given block, if their types are the same.
    void run(const Arguments& arguments, const OutputBlock& block, BlockData given,
             BlockData target) const;

private:
    struct Step {
        MapFunction function;
        std::vector<Value> inputs;
        Value result;
        float alpha;
        float beta;
        int affine_stage;  ///< The last part of `IsaTable::affine` that it does, or 0.
    };
    using Operands = std::function<Value(size_t input, OperandShape)>;

    Value add(const Op& op, std::vector<Value> inputs);
    /// Makes an operator part of the last step, if one affine map can do both.
    bool extend_last(const Op& op, std::vector<Value> inputs);
    Value add_widened(const Op& op, std::vector<Value> inputs);
    Value add(const Epilogue& epilogue, Value value, const Operands& operand);
    Value add(const Request& request, const Operands& operand);

    const IsaTable& isa_;
    int64_t columns_;
    std::vector<Step> maps_;
    std::vector<size_t> free_;  ///< Temporaries whose values have been used.
    size_t temporaries_ = 0;
};

/// Makes one long row of rows that follow each other in every operand.
void join_rows(Map& map);

/// The micro-kernel of an elementwise operator, for the types of its first and last inputs.
MapFunction map_function(const IsaTable& isa, const Op& op, DType first, DType last);

/// Whether a MapChain can do a request: it is elementwise, its elements have up to 4 bytes, and
/// each input is a number, a row or whole.
bool suits_chain(const Request& request);

/// The same for a node, which must have some elements.
bool is_chained(const Graph& graph, const Node& node);

/// Whether a Fused node has one result, and just this many steps besides its reshapes. Another
/// backend's may have more than the CPU would have joined.
bool is_one_tree_of(const Graph& steps, size_t count);

}  // namespace tandem::cpu
