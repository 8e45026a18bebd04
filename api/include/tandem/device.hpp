#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <tandem/device_info.hpp>
#include <tandem/export.hpp>
#include <tandem/verdict.hpp>

namespace tandem {

struct Internals;

struct DeviceOptions {
    // For the CPU backend, also where it is an OpenCL device's fallback or reference.
    int threads = 0;        ///< 0 means TANDEM_THREADS, or else every processor that may be used.
    std::string cpu_isa{};  ///< The highest instruction set to use. Empty means TANDEM_CPU_ISA.

    /// Where an OpenCL device keeps built programs and tuning results. Empty means
    /// TANDEM_CACHE_DIR, or else "tandem" in the XDG cache folder.
    std::filesystem::path cache_folder{};

    /// Tuning results are read from this file and written to it, instead of the cache folder's.
    std::filesystem::path tuning_file{};

    /// Each eager operator is compared with the CPU's, as `check` does for a plan's steps. A wrong
    /// result throws `check_failed`.
    bool check = false;

    bool operator==(const DeviceOptions&) const = default;
};

/// A shared handle to the CPU backend or to one OpenCL device. Many threads may use it at once.
class TANDEM_API Device {
public:
    /// Opens "auto", "cpu", "opencl", "opencl:INDEX" or "opencl:PART_OF_NAME". TANDEM_DEVICE may
    /// say what "auto" means.
    static Device open(std::string_view name = "auto", const DeviceOptions& options = {});

    /// The CPU, and then each usable OpenCL device.
    static DeviceList list();

    const DeviceInfo& info() const;

    /// The verdicts that its kernels have been chosen by so far. The CPU backend has none.
    std::vector<DeviceVerdict> verdicts() const;

    /// Waits for all the work that has been started on it.
    void finish() const;

    /// Whether both come from the same call to `open`.
    bool operator==(const Device&) const = default;

private:
    friend Internals;
    struct TANDEM_HIDDEN State;
    explicit Device(std::shared_ptr<const State> state) : state_(std::move(state)) {}

    std::shared_ptr<const State> state_;
};

}  // namespace tandem
