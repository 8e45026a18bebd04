// The CPU backend, as the API sees it.
#pragma once

#include <string_view>

#include "backend.hpp"

namespace tandem::cpu {

struct IsaLevel;

/// `threads` of 0 means all that the process may use. `highest_isa` may be empty for no limit.
std::shared_ptr<Backend> open_backend(int threads, std::string_view highest_isa,
                                      std::vector<std::string> warnings = {});

/// On the last of these levels, whatever the processor says that it has.
std::shared_ptr<Backend> open_backend(int threads, std::span<const IsaLevel> levels,
                                      std::vector<std::string> warnings = {});

/// Of the sources that decide how weights are packed.
const char* source_digest();

}  // namespace tandem::cpu
