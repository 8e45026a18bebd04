#include "support/fixtures.hpp"
#include "window.hpp"

namespace tandem::test {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;

TEST(Window, CollapsesOnlyWhatIsContiguousInEveryView) {
    const Window whole = Window::of({2, 3, 1, 4, 5});
    std::array views{View::dense(whole), View::dense(whole.for_operand({4, 5}))};
    const Window collapsed = whole.collapse(views);
    EXPECT_EQ(collapsed.rank(), 2);
    EXPECT_EQ(collapsed[0].end, 20);
    EXPECT_EQ(collapsed[1].end, 6);
    EXPECT_THAT(views[0].strides, ElementsAre(1, 20, 0, 0, 0, 0, 0, 0));
    EXPECT_THAT(views[1].strides, ElementsAre(1, 0, 0, 0, 0, 0, 0, 0));
}

TEST(Window, SlicesIntoThreeDimensionalPieces) {
    const Window whole = Window::of({2, 3, 4, 5, 6});
    std::vector<int64_t> starts;
    whole.for_each_slice(3, [&](const Window& slice) {
        EXPECT_EQ(slice.steps(), 120);
        starts.push_back(View::dense(whole).first(slice));
    });
    EXPECT_THAT(starts, ElementsAre(0, 120, 240, 360, 480, 600));
    Window::of({2, 0}).for_each_slice(
        1, [](const Window&) { ADD_FAILURE() << "an empty window has no slices"; });
}

TEST(Window, ItsPartsCoverEachPositionOnce) {
    Window whole = Window::of({3, 50});
    whole[0].step = 4;
    for (int64_t parts = 1; parts < 20; ++parts) {
        std::vector<int> visits(150);
        for (int64_t part = 0; part < parts; ++part) {
            whole.split(part, parts).for_each_slice(0, [&](const Window& step) {
                EXPECT_EQ(step[0].start % 4, 0);
                for (int64_t x = step[0].start; x < step[0].end; ++x) {
                    ++visits.at(step[1].start * 50 + x);
                }
            });
        }
        EXPECT_THAT(visits, Each(1)) << parts << " parts";
    }
}

}  // namespace
}  // namespace tandem::test
