#pragma once

#include <stdexcept>
#include <string>
#include <tandem/export.hpp>

namespace tandem {

enum class ErrorCode {
    invalid_argument,    ///< A shape, type, attribute or name breaks a rule.
    unsupported,         ///< The request is valid, but Tandem or the device cannot do it.
    bad_file,            ///< A file is missing, damaged or of the wrong kind, or cannot be written.
    device_unavailable,  ///< The device that was asked for is not there.
    device_failure,      ///< The driver reported an error.
    out_of_memory,
    check_failed,  ///< On a device that checks each operator, a result was wrong.
    cancelled,
};

/// What every Tandem function throws. The message names the rule and the values that broke it.
class TANDEM_API Error : public std::runtime_error {
public:
    Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

    ErrorCode code() const noexcept { return code_; }

private:
    ErrorCode code_;
};

}  // namespace tandem
