// Attributes that have no effect on results, and which importers therefore leave unread.
#pragma once

#include <string_view>

namespace tandem::onnx {

struct InertAttribute {
    std::string_view name;
    std::string_view operators;  ///< Separated by commas.
    std::string_view reason;
};

inline constexpr InertAttribute inert_attributes[] = {
    {"broadcast", "Gemm", "C always broadcasts"},
    {"chunk_size", "LinearAttention", "It is a hint for speed"},
    {"is_test", "BatchNormalization, Dropout", "They run as in inference"},
    {"mask_index_type", "com.microsoft.EmbedLayerNormalization",
     "The mask's index is always a count"},
    {"output_sequence", "GRU, LSTM, RNN", "Any output that the node names is given"},
    {"ratio", "Dropout", "It is for training"},
    {"round_mode", "Cast, CastLike", "It is for float8"},
    {"saturate", "Cast, CastLike, QuantizeLinear", "It is for float8"},
    {"scale", "com.microsoft.RotaryEmbedding", "ONNX Runtime does not use it"},
    {"seed", "Dropout", "It is for training"},
    {"softmax_precision", "Attention", "Sums are kept in at least f32"},
    {"sorted", "TopK", "The results are always sorted"},
    {"stash_type", "GroupNormalization, Range, RMSNormalization, SimplifiedLayerNormalization",
     "Sums are kept in at least f32"},
    {"training_mode", "com.microsoft.MatMulBnb4", "It is for training"},
};

}  // namespace tandem::onnx
