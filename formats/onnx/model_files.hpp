#pragma once

#include <map>

#include "dispatch.hpp"
#include "onnx/pinned_file.hpp"
#include "stopwatch.hpp"

namespace tandem::onnx {

/// One of a model's files. It has its contents, or a way to read them, or for a while both.
struct ModelFile {
    size_t size() const { return contents ? contents->bytes().size() : pinned->file().size(); }

    /// The values of a tensor that starts at an offset.
    ConstantPtr constant(const TensorType& type, size_t offset) const;

    HostBufferPtr contents{};
    std::shared_ptr<PinnedFile> pinned{};
};

/// An ONNX file and the external data that it names, on disk or in memory.
class ModelFiles {
public:
    explicit ModelFiles(const std::filesystem::path& path);
    explicit ModelFiles(const ModelBytes& bytes);

    const std::filesystem::path& path() const { return path_; }
    double seconds_open() const { return opened_.seconds(); }

    /// It has its contents until `finish_loading`.
    const ModelFile& main() const { return main_; }
    const ModelFile& external(const std::string& location);

    void finish_loading();

    /// The main file, and the external ones that have been asked for.
    ModelBytes bytes() const;

private:
    std::filesystem::path find(const std::filesystem::path& location) const;

    Stopwatch opened_;
    std::filesystem::path path_;  ///< Empty for a model in memory.
    ModelFile main_;
    std::map<std::string, ModelFile> external_;
};

}  // namespace tandem::onnx
