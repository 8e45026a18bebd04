#include "support/process.hpp"

#include <sys/wait.h>

#include "support/fixtures.hpp"

namespace tandem::test {
namespace {

std::string for_shell(const std::string& word) {
    std::string result = " '";
    for (const char letter : word) {
        result += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
    }
    return result + "'";
}

}  // namespace

std::string beside_tests(const std::string& name) {
    return std::filesystem::read_symlink("/proc/self/exe").parent_path() / name;
}

Finished run_program(const std::string& name, const std::vector<std::string>& arguments,
                     const std::vector<std::string>& environment) {
    const Scratch folder;
    std::string command = "exec env";
    for (const std::string& entry : environment) {
        command += for_shell(entry);
    }
    command += for_shell(beside_tests(name));
    for (const std::string& argument : arguments) {
        command += for_shell(argument);
    }
    command += " >" + for_shell(folder / "out") + " 2>" + for_shell(folder / "err");
    const int status = std::system(command.c_str());  // NOLINT(bugprone-command-processor)
    return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
            read_file(folder / "out"), read_file(folder / "err")};
}

}  // namespace tandem::test
