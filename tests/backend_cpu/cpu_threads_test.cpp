#include <oneapi/tbb/task_arena.h>

#include <atomic>
#include <climits>
#include <mutex>
#include <set>
#include <thread>

#include "machine.hpp"
#include "support/fixtures.hpp"
#include "threads.hpp"

namespace tandem::test {
namespace {

using cpu::Threads;

TEST(CpuThreads, ManyCallersHaveEachTaskRunOnceOnThreadsThatDoNotOverlap) {
    const Threads threads(0);
    std::vector<std::jthread> callers(3);
    for (std::jthread& caller : callers) {
        caller = std::jthread([&] {
            for (int tasks = 0; tasks < 600; ++tasks) {
                std::vector<int> runs(tasks);
                std::vector<std::atomic<int>> inside(threads.count());
                std::atomic<int> overlaps = 0;
                threads.run(tasks, [&](int64_t task, int thread) {
                    overlaps += inside.at(thread)++;
                    ++runs[task];
                    --inside[thread];
                });
                ASSERT_EQ(std::ranges::count(runs, 1), tasks);
                ASSERT_EQ(overlaps, 0);
            }
        });
    }
}

TEST(CpuThreads, AFailedTaskThrowsToItsCallerAlone) {
    const Threads threads(0);
    const auto failing = [](int64_t task, int) {
        if (task == 99) {
            throw Error(ErrorCode::out_of_memory, "the last task");
        }
    };
    EXPECT_ERROR(out_of_memory, threads.run(100, failing), "the last task");
    EXPECT_NO_THROW(threads.run(99, failing));
}

TEST(CpuThreads, AnEnclosingArenaLimitsThem) {
    const Threads threads(0);
    if (threads.count() < 2) {
        GTEST_SKIP() << "the process has one processor";
    }
    const std::thread::id caller = std::this_thread::get_id();
    std::atomic<bool> helped = false;
    const auto note = [&](int64_t, int) {
        if (std::this_thread::get_id() != caller) {
            helped = true;
            helped.notify_all();
        }
        std::this_thread::yield();
    };
    tbb::task_arena(1).execute([&] { threads.run(50'000, note); });
    EXPECT_FALSE(helped);

    // Outside it, no task ends until a worker has come.
    threads.run(50, [&](int64_t task, int thread) {
        note(task, thread);
        helped.wait(false);
    });
    EXPECT_TRUE(helped);
}

TEST(CpuThreads, TheQuotaIsTheLeastOnTheWayToTheProcessGroup) {
    const Scratch folder;
    const auto quota = [&](const char* groups) {
        return cpu::processor_quota(folder.write("groups", groups), folder / "mounts");
    };
    folder.write("mounts/pod/cpu.max", "250000 100000\n");
    folder.write("mounts/pod/free/cpu.max", "max 100000\n");
    folder.write("mounts/pod/small/cpu.max", "5000 100000\n");
    folder.write("mounts/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
    folder.write("mounts/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    folder.write("mounts/cpu,cpuacct/job/cpu.cfs_quota_us", "400000\n");
    folder.write("mounts/cpu,cpuacct/job/cpu.cfs_period_us", "100000\n");
    EXPECT_EQ(quota("0::/pod/free\n"), 3);
    EXPECT_EQ(quota("0::/pod/small\n"), 1);
    EXPECT_EQ(quota("4:cpuset:/pod\n3:cpu,cpuacct:/job\n0::/\n"), 4);
    EXPECT_EQ(quota("3:cpu,cpuacct:/\n"), INT_MAX);
    EXPECT_EQ(quota(""), INT_MAX);
}

}  // namespace
}  // namespace tandem::test
