// An ONNX graph is interpreted with the operator functions, on traced inputs.
#pragma once

#include "onnx/program.hpp"
#include "tracer.hpp"

namespace tandem::onnx {

/// What the keys of random operators are made of. Each is one i64.
struct Draws {
    Value seed{};
    Value passes{};  ///< A hash of the counters of the loops around, if there are any.
};

/// What a node has from where it stands. It holds no traced tensor, so a loop can keep it.
struct Setting {
    const ModelProto* model;
    Device host;
    const Opsets* opsets = &model->opsets;
    int depth = 0;
    std::shared_ptr<const Attributes> arguments{};  ///< Those of the function that it is in.
    bool is_dry_run = false;
};

/// One walk of one graph, with its values.
class Scope {
public:
    Scope(Setting setting, Tracer& tracer, Draws draws = {})
        : setting_(std::move(setting)), tracer_(tracer), draws_(std::move(draws)) {}

    int64_t opset(const std::string& domain) const { return version_of(domain, *setting_.opsets); }
    const Setting& setting() const { return setting_; }
    Tracer& tracer() const { return tracer_; }
    const Draws& draws() const { return draws_; }

    /// The values that a graph of one of this one's nodes takes from it.
    Values captured_by(const GraphProto& graph) const;

    /// Runs a graph, on all its inputs or on the required ones.
    Values run(const GraphProto& graph, Values inputs, const Values& captured) const;

    /// The same, with values for these of its inputs.
    Values run(const GraphProto& graph, const Names& names, Values inputs,
               const Values& captured) const;

    /// Runs a graph on zeros, for the types of its results. If it cannot run while a tensor is
    /// empty, that gets one row. None if it cannot run even then.
    std::optional<Values> dry_run(const GraphProto& graph, const Values& inputs) const;

    void pass_over(const NodeProto& node, std::string_view name, const GraphProto& graph) const;

    /// One node. Its graphs, if it has any, may read only this scope's values.
    Values apply(const NodeProto& node, const Values& inputs) const;

private:
    using Inputs = std::span<const Value* const>;

    Values walk(const GraphProto& graph, const Names& names, Values values);
    Values apply(const NodeProto& node, Importer importer, Inputs inputs) const;
    Values call(const FunctionProto& function, Attributes attributes, Inputs inputs) const;
    Attributes with_references_filled(const Attributes& attributes) const;

    const Value& at(Program::Slot slot) const {
        return slot < 0 ? program_->constants[~slot] : values_[slot];
    }

    Setting setting_;
    Tracer& tracer_;
    Draws draws_;
    const Program* program_ = nullptr;
    Values values_;
};

}  // namespace tandem::onnx
