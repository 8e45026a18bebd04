#pragma once

#include <filesystem>
#include <string_view>

#include "atomic_file.hpp"
#include "buffer.hpp"
#include "fail.hpp"

namespace tandem {

/// A whole file, mapped for reading. Throws `bad_file` with the system's reason.
HostBufferPtr map_file(const std::filesystem::path& path);

inline std::string_view text_of(const HostBuffer& buffer) {
    return {reinterpret_cast<const char*>(buffer.data()), buffer.bytes().size()};
}

inline std::span<const std::byte> bytes_of(std::string_view text) {
    return std::as_bytes(std::span(text));
}

/// Waits until no other process holds a lock on a folder, or on a file, which is created if need
/// be. A process that ends lets go. On a file system with no locks it does not wait.
class FileLock {
public:
    enum class Kind { file, folder };

    FileLock(const std::filesystem::path& path, Kind kind);
    FileLock(const FileLock&) = delete;
    FileLock& operator=(const FileLock&) = delete;
    ~FileLock();

private:
    int descriptor_;
};

/// The path as an error names it.
std::string path_context(const std::filesystem::path& path);

/// `in_context` for a reader. A rule that is broken there is the file's fault.
template <class Body>
auto in_file(std::string_view context, const Body& body) {
    try {
        return in_context(context, body);
    } catch (const Error& error) {
        if (error.code() == ErrorCode::invalid_argument) {
            throw Error(ErrorCode::bad_file, error.what());
        }
        throw;
    }
}

}  // namespace tandem
