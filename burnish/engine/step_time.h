#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

namespace burnish::engine {

// Where a call's time went, for each step of its program.
struct StepTime {
  double seconds = 0;
  size_t fused_into = SIZE_MAX;  // the later step whose time includes this one's
};

inline double seconds_now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace burnish::engine
