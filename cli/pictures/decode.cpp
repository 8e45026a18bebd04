#include "decode.hpp"

#include <fmt/format.h>

#include <fstream>
#include <sstream>

namespace tandem::pictures {
namespace {

constexpr std::string_view png_signature = "\x89PNG";
constexpr std::string_view jpeg_signature = "\xff\xd8\xff";
constexpr std::int64_t max_pixels = std::int64_t{1} << 28;

}  // namespace

std::optional<std::string> Decoded::allocate(PictureSize size, std::int64_t pixel_bytes) {
    if (size.height * size.width > max_pixels) {
        return fmt::format("{} x {} is more than {} pixels", size.width, size.height, max_pixels);
    }
    picture.size = size;
    picture.pixels.resize(size.height * size.width * pixel_bytes);
    return std::nullopt;
}

bool is_picture(const std::filesystem::path& path) {
    std::string start(png_signature.size(), '\0');
    std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
    return start.starts_with(png_signature) || start.starts_with(jpeg_signature);
}

Picture read_picture(const std::filesystem::path& path) {
    std::ostringstream contents;
    contents << std::ifstream(path, std::ios::binary).rdbuf();
    const std::string file = std::move(contents).str();
    try {
        if (!file.starts_with(png_signature) && !file.starts_with(jpeg_signature)) {
            throw Error(ErrorCode::bad_file,
                        "it cannot be read, or is neither a PNG nor a JPEG file");
        }
        return upright(file.starts_with(png_signature) ? decode_png(file) : decode_jpeg(file));
    } catch (const Error& error) {
        throw Error(error.code(),
                    fmt::format("{}: cannot decode the image: {}", path.string(), error.what()));
    }
}

}  // namespace tandem::pictures
