// Values are taken as they are stored, with no gamma and no blending, as training code takes them.
#include <png.h>

#include "decode.hpp"

namespace tandem::pictures {
namespace {

/// libpng reports an error by a call that must not return.
class PngDecoder {
public:
    explicit PngDecoder(std::string_view file) : rest_(file) {
        if (info_ == nullptr) {
            png_destroy_read_struct(&png_, nullptr, nullptr);
            throw std::bad_alloc();
        }
    }
    PngDecoder(const PngDecoder&) = delete;
    PngDecoder& operator=(const PngDecoder&) = delete;
    ~PngDecoder() { png_destroy_read_struct(&png_, &info_, nullptr); }

    /// The reason that it failed, or nothing.
    std::optional<std::string> decode(Decoded& result) {
        if (setjmp(png_jmpbuf(png_)) != 0) {
            return message_;
        }
        png_set_read_fn(png_, this, supply);
        png_read_info(png_, info_);
        png_set_expand(png_);
        png_set_swap(png_);
        png_set_strip_alpha(png_);
        png_set_gray_to_rgb(png_);
        const int passes = png_set_interlace_handling(png_);
        const PictureSize size{png_get_image_height(png_, info_), png_get_image_width(png_, info_)};
        result.picture.dtype = png_get_bit_depth(png_, info_) == 16 ? DType::u16 : DType::u8;
        const std::int64_t pixel_bytes = result.picture.dtype == DType::u16 ? 6 : 3;
        if (auto refusal = result.allocate(size, pixel_bytes)) {
            return refusal;
        }
        png_read_update_info(png_, info_);
        for (std::int64_t row = 0; row < passes * size.height; ++row) {
            png_read_row(png_, &result.picture.pixels[row % size.height * size.width * pixel_bytes],
                         nullptr);
        }
        png_read_end(png_, info_);
        png_uint_32 length = 0;
        if (png_bytep exif = nullptr; png_get_eXIf_1(png_, info_, &length, &exif) != 0) {
            result.exif.assign(exif, exif + length);
        }
        return std::nullopt;
    }

private:
    static void supply(png_structp png, png_bytep bytes, size_t count) {
        std::string_view& rest = static_cast<PngDecoder*>(png_get_io_ptr(png))->rest_;
        if (rest.copy(reinterpret_cast<char*>(bytes), count) != count) {
            png_error(png, "it is cut off");
        }
        rest.remove_prefix(count);
    }

    static void give_up(png_structp png, const char* message) {
        auto& kept = static_cast<PngDecoder*>(png_get_error_ptr(png))->message_;
        std::string_view(message).copy(kept, sizeof(kept) - 1);
        png_longjmp(png, 1);
    }

    std::string_view rest_;
    char message_[200]{};
    png_structp png_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, give_up,
                                              [](png_structp, const char*) {});
    png_infop info_ = png_create_info_struct(png_);
};

}  // namespace

Decoded decode_png(std::string_view file) {
    Decoded result;
    if (const auto failure = PngDecoder(file).decode(result)) {
        throw Error(ErrorCode::bad_file, *failure);
    }
    return result;
}

}  // namespace tandem::pictures
