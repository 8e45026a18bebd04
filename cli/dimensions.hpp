// The extents that a model leaves open.
#pragma once

#include <map>

#include "options.hpp"

namespace tandem::cli {

/// Reads "1x3x224x224". An empty text is a scalar's shape.
Shape parse_shape(const std::string& text);

/// An input has an extent that no flag gives.
class OpenShape : public Error {
public:
    explicit OpenShape(const ValueInfo& input);
};

/// What is known of named dimensions: from --dim, and then from the inputs that are given.
class NamedExtents {
public:
    NamedExtents(const std::vector<ValueInfo>& inputs, const Options& options);

    /// Takes the names that have no extent yet from an input's shape. It must agree with --dim.
    void learn(const ValueInfo& input, const Shape& shape);

    /// The input with the extents that are known.
    ValueInfo applied(ValueInfo input) const;

    /// An open first axis is a batch of 1. Throws OpenShape for any other.
    Shape shape_for(const ValueInfo& input) const;

private:
    std::map<std::string, std::int64_t> given_;
    std::map<std::string, std::int64_t> known_;
};

}  // namespace tandem::cli
