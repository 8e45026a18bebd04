#pragma once

#include <filesystem>
#include <span>
#include <string_view>

#include "atomic_file.hpp"
#include "fail.hpp"

namespace tandem {

/// A regular file that is open for reading. It is never mapped: another process could then change
/// it under a kernel, or cut it short and raise a signal. Failures throw `bad_file`.
class InputFile {
public:
    explicit InputFile(const std::filesystem::path& path);

    int descriptor() const { return descriptor_.number(); }

    /// As it was when it was opened.
    size_t size() const { return opened_.st_size; }

    /// False if the file ends too soon.
    bool read(size_t offset, std::span<std::byte> bytes) const;

    /// Throws if it has been written since it was opened, or if what was read was not `whole`.
    void require_unchanged(bool whole) const;

private:
    Descriptor descriptor_;
    struct stat opened_{};
};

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
