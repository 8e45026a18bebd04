#include "pictures.hpp"
#include "support/fixtures.hpp"

namespace tandem::pictures {
namespace {

using namespace test;
using ::testing::ElementsAre;

ValueInfo input_of(const Index& extents, DType dtype = DType::f32) {
    ValueInfo input{"x", dtype, std::vector<Dimension>{}};
    for (const int64_t extent : extents) {
        input.shape->push_back({extent});
    }
    return input;
}

TEST(Pictures, AResizedJpegIsWithinOneOfPillows) {
    const Picture photograph = read_picture(source_file("examples/data/cat.jpg"));
    const Picture pillows = read_picture(source_file("tests/data/cat_24x36.png"));
    const Tensor ours = image::resize(frame_of(photograph), {24, 36}, "linear", true);
    EXPECT_EQ(difference(download(ours), download(frame_of(pillows)), {.absolute = 1}), "");
}

TEST(Pictures, AreCroppedAndNormalisedForTheInputsLayout) {
    const Picture picture{{1, 4}, {9, 9, 9, 255, 0, 51, 0, 102, 255, 9, 9, 9}};
    const Preprocessing steps{.mean = {0, 0.2F, 1}, .std = {0.5F}};
    const auto values = [&](const ValueInfo& input, const Preprocessing& how) {
        return download(to_input(frame_of(picture), input, how));
    };
    EXPECT_EQ(difference(values(input_of({1, 3, 1, 2}), steps),
                         {{1, 3, 1, 2}, {2, 0, -0.4, 0.4, -1.6, 0}}, {.absolute = 1e-6}),
              "");
    EXPECT_EQ(
        difference(
            values(input_of({1, 2, 2, 3}, DType::u8), {.resize = 2}),
            {{1, 2, 2, 3}, {191, 26, 102, 64, 77, 204, 191, 26, 102, 64, 77, 204}, DType::u8}),
        "");
    EXPECT_ERROR(invalid_argument, values(input_of({1, 3, 1, 2}), {.crop = PictureSize{2, 2}}),
                 "cannot crop 2 x 2 from an image of 1 x 4");
    EXPECT_ERROR(invalid_argument, values(input_of({1, 3, 1, 2}), {.mean = {1, 2}}),
                 "the mean has 2 values");
    EXPECT_ERROR(invalid_argument, values(input_of({1, 10}), {}), "rank 4");
}

TEST(Pictures, CutOffFilesAreRefused) {
    for (const char* name : {"examples/data/cat.jpg", "tests/data/cat_24x36.png"}) {
        const std::string whole = read_file(source_file(name));
        EXPECT_ERROR(bad_file,
                     read_picture(Scratch().write("cut", whole.substr(0, whole.size() / 2))),
                     "cannot decode");
    }
}

TEST(Labels, MayHaveWindowsLineEndsAndBlankLastLines) {
    EXPECT_THAT(read_labels(Scratch().write("l.txt", "\xef\xbb\xbfone\r\n\r\nthree\r\n\r\n")),
                ElementsAre("one", "", "three"));
}

}  // namespace
}  // namespace tandem::pictures
