#pragma once

#include <map>

#include "internals.hpp"

namespace tandem::onnx {

/// An ONNX file and the external data that it names, on disk or in memory.
class ModelFiles {
public:
    explicit ModelFiles(const std::filesystem::path& path);
    explicit ModelFiles(const ModelBytes& bytes);

    const HostBufferPtr& main() const { return main_; }
    const HostBufferPtr& external(const std::string& location);

    /// The main file, and the external ones that have been asked for.
    ModelBytes bytes() const;

private:
    std::filesystem::path find(const std::string& location) const;

    std::filesystem::path path_;  ///< Empty for a model in memory.
    HostBufferPtr main_;
    std::map<std::string, HostBufferPtr> external_;
};

}  // namespace tandem::onnx
