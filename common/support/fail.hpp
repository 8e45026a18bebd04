// Raising errors, and formatting the values that appear in them.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <string_view>
#include <tandem/error.hpp>
#include <tandem/shape.hpp>
#include <utility>

#include "printable.hpp"

namespace tandem {

template <class T>
struct FormatByToString : fmt::formatter<std::string> {
    template <class Context>
    auto format(const T& value, Context& context) const {
        return fmt::formatter<std::string>::format(to_string(value), context);
    }
};

}  // namespace tandem

template <>
struct fmt::formatter<tandem::DType> : tandem::FormatByToString<tandem::DType> {};
template <>
struct fmt::formatter<tandem::Shape> : tandem::FormatByToString<tandem::Shape> {};
template <>
struct fmt::formatter<tandem::TensorType> : tandem::FormatByToString<tandem::TensorType> {};

namespace tandem {

/// Old versions of fmt have no `get`, and new ones deprecate the conversion.
template <class Format>
fmt::string_view format_text(const Format& format) {
    if constexpr (requires { format.get(); }) {
        return format.get();
    } else {
        return format;
    }
}

[[noreturn]] void raise_error(ErrorCode code, fmt::string_view format, fmt::format_args values);

template <class... Values>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<const Values&...> format,
                       const Values&... values) {
    raise_error(code, format_text(format), fmt::make_format_args(values...));
}

/// Throws `invalid_argument` unless the condition holds.
template <class... Values>
void require(bool condition, fmt::format_string<const Values&...> format, const Values&... values) {
    if (!condition) [[unlikely]] {
        raise_error(ErrorCode::invalid_argument, format_text(format),
                    fmt::make_format_args(values...));
    }
}

/// Throws the exception at hand again, as `in_context` describes.
[[noreturn]] void rethrow_in_context(std::string_view context);

/// Calls `body`. An Error that leaves it gains "context: " in front, unless that is empty. The
/// standard library's reports of a lack of memory become Errors.
template <class Body>
decltype(auto) in_context(std::string_view context, Body&& body) {
    try {
        return std::forward<Body>(body)();
    } catch (const std::exception&) {
        rethrow_in_context(context);
    }
}

}  // namespace tandem
