#pragma once

#include "buffer.hpp"
#include "files.hpp"

namespace tandem {

inline HostBufferPtr contents_of(const InputFile& file) {
    auto buffer = std::make_shared<HostBuffer>(file.size());
    file.require_unchanged(file.read(0, buffer->bytes()));
    return buffer;
}

inline HostBufferPtr contents_of(const std::filesystem::path& path) {
    return contents_of(InputFile(path));
}

inline std::string_view text_of(const HostBuffer& buffer) {
    return {reinterpret_cast<const char*>(buffer.data()), buffer.bytes().size()};
}

}  // namespace tandem
