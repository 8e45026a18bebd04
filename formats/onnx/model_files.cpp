#include "onnx/model_files.hpp"

#include <algorithm>

#include "file_contents.hpp"

namespace tandem::onnx {
namespace {

namespace fs = std::filesystem;

bool is_inside(const fs::path& file, const fs::path& folder) {
    return std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first ==
           folder.end();
}

/// Whether a file is in a store of the Hugging Face cache: "blobs", beside a folder or above it.
bool is_blob_for(const fs::path& file, const fs::path& folder) {
    const auto own = std::mismatch(file.begin(), file.end(), folder.begin(), folder.end()).first;
    return own != file.end() && *own == "blobs";
}

/// A small file is kept in memory. So is any, once a quarter of the process's descriptors are
/// taken.
ModelFile opened(const fs::path& path) {
    constexpr size_t small_bytes = 1 << 20;
    const auto pinned = std::make_shared<PinnedFile>(path);
    const InputFile& file = pinned->file();
    const bool stays_open = file.size() > small_bytes && !file.is_one_of_many();
    return stays_open ? ModelFile{.pinned = pinned} : ModelFile{contents_of(file)};
}

HostBufferPtr held(std::span<const std::byte> bytes, const std::shared_ptr<const void>& owner) {
    if (owner) {
        return std::make_shared<HostBuffer>(bytes, HostBuffer::Access::read_only, owner);
    }
    auto copy = std::make_shared<HostBuffer>(bytes.size());
    copy->write(0, bytes);
    return copy;
}

}  // namespace

ConstantPtr ModelFile::constant(const TensorType& type, size_t offset) const {
    constexpr size_t small_bytes = 16 << 10;
    const size_t size = type.bytes();
    if (!pinned) {
        return std::make_shared<Constant>(
            type, std::make_shared<HostBuffer>(contents->bytes().subspan(offset, size), contents));
    }
    if (!contents) {
        pinned->pin(offset, size);
    }
    if (size > small_bytes) {
        return Constant::stored(
            type,
            [file = pinned, offset](size_t at, std::span<std::byte> bytes) {
                file->read(offset + at, bytes);
            },
            pinned->fingerprint(offset, size));
    }
    return std::make_shared<Constant>(
        type, contents ? held(contents->bytes().subspan(offset, size), nullptr)
                       : pinned->read(offset, size));
}

ModelFiles::ModelFiles(const fs::path& path) : path_(path), main_(opened(path)) {
    if (main_.pinned) {
        main_.contents = main_.pinned->pin_whole();
    }
}

ModelFiles::ModelFiles(const ModelBytes& bytes) : main_{held(bytes.onnx, bytes.owner)} {
    for (const auto& [location, data] : bytes.external_data) {
        external_[location] = {held(data, bytes.owner)};
    }
}

const ModelFile& ModelFiles::external(const std::string& location) {
    if (!external_.contains(location)) {
        external_.emplace(location, opened(find(os::path_of(location))));
    }
    return external_.at(location);
}

void ModelFiles::finish_loading() {
    if (main_.pinned) {
        main_.contents.reset();
    }
}

/// A model may name only files in its own folder. If it is a link, as in the Hugging Face cache,
/// those may be links to the folder of its target, or to the cache's stores.
fs::path ModelFiles::find(const fs::path& location) const {
    if (path_.empty()) {
        fail(ErrorCode::bad_file, "it was not given with the model; give it, or load from a path");
    }
    std::error_code error;
    const fs::path folder = fs::canonical(fs::absolute(path_, error).parent_path(), error);
    const fs::path target_folder = fs::canonical(path_, error).parent_path();
    const bool beside = fs::exists(folder / location, error);
    fs::path found = fs::weakly_canonical((beside ? folder : target_folder) / location, error);
    const bool stays = is_inside((folder / location).lexically_normal(), folder);
    const bool linked =
        is_inside(found, target_folder) || (target_folder != folder && is_blob_for(found, folder));
    if (error || folder.empty() || target_folder.empty() ||
        !(is_inside(found, folder) || (stays && linked))) {
        fail(ErrorCode::bad_file, "it is outside the model's folder");
    }
    return found;
}

ModelBytes ModelFiles::bytes() const {
    const auto owner = std::make_shared<std::vector<HostBufferPtr>>();
    const auto contents = [&](const ModelFile& file) {
        return owner->emplace_back(file.pinned ? file.pinned->read_whole() : file.contents)
            ->bytes();
    };
    ModelBytes bytes{.onnx = contents(main_), .owner = owner};
    for (const auto& [location, file] : external_) {
        bytes.external_data[location] = contents(file);
    }
    return bytes;
}

}  // namespace tandem::onnx
