#include "fail.hpp"

namespace tandem {

void raise_error(ErrorCode code, fmt::string_view format, fmt::format_args values) {
    throw Error(code, fmt::vformat(format, values));
}

void rethrow_in_context(std::string_view context) {
    const char* separator = context.empty() ? "" : ": ";
    try {
        throw;
    } catch (const Error& error) {
        fail(error.code(), "{}{}{}", context, separator, error.what());
    } catch (const std::bad_alloc&) {
        fail(ErrorCode::out_of_memory, "{}{}there is not enough host memory", context, separator);
    } catch (const std::length_error&) {
        fail(ErrorCode::out_of_memory, "{}{}no memory could hold it", context, separator);
    }
}

}  // namespace tandem
