#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <tandem/tuning.hpp>

#include "fork.hpp"
#include "runtime/cl_kernel.hpp"

namespace tandem::opencl {

struct LaunchHints {
    WorkSize local{};
    int batch_size_modifier = 0;

    bool operator==(const LaunchHints&) const = default;
};

/// What tuning chose for one request. Nothing in it reaches a kernel or a build option as it is:
/// the variant is looked up by name among those that the request has, and `enqueue` checks hints.
struct TunedChoice {
    TuningMode mode = TuningMode::off;
    std::string variant{};
    std::map<std::string, LaunchHints> launches{};  ///< By CLKernel::config_id.
};

/// One device's entries in a tuning file. docs/tuning.md has the format.
class TuningFile {
public:
    /// Reads the file if it exists. With an empty path, results are kept in memory only.
    TuningFile(std::filesystem::path path, std::string device_key);

    const std::filesystem::path& path() const { return path_; }

    /// Why the file could not be read, with its name and the position. It is then never written.
    const std::optional<Error>& damage() const { return damage_; }

    bool empty() const;
    std::optional<TunedChoice> find(const std::string& config_id) const;

    /// Merges one entry into the file as it is now, which other processes may have changed.
    void store(const std::string& config_id, const TunedChoice& choice);

private:
    std::filesystem::path path_;
    std::string device_key_;
    std::optional<Error> damage_;
    mutable Mutex mutex_;
    std::map<std::string, TunedChoice> choices_;
};

}  // namespace tandem::opencl
