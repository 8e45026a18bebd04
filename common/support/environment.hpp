#pragma once

#include <cstdlib>
#include <string>

namespace tandem {

/// An environment variable's value, or nothing if it is not set.
inline std::string environment(const char* name) {
    const char* value = std::getenv(name);
    return value == nullptr ? "" : value;
}

}  // namespace tandem
