// The one thread pool, and each thread's scratch memory.
#include <pthread.h>
#include <sched.h>
#include <signal.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <new>
#include <thread>

#include "_sanitizer.hpp"
#include "runtime.hpp"

namespace ctensor {
namespace {

using Clock = std::chrono::steady_clock;
using Task = void (*)(void*, int64_t);

// Waking a thread takes tens of microseconds, so a worker stays up between the ops of a training step.
constexpr std::chrono::microseconds WORKER_SPIN{400};
// A worker that is later than this may have lost its core. The caller sleeps, which offers it another.
constexpr std::chrono::microseconds CALLER_SPIN{100};
constexpr int POLLS_BETWEEN_YIELDS = 128;
constexpr size_t CACHE_LINE = 64;

std::atomic<int> wanted_threads{1};

void pause_briefly() {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("isb");
#endif
}

// Returns whether `ready` came true in time. Yielding lets a thread that shares this core run while we
// hold no task, rather than interrupt us in the middle of one.
template <class Condition>
bool spin_until(const Condition& ready, Clock::duration patience) {
    if (ready()) return true;
    const auto deadline = Clock::now() + patience;
    do {
        for (int poll = 0; poll < POLLS_BETWEEN_YIELDS; poll++) {
            if (ready()) return true;
            pause_briefly();
        }
        std::this_thread::yield();
    } while (Clock::now() < deadline);
    return false;
}

#ifdef __linux__
int current_core() { return sched_getcpu(); }

// Linux may start or wake a worker on the caller's core, and leave both there for seconds while another
// core idles. Forbidding that core for a moment moves the worker, and the scheduler stays free afterwards.
void leave_core(int core) {
    cpu_set_t allowed;
    if (core < 0 || sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
    if (CPU_COUNT(&allowed) < wanted_threads) return;
    cpu_set_t others = allowed;
    CPU_CLR(core, &others);
    if (sched_setaffinity(0, sizeof others, &others) == 0) sched_setaffinity(0, sizeof allowed, &allowed);
}
#else
int current_core() { return -1; }
void leave_core(int) {}
#endif

// Signals belong to Python's threads. A fault stays unblocked so that `faulthandler` can report it.
bool start_thread_without_signals(void* (*main)(void*), void* argument) {
    sigset_t blocked, previous;
    sigfillset(&blocked);
    for (int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&blocked, fault);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    pthread_t thread;
    const bool started = pthread_create(&thread, nullptr, main, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
    if (started) pthread_detach(thread);
    return started;
}

class Pool {
  public:
    // Returns false, having done nothing, if the pool is in use.
    bool try_run(int64_t count, Task task, void* context) {
        if (in_use.exchange(true, std::memory_order_acquire)) return false;
        if (!workers_started) start_workers();
        job.task = task;
        job.context = context;
        job.callers_core.store(current_core(), std::memory_order_relaxed);
        job.back.store(count, std::memory_order_relaxed);
        job.unfinished.store(count, std::memory_order_relaxed);
        job.unclaimed = count - 1;
        if (sleepers > 0) wake_workers(count - 1);

        // The caller goes from the front and the workers from the back, so that successive ops tend to
        // find their data in the cache of the same core.
        int64_t front = 0;
        do task(context, front++);
        while (claim_task());
        job.unfinished -= front;
        wait_for_claimed_tasks();
        in_use.store(false, std::memory_order_release);
        return true;
    }

    void resize(int threads) {
        std::lock_guard lock(mutex);
        wanted_threads = threads;
        workers_started = false;
        work_arrived.notify_all();
    }

  private:
    // A worker reads the job only while it holds a claim, which keeps the caller from returning.
    struct alignas(CACHE_LINE) Job {
        std::atomic<int64_t> unclaimed{0}, unfinished{0}, back{0};
        std::atomic<int> callers_core{-1};
        Task task = nullptr;
        void* context = nullptr;
    };

    bool has_tasks() const { return job.unclaimed > 0; }
    bool claim_task() { return has_tasks() && job.unclaimed-- > 0; }
    bool has_spare_workers() const { return workers >= wanted_threads; }

    void start_workers() {
        std::lock_guard lock(mutex);
        auto main = [](void* pool) -> void* {
            static_cast<Pool*>(pool)->work();
            return nullptr;
        };
        while (workers + 1 < wanted_threads && start_thread_without_signals(main, this)) workers++;
        workers_started = true;
    }

    void wake_workers(int64_t most) {
        std::unique_lock lock(mutex);
        const int count = std::min<int64_t>(most, sleepers);
        sleepers -= count;
        wake_calls += count;
        lock.unlock();
        for (int i = 0; i < count; i++) work_arrived.notify_one();
    }

    void wait_for_claimed_tasks() {
        auto finished = [this] { return job.unfinished == 0; };
        if (spin_until(finished, CALLER_SPIN)) return;
        std::unique_lock lock(mutex);
        caller_sleeps = true;
        job_finished.wait(lock, finished);
        caller_sleeps = false;
    }

    void work() {
        while (!retire_if_spare()) {
            if (has_tasks() && current_core() == job.callers_core) leave_core(current_core());
            if (claim_task()) run_claimed_task();
            else if (!spin_until([this] { return has_tasks(); }, WORKER_SPIN)) sleep_until_called();
        }
    }

    void run_claimed_task() {
        job.task(job.context, --job.back);
        if (--job.unfinished > 0 || !caller_sleeps) return;
        // Once the lock is free the caller is either waiting, or has seen that it need not.
        mutex.lock();
        mutex.unlock();
        job_finished.notify_one();
    }

    void sleep_until_called() {
        std::unique_lock lock(mutex);
        sleepers++;
        work_arrived.wait(lock, [this] { return wake_calls > 0 || has_tasks() || has_spare_workers(); });
        if (wake_calls > 0) wake_calls--;
        else sleepers--;
    }

    bool retire_if_spare() {
        if (!has_spare_workers()) return false;
        std::lock_guard lock(mutex);
        if (!has_spare_workers()) return false;
        workers--;
        return true;
    }

    Job job;
    alignas(CACHE_LINE) std::atomic<bool> in_use{false};

    // These change only under the mutex. The atomic ones are also read without it.
    alignas(CACHE_LINE) std::atomic<int> workers{0};
    std::atomic<int> sleepers{0};  // not counting those that have been called and have yet to wake
    std::atomic<bool> workers_started{false}, caller_sleeps{false};
    int wake_calls = 0;
    std::mutex mutex;
    std::condition_variable work_arrived, job_finished;
};

// The pool is never destroyed, as daemon threads may use it while the process exits. A forked child has
// none of the workers, and perhaps a lock that one of them held, so it builds a new pool over the old.
Pool* create_pool() {
    alignas(Pool) static char storage[sizeof(Pool)];
    pthread_atfork(nullptr, nullptr, [] { new (storage) Pool; });
    return new (storage) Pool;
}

Pool* const pool = create_pool();

void run_tasks(int64_t count, Task task, void* context) {
    if (count > 1 && wanted_threads > 1 && pool->try_run(count, task, context)) return;
    for (int64_t i = 0; i < count; i++) task(context, i);
}

int thread_count() { return wanted_threads; }

class ScratchBlock {
  public:
    ~ScratchBlock() { std::free(data); }

    void* reserve(size_t bytes) {
        if (!SANITIZED && data && bytes <= capacity) return data;
        std::free(data);
        capacity = SANITIZED ? bytes : std::max(bytes, CACHE_LINE);
        if (posix_memalign(&data, CACHE_LINE, capacity) != 0) data = nullptr;
        return data;
    }

  private:
    void* data = nullptr;
    size_t capacity = 0;
};

using ScratchBlocks = std::array<ScratchBlock, SCRATCH_SLOTS>;

// Not `thread_local`, whose first use ends the process if there is no memory for it.
const pthread_key_t scratch_key = [] {
    pthread_key_t key;
    pthread_key_create(&key, [](void* blocks) {
        static_cast<ScratchBlocks*>(blocks)->~ScratchBlocks();
        std::free(blocks);
    });
    return key;
}();

void* scratch(int slot, size_t bytes) {
    auto* blocks = static_cast<ScratchBlocks*>(pthread_getspecific(scratch_key));
    if (!blocks) {
        void* room = std::malloc(sizeof(ScratchBlocks));
        if (!room || pthread_setspecific(scratch_key, room) != 0) {
            std::free(room);
            return nullptr;
        }
        blocks = new (room) ScratchBlocks;
    }
    return (*blocks)[slot].reserve(bytes);
}

}  // namespace

const Runtime* shared_runtime() {
    static constexpr Runtime runtime{run_tasks, thread_count, scratch};
    return &runtime;
}

void set_thread_count(int count) { pool->resize(std::max(count, 1)); }

}  // namespace ctensor
