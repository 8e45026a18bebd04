#include "onnx/pinned_file.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

namespace tandem::onnx {
namespace {

constexpr size_t block_bytes = 16 << 10;

/// As much as is read at once, to be summed while it is in the L2 cache.
constexpr size_t run_bytes = 16 * block_bytes;

size_t blocks_in(size_t bytes) { return (bytes + block_bytes - 1) / block_bytes; }

/// It guards against accidents. Each step is one-to-one, so a change to one word always shows, and
/// eight chains keep up with the read, which a string's hash does not.
size_t checksum_of(std::span<const std::byte> bytes) {
    using Words = std::array<std::uint64_t, 8>;
    const auto mixed = [](std::uint64_t sum, std::uint64_t word) {
        const std::uint64_t product = (sum ^ word) * 0x9e3779b97f4a7c15;
        return product ^ product >> 32;
    };
    Words sums{};
    const auto add = [&](const std::byte* words) __attribute__((always_inline)) {
#pragma GCC unroll 8  // It keeps the sums in registers.
        for (size_t i = 0; i < sums.size(); ++i) {
            std::uint64_t word = 0;
            std::memcpy(&word, words + i * sizeof(word), sizeof(word));
            sums[i] = mixed(sums[i], word);
        }
    };
    for (; bytes.size() >= sizeof(Words); bytes = bytes.subspan(sizeof(Words))) {
        add(bytes.data());
    }
    std::array<std::byte, sizeof(Words)> rest{};
    std::ranges::copy(bytes, rest.begin());
    add(rest.data());
    return std::accumulate(sums.begin(), sums.end(), std::uint64_t{0}, mixed);
}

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
