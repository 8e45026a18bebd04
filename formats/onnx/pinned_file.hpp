#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "file_contents.hpp"

namespace tandem::onnx {

/// A file whose weights are read when a plan needs them, so that memory holds only their packed
/// forms. Each block's checksum is taken as the model loads. Whatever then happens to the file, a
/// read gives those same bytes or throws `bad_file`.
class PinnedFile {
public:
    explicit PinnedFile(const std::filesystem::path& path);

    const InputFile& file() const { return file_; }

    // These take the checksums, and are for while the model loads.
    HostBufferPtr pin_whole();
    void pin(size_t offset, size_t size);

    /// It changes if these pinned bytes do.
    std::uint64_t fingerprint(size_t offset, size_t size) const;

    /// Bytes that have been pinned.
    HostBufferPtr read(size_t offset, size_t size) const;
    void read(size_t offset, std::span<std::byte> target) const;

    /// The whole file, of which only the pinned blocks are checked.
    HostBufferPtr read_whole() const { return read(0, file_.size()); }

private:
    using Visit = std::function<void(size_t block, std::span<const std::byte>)>;

    /// False if the file ends too soon.
    bool for_each_block(size_t first, size_t end, const Visit& visit) const;

    InputFile file_;
    std::string name_;
    std::vector<std::optional<size_t>> checksums_;
};

}  // namespace tandem::onnx
