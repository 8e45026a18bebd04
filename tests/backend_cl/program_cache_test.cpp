#include "runtime/program_cache.hpp"
#include "support/fake_driver.hpp"

namespace tandem::test {
namespace {

namespace fs = std::filesystem;

class Cache : public WithFakeDriver {
protected:
    /// The programs that one right run builds from source.
    int builds(const std::string& settings = "") const {
        EXPECT_EQ(report(settings, "check")["passed"], true);
        return count("from_source");
    }
};

TEST_F(Cache, AWarmOneBuildsNothingEvenForANewBatchSize) {
    EXPECT_EQ(report("", "bench", {"--runs", "1"})["programs_built"], 3);
    EXPECT_EQ(count("create_kernel \nget_binary"), 3)
        << "a binary is taken after its kernel is created";
    EXPECT_EQ(builds(), 0);
    shape = "77x24";
    EXPECT_EQ(builds(), 0);
}

TEST_F(Cache, AnotherDriverOrARefusedBinaryMeansARebuild) {
    EXPECT_EQ(builds("driver=1.0"), 3);
    EXPECT_EQ(builds("driver=1.1"), 3);
    EXPECT_EQ(builds("driver=1.0"), 0);
    EXPECT_EQ(builds("driver=1.0;fail=clCreateProgramWithBinary;status=-42"), 3);
}

TEST_F(Cache, DamageOnlyCostsARebuild) {
    builds();
    int kind = 0;
    for (const fs::path& file :
         std::vector<fs::path>(fs::directory_iterator(folder / "cache/programs"), {})) {
        std::string flipped = read_file(file);
        flipped[flipped.size() / 2] ^= 1;
        folder.write(file,
                     std::array{flipped, read_file(file).substr(0, 40), std::string()}.at(kind++));
    }
    EXPECT_EQ(builds(), 3);
    EXPECT_EQ(builds(), 0);
}

TEST_F(Cache, OneThatCannotBeWrittenIsDoneWithout) {
    folder.write("cache", "a file where the folder should be");
    EXPECT_EQ(builds(), 3);
    EXPECT_EQ(builds(), 3);
}

TEST(ProgramCache, DropsWhatHasGoneUnusedTheLongest) {
    const Scratch folder;
    const opencl::ProgramCache cache(folder / "programs", 2500);
    const std::string binary(1000, 'x');
    cache.store("a", binary);
    cache.store("b", binary);
    for (const auto& file : fs::directory_iterator(folder / "programs")) {
        fs::last_write_time(file, file.last_write_time() - std::chrono::hours(1));
    }
    EXPECT_EQ(cache.load("a"), binary);
    cache.store("c", binary);
    EXPECT_EQ(cache.load("b"), std::nullopt);
    EXPECT_EQ(cache.load("a"), binary);
    EXPECT_EQ(cache.load("c"), binary);
}

}  // namespace
}  // namespace tandem::test
