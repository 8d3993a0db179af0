#pragma once

#include <optional>
#include <vector>

#include "burnish/measure/gate.h"

namespace burnish {

class Trials;

// Alone owns the held-out samples. Lossy candidates are one sequence of tests, which its first
// failure ends: trying several then does not raise the chance that a bad one passes.
class HeldOutGate {
 public:
  HeldOutGate() = default;
  explicit HeldOutGate(Exam exam);

  size_t call_count() const { return exam_.calls.size(); }
  bool is_open() const { return open_; }
  // The share of the samples that a candidate with these settings takes.
  double share_taken(const Settings& settings, const Dataset& data) const;
  // Whether it takes every call that the user's `verify` is promised.
  bool takes_verified_calls(const Settings& settings, const Dataset& data) const;

  // From now on, lossless candidates must be right on these calls too.
  void check_also(const Calls& calls);

  // Nothing unless it passes. Once the sequence has ended, a lossy candidate stays untested, unless
  // it is one that passed, compiled for other shapes.
  std::optional<Judgement> submit(Trials& trials, size_t candidate);
  // Records its drop with no verdict on it. That shows the samples, and so ends the sequence.
  void measure(Trials& trials, size_t candidate);

 private:
  Exam exam_;
  bool open_ = true;
};

}  // namespace burnish
