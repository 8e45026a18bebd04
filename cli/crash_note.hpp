#pragma once

#include <string>

namespace tandem::cli {

/// While one exists, a crash first writes its text to the standard error.
class CrashNote {
public:
    explicit CrashNote(std::string text);
    CrashNote(const CrashNote&) = delete;
    CrashNote& operator=(const CrashNote&) = delete;
    ~CrashNote();

private:
    std::string text_;
};

}  // namespace tandem::cli
