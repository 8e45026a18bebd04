#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "isa/table.hpp"

namespace tandem::cpu {

/// The instruction sets that this processor runs, from the oldest.
std::vector<const IsaTable*> supported_isas();

/// The best of them that is not above the one named. Throws if the name is unknown.
const IsaTable& choose_isa(std::string_view highest);

struct ProcessorNames {
    std::string vendor;
    std::string model;
};
ProcessorNames processor_names();

size_t memory_bytes();

}  // namespace tandem::cpu
