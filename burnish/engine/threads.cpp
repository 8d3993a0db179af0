#include "burnish/engine/threads.h"

#include <algorithm>
#include <bit>
#include <system_error>
#include <utility>

namespace burnish::engine {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kIndexBits = 25;
constexpr uint64_t kIndexMask = (uint64_t{1} << kIndexBits) - 1;
// After this, a waiting thread lets others have its core between looks.
constexpr std::chrono::microseconds kEagerWait{50};
constexpr std::chrono::microseconds kLeaderSpin{2000};
constexpr std::chrono::microseconds kLeaderNap{50};
// Of what is suggested: between two looks for work, and in all, which the second cache must hold.
constexpr size_t kFetchedAtOnce = 16 * kCacheLine;
constexpr size_t kMostFetched = size_t{256} << 10;

// Returns whether the condition came true within that time.
template <typename Condition>
bool spin_until(const Condition& condition, std::chrono::microseconds limit) {
  constexpr int kLooks = 32;
  if (condition()) return true;
  for (const auto start = Clock::now();;) {
    for (int look = 0; look < kLooks; ++look) {
      if (condition()) return true;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#endif
    }
    const auto waited = Clock::now() - start;
    if (waited > limit) return false;
    if (waited > kEagerWait) std::this_thread::yield();
  }
}

}  // namespace

void Team::share(size_t count, size_t width, const void* task, Invoke invoke) {
  task_ = task;
  invoke_ = invoke;
  unfinished_.store(count, std::memory_order_relaxed);
  for (size_t seat = 0; seat < width; ++seat) {
    const uint64_t first = count * seat / width;
    const uint64_t end = count * (seat + 1) / width;
    stretches_[seat].left.store(first | end << kIndexBits | width << 2 * kIndexBits,
                                std::memory_order_release);
  }
  announce();
  work(0);
  const auto finished = [&] { return unfinished_.load(std::memory_order_acquire) == 0; };
  if (spin_until(finished, kLeaderSpin)) return;
  while (!finished()) std::this_thread::sleep_for(kLeaderNap);
}

// A late helper may claim a task of a later round. That is as good as any, since it reads what to
// do only after the claim, and the leader changes nothing while a task is unfinished.
void Team::work(size_t seat) {
  const size_t count = seats();
  size_t done = 0;
  for (size_t step = 0; step < count; ++step) {
    std::atomic<uint64_t>& left = stretches_[(seat + step) % count].left;
    for (uint64_t word = left.load(std::memory_order_relaxed);;) {
      const uint64_t first = word & kIndexMask;
      const uint64_t end = word >> kIndexBits & kIndexMask;
      if (first == end || seat >= word >> 2 * kIndexBits) break;
      const uint64_t rest = step == 0 ? word + 1 : word - (uint64_t{1} << kIndexBits);
      if (!left.compare_exchange_weak(word, rest, std::memory_order_acquire)) continue;
      invoke_(task_, step == 0 ? first : end - 1, seat);
      ++done;
      word = rest;
    }
  }
  if (done > 0) unfinished_.fetch_sub(done, std::memory_order_release);
}

void Team::announce() {
  round_.fetch_add(1);
  if (sleepers_.load() == 0) return;
  const std::scoped_lock lock(mutex_);
  woken_.notify_all();
}

void Team::help(size_t seat) {
  uintptr_t suggested = 0;
  size_t fetched = 0;
  while (true) {
    const uint64_t seen = round_.load();
    if (dismissed_.load()) return;
    work(seat);
    const auto has_news = [&] { return round_.load() != seen; };
    if (const uintptr_t next = stretches_[seat].suggested.load(std::memory_order_relaxed);
        std::exchange(suggested, next) != next)
      fetched = 0;
    while (suggested != 0 && fetched < kMostFetched && !has_news()) {
      for (const size_t end = fetched + kFetchedAtOnce; fetched < end; fetched += kCacheLine)
        __builtin_prefetch(std::bit_cast<const void*>(suggested + fetched), 0, 2);
    }
    if (spin_until(has_news, spin_)) continue;
    std::unique_lock lock(mutex_);
    ++sleepers_;
    woken_.wait(lock, has_news);
    --sleepers_;
  }
}

void Team::dismiss() {
  dismissed_.store(true);
  announce();
}

ThreadPool::ThreadPool(size_t threads, std::chrono::microseconds spin) : team_(spin) {
  try {
    while (team_.seats() < std::min(threads, Team::kMostSeats))
      helpers_.emplace_back(&Team::help, &team_, team_.take_seat());
  } catch (const std::system_error&) {
    // The system has no more threads to give. Those that started do all the tasks.
    return;
  }
}

ThreadPool::~ThreadPool() {
  team_.dismiss();
  for (std::thread& helper : helpers_) helper.join();
}

}  // namespace burnish::engine
