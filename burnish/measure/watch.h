#pragma once

#include <cmath>
#include <exception>
#include <functional>
#include <string>

namespace burnish {

// Thrown to end a job early. It is no Error: the search catches it and keeps what it has.
class Stopped : public std::exception {
 public:
  explicit Stopped(const char* reason) : reason_(reason) {}
  const char* what() const noexcept override { return reason_; }

 private:
  const char* reason_;
};

double steady_seconds();

// A job's clock, progress and reasons to stop.
class Watch {
 public:
  struct Hooks {
    std::function<double()> clock = steady_seconds;
    std::function<void(const std::string& step, size_t done, size_t total)> progress;
    std::function<bool()> stop_requested;
    std::function<double(int threads)> free_share;  // of the cores; all are free without it
  };

  Watch() : Watch(Hooks()) {}
  explicit Watch(Hooks hooks) : hooks_(std::move(hooks)), start_(hooks_.clock()) {}

  void set_limit(double seconds) { limit_ = seconds; }
  // Counts so many seconds that passed before it was made.
  void start_earlier(double seconds) { start_ -= seconds; }
  // Moves the end of every limit, for time that does not count or that must be left over.
  void postpone_limit(double seconds) { extra_ += seconds; }
  double elapsed() const { return hooks_.clock() - start_; }
  double remaining() const { return limit_ + extra_ - elapsed(); }
  // Whether other work keeps so many threads from running at full speed just now.
  bool machine_is_busy(int threads) const;
  // Throws Stopped once the time is up or the user has asked.
  void check() const;

  // Calls `body` with 0 to count - 1, checking before each. Only the outermost loop is shown,
  // and only if its step has a name.
  void each(const std::string& step, size_t count, const std::function<void(size_t)>& body);
  // Shows a step whose parts are counted by someone else.
  void show(const std::string& step, size_t done, size_t total) const;

 private:
  Hooks hooks_;
  double start_;
  double limit_ = INFINITY;
  double extra_ = 0;
  bool inside_ = false;
};

}  // namespace burnish
