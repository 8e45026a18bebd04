#include "crash_note.hpp"

#include <atomic>
#include <csignal>

#include "os.hpp"

namespace tandem::cli {
namespace {

std::atomic<const std::string*> crash_text = nullptr;

void write_note_and_die(int number) {
    if (const std::string* text = crash_text.exchange(nullptr)) {
        os::write_error(*text);
    }
    std::signal(number, SIG_DFL);
    std::raise(number);
}

}  // namespace

// A driver's compiler may have set handlers of its own since the last note.
CrashNote::CrashNote(std::string text) : text_(std::move(text)) {
    crash_text = &text_;
    for (const int number : {SIGSEGV, SIGABRT, SIGILL}) {
        std::signal(number, write_note_and_die);
    }
}

CrashNote::~CrashNote() { crash_text = nullptr; }

}  // namespace tandem::cli
