#include "decode.hpp"

namespace tandem::pictures {
namespace {

/// From 1 to 8. With no such tag, or a damaged one, it is 1, which is as stored.
size_t orientation_in(std::string_view exif) {
    const auto number = [&](size_t at, size_t bytes) {
        size_t value = 0;
        for (size_t i = 0; i < bytes && at + bytes <= exif.size(); ++i) {
            value = value << 8 |
                    static_cast<unsigned char>(exif[at + (exif[0] == 'M' ? i : bytes - 1 - i)]);
        }
        return value;
    };
    // A directory is a count, and entries of a tag, a type, a count and a value.
    constexpr size_t tag = 0x112;
    const size_t directory = number(4, 4);
    for (size_t i = 0; i < number(directory, 2); ++i) {
        const size_t entry = directory + 2 + 12 * i;
        if (const size_t value = number(entry + 8, 2); number(entry, 2) == tag && value - 1 < 8) {
            return value;
        }
    }
    return 1;
}

}  // namespace

Picture upright(Decoded decoded) {
    const size_t orientation = orientation_in(decoded.exif);
    if (orientation == 1) {
        return std::move(decoded.picture);
    }
    const Tensor stored = frame_of(decoded.picture);
    const size_t flips = (orientation - 1) % 4;
    const Tensor shown = slice(orientation > 4 ? transpose(stored, {1, 0, 2}) : stored,
                               {{.axis = 0, .step = flips >= 2 ? -1 : 1},
                                {.axis = 1, .step = flips == 1 || flips == 2 ? -1 : 1}});
    decoded.picture.size = {shown.shape()[0], shown.shape()[1]};
    shown.read_bytes(std::as_writable_bytes(std::span(decoded.picture.pixels)));
    return std::move(decoded.picture);
}

}  // namespace tandem::pictures
