#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

#include "burnish/engine/memory.h"

namespace burnish::engine {

// A leader, who hands out tasks, and any helpers that turn up. Each takes its own stretch of the
// tasks from the front, then what is left of the others' from the back. The leader waits for tasks,
// never for threads, so helpers may come late, be many more than the cores, or not come at all.
class Team {
 public:
  static constexpr size_t kMostSeats = 64;
  static constexpr size_t kMostTasks = size_t{1} << 24;

  // A helper with nothing to do waits busily for so long, and then sleeps.
  explicit Team(std::chrono::microseconds spin = {}) : spin_(spin) {}

  // The leader and the helpers that have a seat. It only grows.
  size_t seats() const { return seats_taken_.load(std::memory_order_relaxed); }

  // The leader's. Calls `task(index, seat)` for each index, from seats below `width`, which is at
  // most seats(). Tasks must not throw.
  template <typename Task>
  void run(size_t count, size_t width, const Task& task) {
    if (count > 1 && width > 1) {
      return share(count, width, &task, [](const void* own, size_t index, size_t seat) {
        (*static_cast<const Task*>(own))(index, seat);
      });
    }
    for (size_t index = 0; index < count; ++index) task(index, 0);
  }

  // The leader's. While that helper has nothing to do, it fetches the memory from there on into its
  // cache. The address need not stay valid.
  void suggest(size_t seat, const void* next) {
    stretches_[seat].suggested.store(reinterpret_cast<uintptr_t>(next), std::memory_order_relaxed);
  }

  // At most kMostSeats - 1 times.
  size_t take_seat() { return seats_taken_.fetch_add(1); }
  // A helper's. It returns once the team is dismissed.
  void help(size_t seat);
  void dismiss();

 private:
  using Invoke = void (*)(const void* task, size_t index, size_t seat);
  struct alignas(kCacheLine) Stretch {
    std::atomic<uint64_t> left = 0;  // its first task, its end and the width, in one word
    std::atomic<uintptr_t> suggested = 0;
  };

  void share(size_t count, size_t width, const void* task, Invoke invoke);
  void work(size_t seat);
  void announce();

  std::array<Stretch, kMostSeats> stretches_;
  alignas(kCacheLine) std::atomic<uint64_t> round_ = 0;
  const void* task_ = nullptr;
  Invoke invoke_ = nullptr;
  std::atomic<size_t> seats_taken_ = 1;
  std::atomic<int> sleepers_ = 0;
  std::atomic<bool> dismissed_ = false;
  std::chrono::microseconds spin_;
  alignas(kCacheLine) std::atomic<size_t> unfinished_ = 0;
  std::mutex mutex_;
  std::condition_variable woken_;
};

// A team whose helpers are threads of its own. They do not survive fork().
class ThreadPool {
 public:
  ThreadPool(size_t threads, std::chrono::microseconds spin);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  Team& team() { return team_; }

 private:
  Team team_;
  std::vector<std::thread> helpers_;
};

}  // namespace burnish::engine
