#include "burnish/search/policy/schedule.h"

#include <algorithm>

namespace burnish {
namespace {

constexpr double kBuiltBytesASecond = 1e8;
constexpr double kLeastScreenSeconds = 0.4;
constexpr double kScreenCalls = 15;  // of the source, and twice as many of the candidate
constexpr double kAppraisalShare = 0.025;
constexpr double kLeastAppraisalCalls = 48;
constexpr double kRaceCalls = 30;
// A full race takes about this long however quick the model is, since its bursts then lengthen.
constexpr double kLeastRaceSeconds = 2.5;
constexpr double kOtherSizesCalls = 60;
constexpr double kFinalProfileShare = 0.02;
constexpr double kMostProfileSeconds = 60;

}  // namespace

double Schedule::build() const { return model_bytes / kBuiltBytesASecond; }

double Schedule::screen(double call) const {
  return std::max(kLeastScreenSeconds, kScreenCalls * (source_call + 2 * call));
}

size_t Schedule::appraisal_calls(double call) const {
  return static_cast<size_t>(
      std::min(static_cast<double>(calibration_calls),
               std::max(kLeastAppraisalCalls, kAppraisalShare * time_limit / call)));
}

double Schedule::appraise(double call) const {
  return static_cast<double>(appraisal_calls(call)) * call;
}

double Schedule::race() const { return std::max(kLeastRaceSeconds, kRaceCalls * source_call); }

double Schedule::gate(double call) const {
  return (static_cast<double>(held_out_calls) + kOtherSizesCalls) * call;
}

double Schedule::final_profile() const {
  return std::min(kFinalProfileShare * time_limit, kMostProfileSeconds);
}

}  // namespace burnish
