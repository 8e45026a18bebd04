#pragma once

#include <filesystem>
#include <span>
#include <string_view>

#include "atomic_file.hpp"
#include "fail.hpp"
#include "os.hpp"

namespace tandem {

/// A regular file that is open for reading. It is never mapped: another process could then change
/// it under a kernel, or cut it short and raise a signal. Failures throw `bad_file`.
class InputFile {
public:
    explicit InputFile(const std::filesystem::path& path);

    bool is_one_of_many() const { return file_.is_one_of_many(); }

    /// As it was when it was opened.
    size_t size() const { return opened_.size; }

    /// False if the file ends too soon.
    bool read(size_t offset, std::span<std::byte> bytes) const;

    /// Throws if it has been written since it was opened, or if what was read was not `whole`.
    void require_unchanged(bool whole) const;

private:
    os::File file_;
    os::File::Status opened_;
};

inline std::span<const std::byte> bytes_of(std::string_view text) {
    return std::as_bytes(std::span(text));
}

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
