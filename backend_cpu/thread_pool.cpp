#include "thread_pool.hpp"

#include <atomic>
#include <chrono>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "fork.hpp"
#include "tbb_calls.hpp"
#include "types.hpp"

namespace tandem::cpu {
namespace {

/// Longer than the gaps within a run, and than it takes to wake a worker.
constexpr std::chrono::microseconds linger{300};

/// A job is dealt out in pieces of one or more tasks.
constexpr int64_t most_pieces_each = 64;

/// Spins for a moment, and says whether `ready` came true.
template <class Ready>
bool spin_until(Ready ready) {
    for (int spin = 0; spin < 256; ++spin) {
        if (ready()) {
            return true;
        }
#if defined(__x86_64__)
        __builtin_ia32_pause();
#else
        asm volatile("yield");
#endif
    }
    return false;
}

}  // namespace

/// One thread's pieces. It takes them from the front, and the others from the back.
class alignas(128) Seat {
public:
    void deal(int64_t first, int64_t end) { range_.store(first << 32 | end); }

    bool has_work() const { return is_filled(range_.load(std::memory_order_relaxed)); }

    /// A piece, or -1.
    int64_t take(bool own) {
        for (int64_t range = range_.load(); is_filled(range);) {
            if (range_.compare_exchange_weak(range, own ? range + (1LL << 32) : range - 1)) {
                return own ? range >> 32 : (range & 0xffffffff) - 1;
            }
        }
        return -1;
    }

    /// The generation of the process whose worker is here or has been asked for, or 0.
    std::atomic<std::uint32_t> occupant{0};

private:
    static bool is_filled(int64_t range) { return range >> 32 < (range & 0xffffffff); }

    std::atomic<int64_t> range_{0};
};

class ThreadPool::State {
public:
    explicit State(int size) : seats(size) {}

    /// Starts a job from task `first` on.
    void deal(const Job& job, int64_t first) {
        const int64_t size = std::ssize(seats);
        job_ = job;
        first_ = first;
        grain_ = ceil_div(job.tasks - first, size * most_pieces_each);
        const int64_t pieces = ceil_div(job.tasks - first, grain_);
        unfinished_.store(pieces, std::memory_order_relaxed);
        for (int64_t seat = 0; seat < size; ++seat) {
            seats[seat].deal(ceil_div(pieces * seat, size), ceil_div(pieces * (seat + 1), size));
        }
    }

    /// A thread reads the job only while it has a piece that is not yet counted as finished.
    void work(int thread) {
        int64_t finished = 0;
        for (size_t step = 0; step < seats.size(); ++step) {
            Seat& seat = seats[(thread + step) % seats.size()];
            for (int64_t piece = 0; (piece = seat.take(step == 0)) >= 0; ++finished) {
                run_piece(piece, thread);
            }
        }
        if (finished > 0) {
            unfinished_ -= finished;
        }
    }

    void await() {
        while (!spin_until([&] { return unfinished_.load() == 0; })) {
            std::this_thread::yield();
        }
        if (failed_.load(std::memory_order_relaxed)) {
            failed_ = false;
            std::rethrow_exception(std::exchange(failure_, nullptr));
        }
    }

    void help(int thread) {
        using Clock = std::chrono::steady_clock;
        Seat& seat = seats[thread];
        for (auto until = Clock::now() + linger; Clock::now() < until;) {
            if (spin_until([&] { return seat.has_work(); })) {
                work(thread);
                until = Clock::now() + linger;
            } else {
                std::this_thread::yield();
            }
        }
        seat.occupant = 0;
    }

    std::vector<Seat> seats;
    alignas(128) std::mutex in_use;

private:
    void run_piece(int64_t piece, int thread) {
        const int64_t first = first_ + piece * grain_;
        try {
            for (int64_t task = first; task < std::min(first + grain_, job_.tasks); ++task) {
                job_.function(job_.context, task, thread);
            }
        } catch (...) {
            if (!failed_.exchange(true)) {
                failure_ = std::current_exception();
            }
        }
    }

    alignas(128) Job job_{};
    int64_t first_ = 0;
    int64_t grain_ = 1;
    alignas(128) std::atomic<int64_t> unfinished_{0};
    std::atomic<bool> failed_{false};
    std::exception_ptr failure_;
};

bool has_lost_workers() {
#if defined(TANDEM_PLAIN_THREADS)
    return true;  // TSan cannot see how a system's oneTBB hands a task over.
#else
    static FirstUse use;
    return use.was_before_fork();
#endif
}

/// Where workers come from. After a fork oneTBB waits for threads that are gone, even to destroy an
/// arena, so a child uses plain threads.
class ThreadPool::Workers {
public:
    explicit Workers(int size)
        : arena_(has_lost_workers() ? nullptr : tbb_calls().new_arena(size)) {}
    Workers(const Workers&) = delete;
    Workers& operator=(const Workers&) = delete;

    ~Workers() {
        if (!has_lost_workers()) {
            tbb_calls().delete_arena(arena_);
        }
    }

    static bool may_use(size_t thread) {
        return has_lost_workers() || thread < tbb_calls().allowed_parallelism();
    }

    /// A job gets done without the workers that cannot be started.
    template <class Body>
    bool start(const Body& body) noexcept {
        try {
            has_lost_workers() ? std::thread(body).detach() : tbb_calls().enqueue(arena_, body);
            return true;
        } catch (const std::exception&) {
            return false;
        }
    }

private:
    void* arena_;
};

ThreadPool::ThreadPool(int size)
    : state_(std::make_shared<State>(size)), workers_(std::make_unique<Workers>(size)) {}

ThreadPool::~ThreadPool() = default;

void ThreadPool::run(const Job& job) const {
    // While another caller has the pool, this one gets on alone.
    std::unique_lock lock(state_->in_use, std::defer_lock);
    int64_t first = 0;
    for (; !lock.try_lock(); ++first) {
        job.function(job.context, first, 0);
        if (first + 1 == job.tasks) {
            return;
        }
    }

    state_->deal(job, first);
    for (size_t thread = 1; thread < state_->seats.size(); ++thread) {
        Seat& seat = state_->seats[thread];
        if (seat.occupant != process_generation() && seat.has_work() && Workers::may_use(thread)) {
            seat.occupant = process_generation();
            if (!workers_->start(
                    [state = state_, thread] { state->help(static_cast<int>(thread)); })) {
                seat.occupant = 0;
            }
        }
    }
    state_->work(0);
    state_->await();
}

}  // namespace tandem::cpu
