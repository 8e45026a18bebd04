// The command uses this too, so it is a header alone.
#pragma once

#include <string>
#include <string_view>

namespace tandem {

/// The bytes of the character that a text starts with, or 0 for a control character or for what is
/// not UTF-8.
inline size_t printable_length(std::string_view text) {
    const auto byte = [&](size_t i) { return i < text.size() ? text[i] & 0xffU : 0; };
    if (byte(0) < 0xc0) {
        return byte(0) >= 0x20 && byte(0) < 0x7f ? 1 : 0;
    }
    const size_t length = byte(0) < 0xe0 ? 2 : byte(0) < 0xf0 ? 3 : 4;
    unsigned code = byte(0) & 0xffU >> length;
    for (size_t i = 1; i < length; ++i) {
        if (byte(i) >> 6 != 2) {
            return 0;
        }
        code = code << 6 | (byte(i) & 0x3f);
    }
    const unsigned least = length == 2 ? 0xa0 : length == 3 ? 0x800 : 0x10000;
    const bool surrogate = code >= 0xd800 && code < 0xe000;
    return code >= least && code < 0x110000 && !surrogate ? length : 0;
}

/// Text from a file, made safe for a terminal: other bytes become \xNN.
inline std::string printable(std::string_view text) {
    constexpr std::string_view digits = "0123456789abcdef";
    std::string result;
    while (!text.empty()) {
        const size_t length = printable_length(text);
        if (length > 0) {
            result += text.substr(0, length);
        } else {
            result += {'\\', 'x', digits[text[0] >> 4 & 0xf], digits[text[0] & 0xf]};
        }
        text.remove_prefix(length > 0 ? length : 1);
    }
    return result;
}

}  // namespace tandem
