#pragma once

#include "tuning/tuning_file.hpp"
#include "vetting/first_contact.hpp"

namespace tandem::opencl {

/// Chooses each request's variant and launch sizes: as they were timed on this device if they have
/// been, and otherwise by the static table.
class CLTuner {
public:
    /// A damaged file is an error if the user named it. The cache folder's is only left unused.
    CLTuner(CLContext& context, FirstContact& first_contact, const std::filesystem::path& file,
            bool named);

    const TuningFile& file() const { return file_; }

    KernelPtr prepare(const Request& request) const;

    /// Builds the programs that `prepare` will want, side by side where the driver allows.
    void build_programs(std::span<const Request> requests) const;

    /// Throws if the user named a file that is not there.
    void require_named_file() const;

    /// Times the candidates for each request that has not been tuned in this mode or a longer one.
    /// Each result is stored as soon as it is found.
    void tune(std::span<const Request> requests, const TuningOptions& options, Backend& reference);

private:
    std::optional<TunedChoice> stored_choice(const Request& request) const;

    CLContext& context_;
    FirstContact& first_contact_;
    TuningFile file_;
    bool named_;
};

void apply(const LaunchHints& hints, CLKernel& launch);

}  // namespace tandem::opencl
