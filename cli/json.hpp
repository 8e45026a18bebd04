#pragma once

#include <fmt/format.h>

#include <nlohmann/json.hpp>

namespace tandem::cli {

using Json = nlohmann::ordered_json;

/// Names from a model need not be valid UTF-8, or safe for a terminal.
inline std::string text_of(const Json& value) {
    return value.dump(2, ' ', true, Json::error_handler_t::replace);
}

inline void print_json(const Json& value) { fmt::print("{}\n", text_of(value)); }

}  // namespace tandem::cli
