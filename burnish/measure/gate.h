#pragma once

#include <functional>
#include <string>

#include "burnish/measure/compare.h"
#include "burnish/measure/metric.h"

namespace burnish {

struct GateRules {
  Tolerance tolerance;
  Metric metric;
  double budget = 0;
  size_t held_out = 1;  // the number of samples that forecasts are for
  std::function<bool(std::shared_ptr<const Samples>, std::shared_ptr<const Samples>)> verify;
  // The source's export misses the user's tolerance. A wider one then screens what would be
  // lossless, and on held-out samples that must hold the budget too.
  bool nothing_is_exact = false;
};

// Calls that a candidate is judged on.
struct Exam {
  Calls calls;        // these give the drop
  Calls other_batch;  // some of the same samples, at another batch size
  Calls extremes;     // the smallest and the largest shapes
  bool held_out = false;
  Calls unseen;    // shapes that no sample has; their values suit only a lossless candidate
  Calls verified;  // what the user's `verify` sees, if not `calls`
  Loses loses = Loses::precision;  // the candidate, if it is lossy
};

struct Judgement {
  Evidence evidence;
  // The answers are wrong in a way that no budget excuses: a shape, a NaN, a tolerance.
  bool broken = false;
  std::string fault;  // why it fails; empty if it passes
  double distance = 0;
  Forecast forecast;
  double smooth_drop = 0;
  std::vector<double> errors;  // by call, the root mean square difference of its worst output
  std::vector<TensorMap>
      outputs;  // of a lossy candidate's first calls, as many as take little memory
};

class Gate {
 public:
  Gate(Reference& reference, Watch& watch, GateRules rules)
      : reference_(reference), watch_(watch), rules_(std::move(rules)) {}

  const GateRules& rules() const { return rules_; }
  void set_metric(Metric metric) { rules_.metric = std::move(metric); }
  // Sets `nothing_is_exact`, and widens the tolerance to what rounding can do; or takes that back.
  void allow_rounding(bool allowed);

  // Leaves the session paused. The user's `verify` is asked only in a held-out exam.
  Judgement judge(Session& candidate, const Exam& exam, bool lossless, const std::string& step);

 private:
  struct Sitting;
  Sitting sit(Session& candidate, const Exam& exam, const Calls& calls, bool lossless,
              const std::string& step, bool keep_outputs);
  bool is_metered(const Exam& exam, bool lossless) const;

  Reference& reference_;
  Watch& watch_;
  GateRules rules_;
};

}  // namespace burnish
