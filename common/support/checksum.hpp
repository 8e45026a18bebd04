#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace tandem {

/// FNV-1a, which is the same in every build. It guards against accidents, not attacks.
inline std::uint64_t checksum(std::string_view bytes) {
    std::uint64_t hash = 0xcbf29ce484222325;
    for (const char byte : bytes) {
        hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
    }
    return hash;
}

/// A checksum with one more word in it.
inline std::uint64_t mixed(std::uint64_t sum, std::uint64_t word) {
    const std::uint64_t product = (sum ^ word) * 0x9e3779b97f4a7c15;
    return product ^ product >> 32;
}

/// For bulk data. Each step is one-to-one, so a change to one word always shows, and
/// eight chains keep up with the read, which a string's hash does not.
std::uint64_t checksum_of(std::span<const std::byte> bytes);

}  // namespace tandem
