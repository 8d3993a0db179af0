#pragma once

#include <csignal>

namespace burnish::cli {

// Decides what Ctrl-C does while it lives, and then restores the earlier handler.
class OnInterrupt {
 public:
  enum class Action {
    end_process,
    request_stop,  // and the second ends the process
  };

  explicit OnInterrupt(Action action);
  OnInterrupt(const OnInterrupt&) = delete;
  OnInterrupt& operator=(const OnInterrupt&) = delete;
  ~OnInterrupt();

  // Whether Ctrl-C came since request_stop was last chosen.
  static bool stop_requested();

 private:
  struct sigaction previous_ = {};
};

}  // namespace burnish::cli
