#pragma once

#include <map>
#include <string>
#include <vector>

#include "burnish/measure/gate.h"

namespace burnish {

using ShapeRanges = std::map<std::string, ShapeRange>;
// The upper end of a range that has none.
inline constexpr int64_t kAnySize = INT32_MAX;

// Checks candidates at sizes that the samples lack, on samples that are cropped or repeated to
// them: shorter, longer, odd, transposed, and in a larger batch.
class OtherSizes {
 public:
  // `calls` are calibration calls, and `call_seconds` is the source's time for one. The source's
  // calls at far larger sizes stay within about `seconds`.
  OtherSizes(Reference& reference, Gate& gate, Calls calls, double call_seconds, double seconds);

  struct Findings {
    ShapeRanges sizes;  // around the samples', as far as every check held; empty if none is dynamic
    std::string wrong;  // the first wrong answer beyond them, and where
    bool fails = false;  // it gave no answer somewhere, though the source does
  };
  // `usual` is how it was judged at the samples' own sizes, in calls of up to `gated_rows`.
  Findings check(Session& candidate, bool lossless, const Judgement& usual, size_t gated_rows);

 private:
  // The places in the inputs that have one size, such as the length of tokens and of their mask.
  struct Axis {
    std::vector<std::pair<std::string, size_t>> places;
    int64_t least = 0;  // among the samples
    int64_t most = 0;
  };
  using Sizes = std::vector<int64_t>;  // by axis
  // The calls of a step must all hold for the range to reach its sizes.
  struct Step {
    Sizes sizes;
    Calls calls;
  };

  void find_axes();
  void drop_rigid_axes();
  void plan();
  bool add_step(std::vector<Step>& steps, const Sizes& sizes);
  Call resized_call(Call call, const Sizes& sizes) const;
  bool source_takes(const Call& call);
  std::string fault_at(Session& candidate, const Calls& calls, bool lossless,
                       const Judgement& usual);
  bool holds(Session& candidate, Calls calls, bool lossless, const Judgement& usual,
             Findings& findings);
  ShapeRanges ranges_of(const Sizes& least, const Sizes& most, int64_t rows) const;

  Reference& reference_;
  Gate& gate_;
  Calls calls_;
  double call_seconds_;
  double seconds_;
  bool planned_ = false;
  bool has_dynamic_axes_ = false;
  std::vector<Axis> axes_;     // those along which the source takes other sizes
  std::vector<Step> shorter_;  // each from the nearest to the farthest
  std::vector<Step> longer_;
  Calls large_batch_;
};

}  // namespace burnish
