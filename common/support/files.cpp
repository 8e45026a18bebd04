#include "files.hpp"

#include <sys/file.h>

#include "fail.hpp"

namespace tandem {

InputFile::InputFile(const std::filesystem::path& path)
    : descriptor_(path, O_RDONLY | O_NONBLOCK, "open") {
    check_call(fstat(descriptor(), &opened_) == 0, "read");
    if (!S_ISREG(opened_.st_mode)) {
        fail(ErrorCode::bad_file, "it is {}",
             S_ISDIR(opened_.st_mode) ? "a folder" : "not a regular file");
    }
}

bool InputFile::read(size_t offset, std::span<std::byte> bytes) const {
    while (!bytes.empty()) {
        const ssize_t count =
            pread(descriptor(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
        check_call(count >= 0 || errno == EINTR, "read");
        if (count == 0) {
            return false;
        }
        const size_t done = count > 0 ? count : 0;
        offset += done;
        bytes = bytes.subspan(done);
    }
    return true;
}

void InputFile::require_unchanged(bool whole) const {
    struct stat now{};
    check_call(fstat(descriptor(), &now) == 0, "read");
    if (!whole || now.st_size != opened_.st_size || now.st_mtim.tv_sec != opened_.st_mtim.tv_sec ||
        now.st_mtim.tv_nsec != opened_.st_mtim.tv_nsec) {
        fail(ErrorCode::bad_file, "it changed while it was being read");
    }
}

FileLock::FileLock(const std::filesystem::path& path, Kind kind)
    : descriptor_(open(path.c_str(),
                       O_CLOEXEC | (kind == Kind::file ? O_RDWR | O_CREAT : O_DIRECTORY), 0666)) {
    check_call(descriptor_ >= 0, "reach");
    while (flock(descriptor_, LOCK_EX) != 0 && errno == EINTR) {
    }
}

FileLock::~FileLock() { close(descriptor_); }

std::string path_context(const std::filesystem::path& path) { return printable(path.string()); }

}  // namespace tandem
