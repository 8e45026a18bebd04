#pragma once

#include "ort_api.hpp"

namespace tandem::ort {

constexpr const char* provider_name = "TandemExecutionProvider";

/// The provider's options for one session.
struct ProviderSettings {
    /// Opens the devices. An option that is unknown or wrong throws.
    static ProviderSettings of(const OrtSessionOptions* session);

    Device device;
    Device cpu;  ///< The same, if that is the CPU backend.
    CompileOptions compile;
    bool check;
};

}  // namespace tandem::ort
