#include "runtime/program_cache.hpp"

#include <algorithm>

#include "cache_folder.hpp"
#include "checksum.hpp"
#include "fail.hpp"
#include "file_contents.hpp"

namespace tandem::opencl {
namespace {

namespace fs = std::filesystem;

constexpr size_t checksum_digits = 16;

std::string digest(std::string_view bytes) { return fmt::format("{:016x}", checksum(bytes)); }

}  // namespace

fs::path ProgramCache::path_for(std::string_view key, std::string_view extension) const {
    return folder_.empty() ? "" : folder_ / fmt::format("{}.{}", digest(key), extension);
}

std::optional<std::string> ProgramCache::load(std::string_view key) const {
    const fs::path path = path_for(key, "program");
    std::optional<std::string> binary;
    attempt([&] {
        const HostBufferPtr file = contents_of(path);
        const std::string_view text = text_of(*file);
        const std::string_view rest = text.substr(std::min(checksum_digits, text.size()));
        if (text.starts_with(digest(rest)) && rest.starts_with(digest(key))) {
            binary = rest.substr(checksum_digits);
            fs::last_write_time(path, fs::file_time_type::clock::now());
        }
    });
    return binary;
}

void ProgramCache::store(std::string_view key, std::string_view binary) const {
    attempt([&] {
        fs::create_directories(folder_);
        const std::string rest = digest(key).append(binary);
        write_file_atomically(path_for(key, "program"), {digest(rest), rest});
        trim_folder(folder_, ".program", max_bytes_);
    });
}

// The file is locked while it is in use, and has text in it until the build ends. So an empty or
// missing one means nothing, even if two processes get here together.
ProgramCache::BuildNote::BuildNote(fs::path path) : path_(std::move(path)) {
    attempt([&] {
        fs::create_directories(path_.parent_path());
        lock_.emplace(path_, os::File::Mode::lock).lock();
        was_left_ = fs::file_size(path_) > 0;
        fs::resize_file(path_, 1);
    });
}

ProgramCache::BuildNote::~BuildNote() {
    if (lock_ && !was_left_) {
        std::error_code ignored;
        fs::remove(path_, ignored);
    }
}

}  // namespace tandem::opencl
