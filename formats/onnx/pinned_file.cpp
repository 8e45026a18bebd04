#include "onnx/pinned_file.hpp"

#include <algorithm>
#include <cstring>

#include "checksum.hpp"

namespace tandem::onnx {
namespace {

constexpr size_t block_bytes = 16 << 10;

/// As much as is read at once, to be summed while it is in the L2 cache.
constexpr size_t run_bytes = 16 * block_bytes;

size_t blocks_in(size_t bytes) { return (bytes + block_bytes - 1) / block_bytes; }

}  // namespace

PinnedFile::PinnedFile(const std::filesystem::path& path)
    : file_(path), name_(path_context(path)), checksums_(blocks_in(file_.size())) {}

bool PinnedFile::for_each_block(size_t first, size_t end, const Visit& visit) const {
    const size_t stop = std::min(end * block_bytes, file_.size());
    const HostBuffer scratch(std::min(run_bytes, (end - first) * block_bytes));
    for (size_t start = first * block_bytes; start < stop; start += run_bytes) {
        const std::span run = scratch.bytes().first(std::min(run_bytes, stop - start));
        if (!file_.read(start, run)) {
            return false;
        }
        for (size_t at = 0; at < run.size(); at += block_bytes) {
            visit((start + at) / block_bytes,
                  run.subspan(at, std::min(block_bytes, run.size() - at)));
        }
    }
    return true;
}

HostBufferPtr PinnedFile::pin_whole() {
    auto contents = std::make_shared<HostBuffer>(file_.size());
    file_.require_unchanged(for_each_block(0, checksums_.size(), [&](size_t block, auto bytes) {
        checksums_[block] = checksum_of(bytes);
        contents->write(block * block_bytes, bytes);
    }));
    return contents;
}

void PinnedFile::pin(size_t offset, size_t size) {
    size_t first = offset / block_bytes;
    const size_t end = blocks_in(offset + size);
    while (first < end && checksums_[first]) {
        ++first;
    }
    file_.require_unchanged(for_each_block(first, end, [&](size_t block, auto bytes) {
        checksums_[block] = checksums_[block] ? checksums_[block] : checksum_of(bytes);
    }));
}

std::uint64_t PinnedFile::fingerprint(size_t offset, size_t size) const {
    std::uint64_t sum = mixed(mixed(0, offset), size);
    for (size_t block = offset / block_bytes; block < blocks_in(offset + size); ++block) {
        sum = mixed(sum, checksums_[block].value());
    }
    return sum;
}

HostBufferPtr PinnedFile::read(size_t offset, size_t size) const {
    auto result = std::make_shared<HostBuffer>(size);
    read(offset, result->bytes());
    return result;
}

void PinnedFile::read(size_t offset, std::span<std::byte> target) const {
    const size_t size = target.size();
    bool same = true;
    const auto take = [&](size_t block, std::span<const std::byte> bytes) {
        same = same && (!checksums_[block] || checksums_[block] == checksum_of(bytes));
        const size_t start = block * block_bytes;
        const size_t from = std::max(start, offset);
        const size_t to = std::min(start + bytes.size(), offset + size);
        std::memcpy(target.data() + (from - offset), bytes.data() + (from - start), to - from);
    };
    in_context(name_, [&] {
        if (!for_each_block(offset / block_bytes, blocks_in(offset + size), take) || !same) {
            fail(ErrorCode::bad_file,
                 "the file has changed since the model was loaded; load it again");
        }
    });
}

}  // namespace tandem::onnx
