#pragma once

#include <optional>
#include <string>
#include <vector>

namespace burnish::page {

// A mark on a plot, in pixels from its top left corner.
struct Mark {
  double x = 0;
  double y = 0;
  std::vector<std::string> texts;  // the best label first
};

struct Label {
  std::string text;
  int dx = 0;  // from the mark to the text's anchor, which is its start if this is positive
  int dy = 0;
};

// For each mark, a label that stays on the plot and covers no mark and no other label, if there is
// room for one. Earlier marks choose first.
std::vector<std::optional<Label>> place_labels(const std::vector<Mark>& marks, double width,
                                               double height);

}  // namespace burnish::page
