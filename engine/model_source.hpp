#pragma once

#include "decoding/growing_trace.hpp"
#include "tracer.hpp"

namespace tandem {

/// A model is a way to make a Graph for given input types.
struct Model::Source {
    virtual ~Source() = default;

    /// Records the model on a tracer. The values match `inputs`, as values.hpp lays them out.
    virtual std::vector<Tensor> record(Tracer& tracer, std::vector<Tensor> values,
                                       const std::optional<Tensor>& seed = {}) const = 0;

    /// The same on the tracer's own inputs, which gives its last graph. If the model `draws`, the
    /// last of those is the seed.
    virtual Graph specialise(Tracer& tracer) const;

    /// The same model, with the optional inputs at these positions as its last required ones.
    virtual Model feeding(const std::vector<size_t>& positions) const;

    /// Throws `unsupported` if the past's length does more than a HostProgram can follow.
    virtual GrowingTrace trace_growing(const GrowingInputs& given) const;

    /// The same model with caches that keep every token, if some of its own keep only a window.
    virtual std::optional<Model> with_whole_caches() const { return std::nullopt; }

    /// Those of the configuration files beside it.
    virtual std::vector<int64_t> end_tokens() const { return {}; }

    virtual std::map<std::string, int> operator_counts() const = 0;

    /// The files that it was loaded from, or else a graph for a file to be written from.
    virtual std::variant<ModelBytes, Graph> contents() const = 0;

    /// These throw, and name the input.
    void check_count(size_t given) const;
    void check_inputs(TensorTypes types) const;
    void check_values(const std::vector<AnyValue>& values) const;
    void require_tensors() const;

    /// Whether an input or an output is a sequence or an optional.
    bool has_headers() const;

    /// Takes the empty values out of a run's optional inputs, and gives the positions of the rest.
    template <class Input>
    std::vector<size_t> pick_optional(std::vector<Input>& given) const;

    /// None if an input's shape is open.
    std::optional<std::vector<TensorType>> fixed_types() const;

    Device host = open_host_device();  ///< Holds and folds the constants.
    std::vector<ValueInfo> inputs;
    std::vector<ValueInfo> optional_inputs;
    std::vector<ValueInfo> outputs;
    std::map<std::string, std::string> metadata;
    std::filesystem::path path;  ///< Absolute, or empty unless it was loaded from a file.
    double load_seconds = 0;
    bool draws = false;  ///< It has random operators.
};

using ModelSource = Internals::ModelSource;

}  // namespace tandem
