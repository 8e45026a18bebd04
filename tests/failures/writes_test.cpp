// A limit on the size of files stops a write midway: with a signal that kills the process, or, if
// that is ignored, with an error as a full disk gives.
#include <sys/resource.h>

#include <csignal>

#include "runtime/program_cache.hpp"
#include "support/fixtures.hpp"
#include "tuning/tuning_file.hpp"

namespace tandem::test {
namespace {

namespace fs = std::filesystem;

class WritesDeathTest : public ::testing::Test {
protected:
    /// After each interruption the folder's files are as they were. A kill may also leave a partial
    /// one.
    void expect_nothing_lost(const std::function<void()>& write, bool reports = true) const {
        const std::map<fs::path, std::string> before = contents();
        ASSERT_FALSE(before.empty());
        EXPECT_EXIT(interrupt(write, SIG_IGN), ::testing::ExitedWithCode(reports ? 1 : 0), "");
        EXPECT_EQ(contents(), before);
        EXPECT_EXIT(interrupt(write, SIG_DFL), ::testing::KilledBySignal(SIGXFSZ), "");
        std::map<fs::path, std::string> after = contents();
        std::erase_if(after, [](const auto& file) { return file.first.extension() == ".partial"; });
        EXPECT_EQ(after, before);
        write();
    }

    Scratch folder;

private:
    [[noreturn]] static void interrupt(const std::function<void()>& write, void (*handler)(int)) {
        const rlimit few{100, 100};
        const rlimit none{};
        setrlimit(RLIMIT_CORE, &none);
        setrlimit(RLIMIT_FSIZE, &few);
        std::signal(SIGXFSZ, handler);
        try {
            write();
        } catch (const Error& error) {
            _exit(error.code() == ErrorCode::bad_file ? 1 : 2);
        }
        _exit(0);
    }

    std::map<fs::path, std::string> contents() const {
        std::map<fs::path, std::string> files;
        for (const fs::path& file : fs::directory_iterator(folder / "")) {
            files[file] = read_file(file);
        }
        return files;
    }
};

TEST_F(WritesDeathTest, OfOutputs) {
    const Device cpu = Device::open("cpu", {.threads = 1});
    save_npy(folder / "y.npy", Tensor::full(cpu, {DType::i32, {99}}, 1));
    expect_nothing_lost(
        [&] { save_npy(folder / "y.npy", Tensor::full(cpu, {DType::i32, {99}}, 2)); });
    EXPECT_EQ(load_tensor(cpu, folder / "y.npy").to_vector<int>(), std::vector(99, 2));
}

TEST_F(WritesDeathTest, OfATuningFile) {
    const auto file = [&] { return opencl::TuningFile(folder / "tuning.json", "device"); };
    file().store("first", {TuningMode::rapid, "a"});
    expect_nothing_lost([&] { file().store("second", {TuningMode::rapid, "b"}); });
    EXPECT_EQ(file().find("first").value().variant, "a");
    EXPECT_EQ(file().find("second").value().variant, "b");
}

TEST_F(WritesDeathTest, OfTheProgramCache) {
    const opencl::ProgramCache cache(folder / "");
    cache.store("key", "old");
    expect_nothing_lost([&] { cache.store("key", std::string(999, 'x')); }, false);
    EXPECT_EQ(cache.load("key"), std::string(999, 'x'));
}

TEST_F(WritesDeathTest, KeepALinkAndThePermissions) {
    fs::permissions(folder.write("private", "old"), fs::perms::owner_read | fs::perms::owner_write);
    fs::create_symlink("private", folder / "link");
    write_file_atomically(folder / "link", {"new"});
    EXPECT_EQ(read_file(folder / "private"), "new");
    EXPECT_EQ(fs::status(folder / "private").permissions() & fs::perms::group_read,
              fs::perms::none);
}

}  // namespace
}  // namespace tandem::test
