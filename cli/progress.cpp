#include "cli/progress.h"

#include <clocale>
#include <indicators/progress_bar.hpp>
#include <sstream>

#include "burnish/base/format.h"
#include "burnish/report/printable.h"
#include "cli/output.h"

namespace burnish::cli {
namespace {

constexpr size_t kBarWidth = 20;
constexpr auto kRedrawAfter = std::chrono::milliseconds(100);
constexpr std::string_view kEraseLine = "\r\x1b[K";
// Without wrapping, a line wider than the window is cut, and can still be erased.
constexpr std::string_view kWrapOff = "\x1b[?7l";
constexpr std::string_view kWrapOn = "\x1b[?7h";

}  // namespace

class ProgressDisplay::Bar {
 public:
  // "[====>     ] 40% [00m:02s<00m:03s]", for a step that has not ended.
  std::string text(const Progress& progress) {
    stream_.str({});
    // indicators switches the whole process to the user's locale.
    const std::string locale = std::setlocale(LC_ALL, nullptr);
    bar_.set_option(indicators::option::MaxProgress{progress.total});
    bar_.set_progress(progress.done);
    std::setlocale(LC_ALL, locale.c_str());

    const std::string line = stream_.str();
    const size_t first = line.find('[');
    // No time left can be told before anything is done.
    const size_t last = progress.done == 0 ? line.find('%') : line.rfind(']');
    return line.substr(first, last - first + 1);
  }

 private:
  std::ostringstream stream_;
  indicators::ProgressBar bar_{
      indicators::option::BarWidth{kBarWidth}, indicators::option::ShowPercentage{true},
      indicators::option::ShowElapsedTime{true}, indicators::option::ShowRemainingTime{true},
      indicators::option::Stream{stream_}};
};

ProgressDisplay::ProgressDisplay() : terminal_(stderr_is_terminal()) {}

ProgressDisplay::~ProgressDisplay() { erase(); }

void ProgressDisplay::update(const Progress& progress) {
  const bool is_new = progress.done == 0 || !open_steps_.contains(progress.step);
  if (is_new) open_steps_[progress.step] = std::make_unique<Bar>();
  const bool ended = progress.done >= progress.total;

  if (!terminal_) {
    if (is_new && progress.step != last_line_) {
      print_status(printable(progress.step) + "\n");
      last_line_ = progress.step;
    }
  } else if (ended) {
    erase();
  } else if (is_new || !drawn_ || std::chrono::steady_clock::now() - drawn_at_ >= kRedrawAfter) {
    draw(progress);
  }
  if (ended) open_steps_.erase(progress.step);
}

void ProgressDisplay::draw(const Progress& progress) {
  print_status(strf("{}{}{} {}{}", kEraseLine, kWrapOff, printable(progress.step),
                    open_steps_.at(progress.step)->text(progress), kWrapOn));
  drawn_ = true;
  drawn_at_ = std::chrono::steady_clock::now();
}

void ProgressDisplay::erase() {
  if (drawn_) print_status(kEraseLine);
  drawn_ = false;
}

}  // namespace burnish::cli
