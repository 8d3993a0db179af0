#include "burnish/report/page/labels.h"

#include <algorithm>
#include <array>

#include "burnish/report/printable.h"

namespace burnish::page {
namespace {

// The reader's font is unknown, so these are generous for 12 pixels.
constexpr double kLetterWidth = 7;
constexpr double kAscent = 11;
constexpr double kDescent = 3;
constexpr double kMarkRadius = 5;

// Labels above and below the mark come first, since its interval and the front run through it.
constexpr std::array<std::pair<int, int>, 6> kOffsets = {
    {{10, -7}, {10, 16}, {-10, -7}, {-10, 16}, {13, 4}, {-13, 4}}};

struct Box {
  double left = 0;
  double top = 0;
  double right = 0;
  double bottom = 0;

  bool overlaps(const Box& other) const {
    return left < other.right && other.left < right && top < other.bottom && other.top < bottom;
  }
};

Box box_of(const Mark& mark, const Label& label) {
  const double width = kLetterWidth * static_cast<double>(text_width(label.text));
  const double left = mark.x + label.dx - (label.dx > 0 ? 0 : width);
  return {left, mark.y + label.dy - kAscent, left + width, mark.y + label.dy + kDescent};
}

std::optional<Label> free_label(const Mark& mark, const Box& plot, const std::vector<Box>& taken) {
  for (const std::string& text : mark.texts) {
    for (const auto& [dx, dy] : kOffsets) {
      Label label{text, dx, dy};
      const Box box = box_of(mark, label);
      const bool inside = box.left >= plot.left && box.right <= plot.right && box.top >= plot.top &&
                          box.bottom <= plot.bottom;
      if (inside && std::ranges::none_of(taken, [&](const Box& b) { return b.overlaps(box); })) {
        return label;
      }
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::optional<Label>> place_labels(const std::vector<Mark>& marks, double width,
                                               double height) {
  std::vector<Box> taken;
  for (const Mark& mark : marks) {
    taken.push_back(
        {mark.x - kMarkRadius, mark.y - kMarkRadius, mark.x + kMarkRadius, mark.y + kMarkRadius});
  }
  std::vector<std::optional<Label>> labels;
  for (const Mark& mark : marks) {
    const auto& label = labels.emplace_back(free_label(mark, {0, 0, width, height}, taken));
    if (label) taken.push_back(box_of(mark, *label));
  }
  return labels;
}

}  // namespace burnish::page
