#include <fmt/format.h>
#include <png.h>

#include <csetjmp>
#include <cstdio>
#include <fstream>
#include <sstream>

#include "pictures.hpp"

// It needs FILE and size_t from the headers above.
#include <jpeglib.h>

namespace tandem::pictures {
namespace {

constexpr std::string_view png_signature = "\x89PNG";
constexpr std::string_view jpeg_signature = "\xff\xd8\xff";
constexpr std::int64_t max_pixels = std::int64_t{1} << 28;

/// The reason that a decoder failed, or nothing.
using Failure = std::optional<std::string>;

Failure allocate(Picture& picture, Size size, std::int64_t channels) {
    if (size.height * size.width > max_pixels) {
        return fmt::format("{} x {} is more than {} pixels", size.width, size.height, max_pixels);
    }
    picture.size = size;
    picture.pixels.resize(size.height * size.width * channels);
    return std::nullopt;
}

Failure decode_png(const std::string& file, Picture& picture) {
    png_image image{};
    image.version = PNG_IMAGE_VERSION;
    const std::unique_ptr<png_image, void (*)(png_image*)> cleanup(&image, png_image_free);
    if (png_image_begin_read_from_memory(&image, file.data(), file.size()) == 0) {
        return image.message;
    }
    // Asking for RGB would blend the alpha channel in.
    image.format = PNG_FORMAT_RGBA;
    image.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;
    if (Failure failure = allocate(picture, {image.height, image.width}, 4)) {
        return failure;
    }
    std::vector<std::uint8_t>& pixels = picture.pixels;
    if (png_image_finish_read(&image, nullptr, pixels.data(), 0, nullptr) == 0) {
        return image.message;
    }
    const size_t kept = pixels.size() / 4 * 3;
    for (size_t i = 0; i < kept; ++i) {
        pixels[i] = pixels[i / 3 * 4 + i % 3];
    }
    pixels.resize(kept);
    return std::nullopt;
}

/// libjpeg reports an error by a call that must not return.
struct JpegDecoder {
    JpegDecoder() {
        state.err = jpeg_std_error(&errors);
        state.client_data = this;
        errors.error_exit = give_up;
        // Its warnings mean lost data, which it would fill with gray.
        errors.emit_message = [](j_common_ptr common, int level) {
            if (level < 0) {
                give_up(common);
            }
        };
    }
    JpegDecoder(const JpegDecoder&) = delete;
    JpegDecoder& operator=(const JpegDecoder&) = delete;
    ~JpegDecoder() { jpeg_destroy_decompress(&state); }

    static void give_up(j_common_ptr common) {
        auto* decoder = static_cast<JpegDecoder*>(common->client_data);
        common->err->format_message(common, decoder->message);
        std::longjmp(decoder->landing, 1);
    }

    Failure decode(const std::string& file, Picture& picture) {
        if (setjmp(landing) != 0) {
            return message;
        }
        jpeg_create_decompress(&state);
        jpeg_mem_src(&state, reinterpret_cast<const unsigned char*>(file.data()), file.size());
        jpeg_read_header(&state, TRUE);
        state.out_color_space = JCS_RGB;
        if (Failure failure = allocate(picture, {state.image_height, state.image_width}, 3)) {
            return failure;
        }
        jpeg_start_decompress(&state);
        while (state.output_scanline < state.output_height) {
            JSAMPROW row = &picture.pixels[picture.size.width * 3 * state.output_scanline];
            jpeg_read_scanlines(&state, &row, 1);
        }
        return std::nullopt;
    }

    jpeg_decompress_struct state{};
    jpeg_error_mgr errors{};
    std::jmp_buf landing{};
    char message[JMSG_LENGTH_MAX]{};
};

}  // namespace

bool is_picture(const std::filesystem::path& path) {
    std::string start(png_signature.size(), '\0');
    std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
    return start.starts_with(png_signature) || start.starts_with(jpeg_signature);
}

Picture read_picture(const std::filesystem::path& path) {
    std::ostringstream contents;
    contents << std::ifstream(path, std::ios::binary).rdbuf();
    const std::string file = std::move(contents).str();

    Picture picture;
    Failure failure = "it cannot be read, or is neither a PNG nor a JPEG file";
    if (file.starts_with(png_signature)) {
        failure = decode_png(file, picture);
    } else if (file.starts_with(jpeg_signature)) {
        failure = JpegDecoder().decode(file, picture);
    }
    if (failure) {
        throw Error(ErrorCode::bad_file,
                    fmt::format("{}: cannot decode the image: {}", path.string(), *failure));
    }
    return picture;
}

}  // namespace tandem::pictures
