#include "cli/interrupt.h"

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <string_view>

namespace burnish::cli {
namespace {

// A signal handler can reach no other kind of state.
std::atomic<bool> requested = false;

void request_stop(int /*signal*/) {
  constexpr std::string_view kNotice =
      "\nStopping, to save the best verified result. Press Ctrl-C again to quit without it.\n";
  const int saved_errno = errno;
  requested = true;
  [[maybe_unused]] const auto written = write(STDERR_FILENO, kNotice.data(), kNotice.size());
  errno = saved_errno;
}

}  // namespace

OnInterrupt::OnInterrupt(Action action) {
  struct sigaction handler = {};
  handler.sa_handler = SIG_DFL;
  if (action == Action::request_stop) {
    requested = false;
    handler.sa_handler = request_stop;
    handler.sa_flags = static_cast<int>(SA_RESTART | SA_RESETHAND);
  }
  sigaction(SIGINT, &handler, &previous_);
}

OnInterrupt::~OnInterrupt() { sigaction(SIGINT, &previous_, nullptr); }

bool OnInterrupt::stop_requested() { return requested; }

}  // namespace burnish::cli
