#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <string>

#include "burnish/search/options.h"

namespace burnish::cli {

// Shows steps on stderr: on a terminal as a bar with the time left, erased when the step ends, and
// elsewhere as one line each.
class ProgressDisplay {
 public:
  ProgressDisplay();
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;
  ~ProgressDisplay();

  void update(const Progress& progress);
  // Frees the line for other output. The next update draws the bar again.
  void erase();

 private:
  class Bar;

  void draw(const Progress& progress);

  bool terminal_;
  bool drawn_ = false;
  std::chrono::steady_clock::time_point drawn_at_;
  std::string last_line_;
  std::map<std::string, std::unique_ptr<Bar>> open_steps_;
};

}  // namespace burnish::cli
