#include "files.hpp"

#include "fail.hpp"

namespace tandem {

InputFile::InputFile(const std::filesystem::path& path)
    : file_(path, os::File::Mode::read), opened_(file_.status()) {
    using Type = std::filesystem::file_type;
    if (opened_.type != Type::regular) {
        fail(ErrorCode::bad_file, "it is {}",
             opened_.type == Type::directory ? "a folder" : "not a regular file");
    }
}

bool InputFile::read(size_t offset, std::span<std::byte> bytes) const {
    while (!bytes.empty()) {
        const size_t count = file_.read(offset, bytes);
        if (count == 0) {
            return false;
        }
        offset += count;
        bytes = bytes.subspan(count);
    }
    return true;
}

void InputFile::require_unchanged(bool whole) const {
    if (!whole || file_.status() != opened_) {
        fail(ErrorCode::bad_file, "it changed while it was being read");
    }
}

std::string path_context(const std::filesystem::path& path) { return printable(os::text_of(path)); }

}  // namespace tandem
