// A model's inputs, from files, typed or made up.
#pragma once

#include "dimensions.hpp"

namespace tandem::cli {

/// The shapes of --shape, or else the model's own with --dim, where an open first axis is 1.
std::vector<Shape> input_shapes(const Model& model, const Options& options);

enum class Missing { refuse, make_up };

/// The files of -i, on the device. A made-up input is seeded, and has the shape that
/// `input_shapes` would give it.
std::vector<Tensor> gather_inputs(const Model& model, const Device& device, const Options& options,
                                  Missing missing);

/// Just the inputs that -i or --shape names, and those whose shapes --dim completes.
std::map<std::string, Tensor> named_inputs(const Model& model, const Device& device,
                                           const Options& options);

/// Those of the required inputs.
std::vector<Shape> shapes_of(const Model& model, const std::vector<Tensor>& tensors);

}  // namespace tandem::cli
