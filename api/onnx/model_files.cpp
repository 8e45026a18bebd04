#include "onnx/model_files.hpp"

#include <algorithm>

#include "files.hpp"

namespace tandem::onnx {
namespace {

namespace fs = std::filesystem;

bool is_inside(const fs::path& file, const fs::path& folder) {
    return std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first ==
           folder.end();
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

ModelFiles::ModelFiles(const fs::path& path) : path_(path), main_(map_file(path)) {}

ModelFiles::ModelFiles(const ModelBytes& bytes) : main_(held(bytes.onnx, bytes.owner)) {
    for (const auto& [location, data] : bytes.external_data) {
        external_[location] = held(data, bytes.owner);
    }
}

const HostBufferPtr& ModelFiles::external(const std::string& location) {
    if (!external_.contains(location)) {
        external_.emplace(location, map_file(find(location)));
    }
    return external_.at(location);
}

/// A model may name only files in its own folder. If it is a link, as in the Hugging Face cache,
/// the folder of its target counts too.
fs::path ModelFiles::find(const std::string& location) const {
    if (path_.empty()) {
        fail(ErrorCode::bad_file, "it was not given with the model; give it, or load from a path");
    }
    std::error_code error;
    const fs::path folder = fs::canonical(fs::absolute(path_, error).parent_path(), error);
    const fs::path target_folder = fs::canonical(path_, error).parent_path();
    const bool beside = fs::exists(folder / location, error);
    fs::path found = fs::weakly_canonical((beside ? folder : target_folder) / location, error);
    if (error || folder.empty() || target_folder.empty() ||
        !(is_inside(found, folder) || is_inside(found, target_folder))) {
        fail(ErrorCode::bad_file, "it is outside the model's folder");
    }
    return found;
}

ModelBytes ModelFiles::bytes() const {
    ModelBytes bytes{.onnx = main_->bytes(), .owner = std::make_shared<ModelFiles>(*this)};
    for (const auto& [location, file] : external_) {
        bytes.external_data[location] = file->bytes();
    }
    return bytes;
}

}  // namespace tandem::onnx
