// The decoders. Each throws `bad_file` with the reason.
#pragma once

#include <string_view>

#include "pictures.hpp"

namespace tandem::pictures {

struct Decoded {
    Picture picture;
    std::string exif{};  ///< From its TIFF header on.

    /// Makes room for the pixels, or gives the reason that it will not.
    std::optional<std::string> allocate(PictureSize size, std::int64_t pixel_bytes);
};

Decoded decode_png(std::string_view file);
Decoded decode_jpeg(std::string_view file);

/// The picture as its EXIF orientation says to show it.
Picture upright(Decoded decoded);

}  // namespace tandem::pictures
