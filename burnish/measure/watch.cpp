#include "burnish/measure/watch.h"

#include <chrono>

namespace burnish {

double steady_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// A new thread may start on a core that is taken, so a first low reading proves little.
bool Watch::machine_is_busy(int threads) const {
  constexpr double kLeastFreeShare = 0.8;
  const auto is_low = [&] { return hooks_.free_share(threads) < kLeastFreeShare; };
  if (!hooks_.free_share || !is_low()) return false;
  return is_low();
}

void Watch::check() const {
  if (hooks_.stop_requested && hooks_.stop_requested()) throw Stopped("interrupted");
  if (remaining() <= 0) throw Stopped("time limit");
}

void Watch::show(const std::string& step, size_t done, size_t total) const {
  if (hooks_.progress && !inside_ && !step.empty() && total > 0) hooks_.progress(step, done, total);
}

void Watch::each(const std::string& step, size_t count, const std::function<void(size_t)>& body) {
  const bool nested = inside_;
  for (size_t i = 0; i < count; ++i) {
    check();
    show(step, i, count);
    inside_ = true;
    try {
      body(i);
    } catch (...) {
      inside_ = nested;
      throw;
    }
    inside_ = nested;
  }
  show(step, count, count);
}

}  // namespace burnish
