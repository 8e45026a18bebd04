// The graph passes. Each is a rule that is offered every node in turn while the graph is traced
// anew. A value that another node or an output still needs stays, whatever is made of its users.
#pragma once

#include "passes/rewriter.hpp"

namespace tandem {

/// Removes copies and arithmetic that change nothing, and puts reshapes before transposes, so that
/// transposes meet and cancel.
std::optional<Tensor> simplify(const Rewriter& rewriter);

/// A reshape, put before the transposition that gives its input if it can be.
Tensor reshape_early(const Rewriter& rewriter, const Tensor& x, const Shape& shape);

/// Makes one operator of SiLU, hard swish and both forms of GELU.
std::optional<Tensor> recognise_activations(const Rewriter& rewriter);

/// Makes one operator of a layer norm or an RMS norm, with its scale and bias.
std::optional<Tensor> recognise_norms(const Rewriter& rewriter);

/// Makes one operator of a rotary embedding as Transformers spells it.
std::optional<Tensor> recognise_rotary(const Rewriter& rewriter);

/// Makes one operator of attention, with its scales, masks, shared heads and the transposition of
/// its output.
std::optional<Tensor> recognise_attention(const Rewriter& rewriter);

/// Has attention read its inputs from before their reshapes, transposes and slices. Three
/// projections of one tensor become one.
std::optional<Tensor> view_heads(const Rewriter& rewriter);

/// Has a decoder's attention and its cache's update read one packed tensor of queries, keys and
/// values, which one step rotates.
std::optional<Tensor> view_packed_heads(const Rewriter& rewriter);

/// A rule for this graph, which makes one product of three or more that have the same input.
Rule merge_products(const Graph& graph);

/// A rule for this graph. Where only some rows of a product are used, it and the steps after it
/// make just those.
Rule skip_unused_rows(const Graph& graph);

/// Whether a slice could give that rule any work.
bool takes_few_rows(const Slice& op, const Shape& input);

/// Makes a Projection of each product by a constant matrix. With few enough rows, that takes in the
/// norm before it and the gate beside it.
std::optional<Tensor> fuse_projection(const Rewriter& rewriter, int64_t most_rows);

/// Moves a swap of the batch and the tokens past a linear layer, towards the one that undoes it.
std::optional<Tensor> swap_rows_late(const Rewriter& rewriter);

/// Runs Conv and Pool channels-last, and moves the transposes back past the operators after them.
/// Those between two convolutions meet and cancel.
std::optional<Tensor> choose_layout(const Rewriter& rewriter);

/// Keeps images channels-last through a channel shuffle.
std::optional<Tensor> shuffle_channels_last(const Rewriter& rewriter);

/// Makes a GroupNorm of a group or instance norm whose input has just had its channels last.
std::optional<Tensor> norm_channels_last(const Rewriter& rewriter);

/// Folds a constant scale or shift for each channel, such as batch norm's, into a convolution.
/// For f16, it leaves out a scale that would make all the weights too small for that.
std::optional<Tensor> fold_into_weights(const Rewriter& rewriter, Precision precision);

/// Divides the constants that requantise an integer product or sum by the scale of its result, so
/// that no element need be.
std::optional<Tensor> fold_output_scale(const Rewriter& rewriter);

/// Transposes what a Resample enlarges, instead of its result.
std::optional<Tensor> transpose_before_enlarging(const Rewriter& rewriter);

/// Pads a convolution's images and weights with a channel of zeros, if that makes whole quads.
/// Integer weights also get columns of zeros, up to whole strides.
std::optional<Tensor> pad_channels(const Rewriter& rewriter);

/// Has a resize do the colour conversion before it, and the crop, normalisation and change of
/// layout after it.
std::optional<Tensor> fuse_images(const Rewriter& rewriter);

/// Stores f32 values as a 16-bit float wherever their range allows.
std::optional<Tensor> lower_precision(const Rewriter& rewriter, DType low);

/// Makes elementwise operators steps of the epilogue of the product, or the elementwise operator,
/// before them.
std::optional<Tensor> fuse_epilogue(const Rewriter& rewriter);

/// Makes a ConvPair of a pointwise and a depthwise convolution, where the backend gains by that.
std::optional<Tensor> pair_convolutions(const Rewriter& rewriter, const Backend& backend);

/// Just the passes that find operators in what exporters spell out.
Graph recognise_patterns(Graph graph, const Device& host);

/// Those that the options ask for, and that suit the backend. `host` folds the constants. All of a
/// decoder's graphs get the same forms of its weights, whatever their number of tokens.
Graph run_passes(Graph graph, const Device& host, const Backend& backend,
                 const CompileOptions& options, bool is_decoder);

}  // namespace tandem
