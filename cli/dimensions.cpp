#include "dimensions.hpp"

#include <fmt/ranges.h>

#include <charconv>
#include <set>

#include "common.hpp"
#include "output.hpp"

namespace tandem::cli {
namespace {

/// One of unknown rank is taken to have two open axes.
std::vector<Dimension> dimensions_of(const ValueInfo& input) {
    return input.shape.value_or(std::vector<Dimension>(2));
}

std::string advice_for(const ValueInfo& input) {
    std::string flags;
    const std::vector<Dimension> dimensions = dimensions_of(input);
    for (size_t axis = 1; axis < dimensions.size(); ++axis) {
        if (const auto& [extent, name] = dimensions[axis]; !extent && name.empty()) {
            return fmt::format(" --shape {}=1x3x224x224", printable(input.name));
        } else if (!extent) {
            flags += fmt::format(" --dim {}=N", printable(name));
        }
    }
    return fmt::format("{} or --shape {}=1x3x224x224", flags, printable(input.name));
}

}  // namespace

Shape parse_shape(const std::string& text) {
    Shape shape;
    const char* const end = text.data() + text.size();
    for (const char* at = text.data(); at != end;) {
        std::int64_t extent = -1;
        at = std::from_chars(at, end, extent).ptr;
        if (extent < 0 || (at != end && (*at != 'x' || at + 1 == end))) {
            refuse(fmt::format("\"{}\" is not a shape such as 1x3x224x224", text));
        }
        shape.push_back(extent);
        at += at != end ? 1 : 0;
    }
    return shape;
}

OpenShape::OpenShape(const ValueInfo& input)
    : Error(ErrorCode::invalid_argument,
            fmt::format("the input \"{}\" is {}; give its shape, as in{}", printable(input.name),
                        to_string(input), advice_for(input))) {}

NamedExtents::NamedExtents(const std::vector<ValueInfo>& inputs, const Options& options) {
    std::set<std::string> names;
    for (const ValueInfo& input : inputs) {
        for (const auto& [extent, name] : dimensions_of(input)) {
            if (!extent && !name.empty()) {
                names.insert(name);
            }
        }
    }
    for (const std::string& flag : options.dims) {
        const size_t sign = flag.rfind('=');
        const char* const end = flag.data() + flag.size();
        std::int64_t extent = -1;
        if (sign == std::string::npos || std::from_chars(&flag[sign] + 1, end, extent).ptr != end ||
            extent < 0) {
            refuse(fmt::format("--dim {}: give a name and a whole number, as in batch=4", flag));
        }
        const std::string name = flag.substr(0, sign);
        if (!names.contains(name)) {
            refuse(fmt::format(
                "--dim {}: no input has that dimension; the named ones are: {}", flag,
                names.empty() ? "none" : printable(fmt::format("{}", fmt::join(names, ", ")))));
        }
        if (!given_.emplace(name, extent).second) {
            refuse(fmt::format("--dim is given twice for \"{}\"", printable(name)));
        }
    }
    known_ = given_;
}

void NamedExtents::learn(const ValueInfo& input, const Shape& shape) {
    if (!input.shape || std::ssize(*input.shape) != shape.rank()) {
        return;
    }
    for (int axis = 0; axis < shape.rank(); ++axis) {
        const auto& [extent, name] = (*input.shape)[axis];
        if (extent || name.empty()) {
            continue;
        }
        if (const auto set = given_.find(name); set != given_.end() && set->second != shape[axis]) {
            refuse(fmt::format("the input \"{}\" has the shape {}, but --dim says that {} is {}",
                               printable(input.name), to_string(shape), printable(name),
                               set->second));
        }
        known_.emplace(name, shape[axis]);
    }
}

ValueInfo NamedExtents::applied(ValueInfo input) const {
    for (size_t axis = 0; input.shape && axis < input.shape->size(); ++axis) {
        if (auto& [extent, name] = (*input.shape)[axis]; !extent && known_.contains(name)) {
            extent = known_.at(name);
        }
    }
    return input;
}

Shape NamedExtents::shape_for(const ValueInfo& input) const {
    Shape shape;
    for (const Dimension& dimension : dimensions_of(applied(input))) {
        if (!dimension.extent && shape.rank() > 0) {
            throw OpenShape(applied(input));
        }
        shape.push_back(dimension.extent.value_or(1));
    }
    return shape;
}

}  // namespace tandem::cli
