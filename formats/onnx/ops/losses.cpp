#include "onnx/call.hpp"

namespace tandem::onnx {
namespace {

/// The classes are on axis 1. Input 1 has the targets, and input 2 perhaps a weight for each class.
Tensor negative_log_likelihood(const Tensor& log_probabilities, const Call& call) {
    const DType dtype = log_probabilities.dtype();
    Tensor targets = as(call[1], DType::i64);
    require(without_axes(log_probabilities.shape(), 2) == targets.shape(),
            "the targets {} do not fit the input {}", targets.shape(), log_probabilities.shape());
    const bool ignores = call.attribute("ignore_index") != nullptr;
    const Tensor counts = ignores
                              ? not_equal(targets, call.integer("ignore_index"))
                              : Tensor::full(call.host(), {DType::boolean, targets.shape()}, true);
    targets = ignores ? where(counts, targets, 0) : targets;

    const Tensor weights = call.optional(2) ? where(counts, take(as(call[2], dtype), targets), 0)
                                            : cast(counts, dtype);
    const Tensor chosen =
        reshape(take_along_axis(log_probabilities, with_axis(targets, 1), 1), targets.shape());
    Tensor losses = where(counts, -chosen * weights, 0);
    switch (call.choice<char>("reduction", {{"mean", 'm'}, {"sum", 's'}, {"none", 'n'}})) {
    case 'm':
        return sum(losses) / sum(weights);
    case 's':
        return sum(losses);
    default:
        return losses;
    }
}

Results import_cross_entropy(const Call& call) {
    const Tensor log_probabilities = log_softmax(widened(call[0]), 1);
    return std::vector{as(negative_log_likelihood(log_probabilities, call), call[0].dtype()),
                       as(log_probabilities, call[0].dtype())};
}

}  // namespace

Importers loss_importers() {
    return {
        {"NegativeLogLikelihoodLoss", rounded_once<negative_log_likelihood>},
        {"SoftmaxCrossEntropyLoss", import_cross_entropy},
    };
}

}  // namespace tandem::onnx
