// What each operating system must do alike.
#include <tandem/tandem.h>

#include <fstream>
#include <future>

#include "files.hpp"
#include "per_thread.hpp"
#include "support/fixtures.hpp"

namespace tandem::test {
namespace {

constexpr const char* japanese = "\xe6\xa8\xa1\xe5\x9e\x8b \xe3\x83\x86\xe3\x82\xb9\xe3\x83\x88";

TEST(Os, APathIsUtf8) {
    const Scratch scratch;
    const std::filesystem::path folder = scratch / "" / u"\u6a21\u578b \u30c6\u30b9\u30c8";
    std::filesystem::create_directory(folder);
    std::ofstream(folder / "a.onnx", std::ios::binary)
        << read_file(source_file("examples/data/digits.onnx"));
    tandem_model* model = nullptr;
    const std::string start = os::text_of(scratch / "") + japanese;
    EXPECT_EQ(tandem_model_load((start + "/a.onnx").c_str(), &model), TANDEM_OK)
        << tandem_last_error();
    tandem_model_release(model);
    EXPECT_ERROR(bad_file, Model::load(folder / "absent.onnx"), japanese);
    EXPECT_ERROR(bad_file, Model::load(folder), "it is a folder");
}

TEST(Os, AFileIsReplacedWhole) {
    const Scratch folder;
    const std::filesystem::path path = folder.write("a", "a longer text");
    write_file_atomically(path, {"one\n", "two\r\n"});
    EXPECT_EQ(read_file(path), "one\ntwo\r\n");
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder / ""), {}), 1);
    EXPECT_ERROR(bad_file, write_file_atomically(folder / "absent/a", {"x"}), "cannot create it: ");
}

TEST(Os, AReaderSeesTheEndAndAChange) {
    const Scratch folder;
    const InputFile file(folder.write("a", "0123456789"));
    std::array<char, 4> bytes{};
    EXPECT_TRUE(file.read(6, std::as_writable_bytes(std::span(bytes))));
    EXPECT_THAT(bytes, ::testing::ElementsAre('6', '7', '8', '9'));
    EXPECT_FALSE(file.read(7, std::as_writable_bytes(std::span(bytes))));
    file.require_unchanged(true);
    folder.write("a", "shorter");
    EXPECT_ERROR(bad_file, file.require_unchanged(true), "it changed");
}

TEST(Os, AFoldersLockIsHeldUntilItIsClosed) {
    const Scratch folder;
    std::optional<os::File> first(std::in_place, folder / "", os::File::Mode::lock_folder);
    first->lock();
    const auto second = std::async(
        std::launch::async, [&] { os::File(folder / "", os::File::Mode::lock_folder).lock(); });
    EXPECT_EQ(second.wait_for(std::chrono::milliseconds(50)), std::future_status::timeout);
    first.reset();
    second.wait();
}

// The values are from 400 digits of pi.
TEST(Os, LargeAnglesAreReducedExactly) {
    const Tensor x = Tensor::from(cpu_device(), {2}, {0x1p63, 0x1p100});
    const auto are = [](double a, double b) {
        return ::testing::ElementsAre(::testing::DoubleEq(a), ::testing::DoubleEq(b));
    };
    EXPECT_THAT(sin(x).to_vector<double>(), are(0.9999303766734422, -0.87218360541826734));
    EXPECT_THAT(cos(x).to_vector<double>(), are(0.011800076512800236, 0.48917865697472146));
}

TEST(Os, AThreadsObjectIsWholeWhenItIsDestroyed) {
    static std::string last_seen;
    struct Witness {
        ~Witness() { last_seen.swap(text); }
        std::string text;
    };
    std::thread([] { os::per_thread<Witness>().text = "whole"; }).join();
    EXPECT_EQ(last_seen, "whole");
}

TEST(Os, AMissingLibraryHasAReason) {
    const os::Library library("tandem-absent");
    EXPECT_EQ(library.handle, nullptr);
    EXPECT_NE(library.failure, "");
}

}  // namespace
}  // namespace tandem::test
