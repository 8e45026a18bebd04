// Files that are often given in place of a model or a tensor.
#pragma once

#include "fail.hpp"

namespace tandem {

/// Throws `bad_file`, and says what the file is, if it starts as one of those does.
void name_other_file(std::string_view contents, std::string_view wanted);

/// Calls `read`. If that finds the file bad and it is of another kind, the error says which.
template <class Read>
auto read_or_name(std::string_view contents, std::string_view wanted, const Read& read) {
    try {
        return read();
    } catch (const Error& error) {
        if (error.code() == ErrorCode::bad_file) {
            name_other_file(contents, wanted);
        }
        throw;
    }
}

}  // namespace tandem
