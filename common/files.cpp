#include "files.hpp"

#include <sys/file.h>
#include <sys/mman.h>

#include "fail.hpp"

namespace tandem {

HostBufferPtr map_file(const std::filesystem::path& path) {
    const Descriptor file(path, O_RDONLY | O_NONBLOCK, "open");
    struct stat status{};
    check_call(fstat(file.number(), &status) == 0, "read");
    if (!S_ISREG(status.st_mode)) {
        fail(ErrorCode::bad_file, "it is {}",
             S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");
    }
    const auto size = static_cast<size_t>(status.st_size);
    if (size == 0) {
        return std::make_shared<HostBuffer>(0);
    }
    void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number(), 0);
    check_call(start != MAP_FAILED, "map");
    return std::make_shared<HostBuffer>(
        std::span(static_cast<std::byte*>(start), size), HostBuffer::Access::mapped_file,
        std::shared_ptr<void>(start, [size](void* at) { munmap(at, size); }));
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
