#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "burnish/ir/tensor.h"

namespace burnish {

// How an activation's range is cut.
enum class RangeRule {
  least_error,    // least squared error, rounding and clipping together
  mean_extremes,  // the mean of each call's least and greatest value
  extremes,       // everything that was seen
};

// value = scale * (u8 - zero_point). Zero is exact.
struct Grid {
  float scale = 1;
  uint8_t zero_point = 0;
};

// The values that one activation took. Its size does not grow with their number.
class Distribution {
 public:
  // One call's extremes, and every `step`-th of its values. A call with a value that is not finite
  // is left out.
  void add(float least, float greatest, std::span<const float> some, int64_t step);

  // Its whole state, and back.
  Tensor packed() const;
  static Distribution unpacked(const Tensor& state);

  bool empty() const { return calls_ == 0; }
  Grid grid(RangeRule rule) const;

 private:
  Grid least_error_grid() const;

  // By the sign, the exponent and the first five bits of the fraction.
  std::vector<float> histogram_ = std::vector<float>(size_t{1} << 14);
  double least_ = 0;
  double greatest_ = 0;
  double least_sum_ = 0;
  double greatest_sum_ = 0;
  double calls_ = 0;
};

}  // namespace burnish
