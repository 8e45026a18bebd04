#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <tandem/verdict.hpp>

#include "fork.hpp"
#include "runtime/program_cache.hpp"

namespace tandem::opencl {

/// What has been found out about one device and driver. Each verdict is reached once, and is kept
/// on disk until the driver or Tandem's kernels change.
class Verdicts {
public:
    using Kind = DeviceVerdict::Kind;

    Verdicts(const std::filesystem::path& folder, const std::string& device_key);

    /// Whether TANDEM_FIRST_CONTACT is off. Every verdict is then a pass, and nothing is tried.
    bool trusts() const { return trusts_; }

    /// `find` need not fill in the kind or the subject. If it throws, but for a lack of memory,
    /// that is a failure until the process ends.
    DeviceVerdict of(Kind kind, const std::string& subject,
                     const std::function<DeviceVerdict()>& find);

    std::optional<DeviceVerdict> known(Kind kind, const std::string& subject);

    /// Keeps one that was reached otherwise, on disk too if it is lasting.
    void record(const DeviceVerdict& verdict, bool is_lasting);

    /// Whether `probe` says that a form works.
    bool works(const std::string& form, const std::function<bool()>& probe);

    /// Declines unless it does.
    void require_working(const std::string& form, const std::function<bool()>& probe);

    /// Waits for any other thread that is finding out about a subject, and keeps the others out.
    std::unique_lock<Mutex> hold(const std::string& subject) {
        return std::unique_lock(inquiry_into(subject).finding);
    }

    /// Whether another thread is finding out whether a form works.
    bool is_probing(const std::string& form) { return inquiry_into(form).is_under_way; }

    std::vector<DeviceVerdict> all() const;

private:
    struct Inquiry {
        Mutex finding;
        std::atomic<bool> is_under_way = false;
    };

    Inquiry& inquiry_into(const std::string& subject);

    ProgramCache disk_;
    std::string key_;
    bool trusts_;
    mutable Mutex mutex_;
    std::map<std::string, Inquiry> inquiries_;
    std::map<std::string, std::optional<DeviceVerdict>> looked_up_;
};

}  // namespace tandem::opencl
