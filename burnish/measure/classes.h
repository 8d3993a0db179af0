#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "burnish/measure/dataset.h"

namespace burnish {

// All samples in a seeded order, in which the classes take turns. So any first part of it is spread
// across them as evenly as it can be.
std::vector<size_t> order_across_classes(const Dataset& data, uint64_t seed);

struct ClassScores {
  double accuracy = 0;
  double f1_micro = 0;
  double f1_macro = 0;  // over the classes that are a label or an answer
};

// A negative label is none. Nothing if there is no other.
std::optional<ClassScores> score_classes(const std::vector<int64_t>& answers,
                                         const std::vector<int64_t>& labels);

}  // namespace burnish
