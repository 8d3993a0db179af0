#include "burnish/cost/einsum.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <stdexcept>
#include <string>

#include "burnish/base/checked.h"

namespace burnish {
namespace {

// Sizes by letter. The axes of an ellipsis are -1, -2 and so on, from its last.
using Axes = std::map<int, int64_t>;

Axes axes_of(std::string term, const Shape& shape) {
  const size_t dots = term.find("...");
  if (dots != std::string::npos) term.erase(dots, 3);
  if (term.size() > shape.size()) throw std::out_of_range(term);
  const size_t unnamed = shape.size() - term.size();
  Axes axes;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (axis >= dots && axis - dots < unnamed) {
      axes[-static_cast<int>(dots + unnamed - axis)] = shape[axis];
    } else {
      axes[static_cast<unsigned char>(term.at(axis < dots ? axis : axis - unnamed))] = shape[axis];
    }
  }
  return axes;
}

}  // namespace

std::vector<int64_t> einsum_steps(std::string_view equation, const std::vector<Shape>& shapes) {
  std::string text(equation);
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  const std::string terms = text.substr(0, arrow);
  std::vector<Axes> operands;
  for (const auto term : std::views::split(terms, ',')) {
    operands.push_back(axes_of({term.begin(), term.end()}, shapes.at(operands.size())));
  }
  const auto is_needed = [&](int label, size_t step) {
    const auto has_it = [&](const Axes& axes) { return axes.contains(label); };
    if (label < 0 || std::ranges::any_of(operands | std::views::drop(step + 1), has_it))
      return true;
    const auto letter = static_cast<char>(label);
    return arrow == std::string::npos ? std::ranges::count(terms, letter) == 1
                                      : text.find(letter, arrow) != std::string::npos;
  };

  std::vector<int64_t> steps;
  Axes left = operands.at(0);
  for (size_t step = 1; step < operands.size(); ++step) {
    Axes both = left;
    for (const auto& [label, size] : operands[step]) both[label] = std::max(both[label], size);
    int64_t count = 1;
    for (const auto& [label, size] : both) {
      const bool shared = left.contains(label) && operands[step].contains(label);
      if (shared || is_needed(label, step)) count = checked_mul(count, size);
    }
    steps.push_back(count);
    std::erase_if(both, [&](const auto& axis) { return !is_needed(axis.first, step); });
    left = std::move(both);
  }
  return steps;
}

}  // namespace burnish
