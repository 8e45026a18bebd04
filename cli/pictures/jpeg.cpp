#include <csetjmp>
#include <cstdio>

#include "decode.hpp"

// Each of these needs the headers above it.
#include <jpeglib.h>
// clang-format off
#include <jerror.h>
// clang-format on

namespace tandem::pictures {
namespace {

/// JPEG files store inks inverted, as Photoshop writes them. No colour profile is applied.
void inks_to_rgb(std::vector<std::uint8_t>& pixels) {
    const size_t count = pixels.size() / 4;
    for (size_t i = 0; i < count; ++i) {
        const int paper = pixels[4 * i + 3];
        for (size_t c = 0; c < 3; ++c) {
            pixels[3 * i + c] = static_cast<std::uint8_t>((pixels[4 * i + c] * paper + 127) / 255);
        }
    }
    pixels.resize(3 * count);
}

/// libjpeg reports an error by a call that must not return.
class JpegDecoder {
public:
    JpegDecoder() {
        state_.err = jpeg_std_error(&errors_);
        state_.client_data = this;
        errors_.error_exit = give_up;
        // Most warnings mean lost data, which it would fill with gray.
        errors_.emit_message = [](j_common_ptr common, int level) {
            const int code = common->err->msg_code;
            if (level < 0 && code != JWRN_EXTRANEOUS_DATA && code != JWRN_JFIF_MAJOR) {
                give_up(common);
            }
        };
    }
    JpegDecoder(const JpegDecoder&) = delete;
    JpegDecoder& operator=(const JpegDecoder&) = delete;
    ~JpegDecoder() { jpeg_destroy_decompress(&state_); }

    /// The reason that it failed, or nothing.
    std::optional<std::string> decode(std::string_view file, Decoded& result) {
        if (setjmp(landing_) != 0) {
            return message_;
        }
        jpeg_create_decompress(&state_);
        jpeg_mem_src(&state_, reinterpret_cast<const unsigned char*>(file.data()), file.size());
        jpeg_save_markers(&state_, JPEG_APP0 + 1, 0xffff);
        jpeg_read_header(&state_, TRUE);
        keep_exif(result);
        const std::int64_t channels = state_.num_components == 4 ? 4 : 3;
        state_.out_color_space = channels == 4 ? JCS_CMYK : JCS_RGB;
        if (auto refusal = result.allocate({state_.image_height, state_.image_width}, channels)) {
            return refusal;
        }
        jpeg_start_decompress(&state_);
        while (state_.output_scanline < state_.output_height) {
            JSAMPROW row =
                &result.picture.pixels[channels * state_.output_width * state_.output_scanline];
            jpeg_read_scanlines(&state_, &row, 1);
        }
        if (channels == 4) {
            inks_to_rgb(result.picture.pixels);
        }
        return std::nullopt;
    }

private:
    void keep_exif(Decoded& result) const {
        constexpr std::string_view label{"Exif\0\0", 6};
        for (const auto* marker = state_.marker_list; marker != nullptr; marker = marker->next) {
            const std::string_view data(reinterpret_cast<char*>(marker->data), marker->data_length);
            if (data.starts_with(label) && result.exif.empty()) {
                result.exif = data.substr(label.size());
            }
        }
    }

    static void give_up(j_common_ptr common) {
        auto* decoder = static_cast<JpegDecoder*>(common->client_data);
        common->err->format_message(common, decoder->message_);
        std::longjmp(decoder->landing_, 1);
    }

    jpeg_decompress_struct state_{};
    jpeg_error_mgr errors_{};
    std::jmp_buf landing_{};
    char message_[JMSG_LENGTH_MAX]{};
};

}  // namespace

Decoded decode_jpeg(std::string_view file) {
    Decoded result;
    if (const auto failure = JpegDecoder().decode(file, result)) {
        throw Error(ErrorCode::bad_file, *failure);
    }
    return result;
}

}  // namespace tandem::pictures
