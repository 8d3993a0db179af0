#pragma once

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

namespace burnish {

// The fewest items to replace, add or remove.
template <typename T>
size_t edit_distance(const std::vector<T>& from, const std::vector<T>& to) {
  // By the number of the first items of `from`: the edits to those of `to` so far.
  std::vector<size_t> edits(from.size() + 1);
  std::iota(edits.begin(), edits.end(), 0);
  for (const T& item : to) {
    size_t diagonal = edits[0]++;
    for (size_t i = 0; i < from.size(); ++i) {
      const size_t least =
          std::min({diagonal + (from[i] == item ? 0 : 1), edits[i] + 1, edits[i + 1] + 1});
      diagonal = std::exchange(edits[i + 1], least);
    }
  }
  return edits.back();
}

}  // namespace burnish
