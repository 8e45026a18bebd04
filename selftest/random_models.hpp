#pragma once

#include <tandem/tandem.hpp>

namespace tandem::test {

struct RandomModel {
    Model model;
    Tensor input;
    Precision precision;
};

/// One to six operators with odd shapes and attributes. A seed gives the same model everywhere.
RandomModel random_model(std::uint64_t seed);

}  // namespace tandem::test
