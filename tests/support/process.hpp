#pragma once

#include <string>
#include <vector>

namespace tandem::test {

struct Finished {
    int code;
    std::string out;
    std::string err;
};

/// A file in the folder of the running test program.
std::string beside_tests(const std::string& name);

/// Runs a program that was built beside the tests. `environment` has NAME=VALUE entries.
Finished run_program(const std::string& name, const std::vector<std::string>& arguments,
                     const std::vector<std::string>& environment = {});

}  // namespace tandem::test
