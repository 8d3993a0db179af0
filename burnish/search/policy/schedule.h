#pragma once

#include <cstddef>

namespace burnish {

// How long the usual parts of a search take. `call` is the seconds of one call of a candidate.
struct Schedule {
  double time_limit = 0;
  double source_call = 0;
  double model_bytes = 0;
  size_t calibration_calls = 0;
  size_t held_out_calls = 0;

  // To write a version and open it.
  double build() const;
  // To check it on a few calls and time it roughly.
  double screen(double call) const;
  // The calibration calls that its drop is estimated on: all, unless it is slow.
  size_t appraisal_calls(double call) const;
  double appraise(double call) const;
  // A full race.
  double race() const;
  // To judge it on the held-out samples and at other sizes.
  double gate(double call) const;
  // What a search leaves for the report's profile.
  double final_profile() const;
};

}  // namespace burnish
