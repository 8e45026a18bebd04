#pragma once

#include <string>
#include <vector>

namespace tandem::test {

struct Finished {
    int code;
    std::string out;
    std::string err;
};

/// Runs a program that was built beside the tests. `environment` has NAME=VALUE entries.
Finished run_program(const std::string& name, const std::vector<std::string>& arguments,
                     const std::vector<std::string>& environment = {});

}  // namespace tandem::test
