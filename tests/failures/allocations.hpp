#pragma once

#include <cstddef>

namespace tandem::test {

/// Decides whether a call of `malloc` or `operator new` from this project's code fails. The linker
/// sends those calls here, and leaves drivers' own alone.
extern bool (*refuses_allocation)(std::size_t bytes);

}  // namespace tandem::test
