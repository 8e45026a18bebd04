#include "image/batch.hpp"

#include "text.hpp"

namespace tandem::image {

size_t position_of(std::string_view word, const char* what, std::span<const char* const> words) {
    const auto plain = [](std::string_view text) {
        std::string letters = lower_case(std::string(text));
        std::erase_if(letters, [](char c) { return c == '-' || c == '_' || c == '.'; });
        return letters;
    };
    const auto found = std::ranges::find(words, plain(word), plain);
    if (found == words.end()) {
        fail(ErrorCode::invalid_argument, "the {} must be one of {}, not \"{}\"", what,
             fmt::format("{}", fmt::join(words, ", ")), printable(word));
    }
    return found - words.begin();
}

imaging::Border border_of(std::string_view border, float value) {
    static constexpr const char* words[] = {"constant", "replicate", "reflect_101"};
    const auto mode = static_cast<imaging::BorderMode>(position_of(border, "border", words));
    return {mode, mode == imaging::BorderMode::constant ? value : 0};
}

TensorType batch_type(const TensorType& image) {
    const Shape& shape = image.shape;
    const TensorType batch{image.dtype, shape.rank() == 2   ? joined({{1}, shape, {1}})
                                        : shape.rank() == 3 ? with_rank(shape, 4)
                                                            : shape};
    imaging::check_pixels(batch);
    return batch;
}

Tensor shaped_like(const Tensor& batch, const Tensor& image) {
    const int rank = image.shape().rank();
    return rank == 4 ? batch
                     : reshape(batch, axes_between(batch.shape(), 1,
                                                   rank == 2 && batch.shape()[3] == 1 ? 3 : 4));
}

Tensor run_on_batch(ImageOp::Kind kind, const std::vector<Tensor>& inputs) {
    ImageOp op{std::move(kind)};
    std::vector<TensorType> types;
    for (const Tensor& input : inputs) {
        types.push_back(input.type());
    }
    op.infer(types);
    return dispatch(std::move(op), inputs);
}

}  // namespace tandem::image
