#pragma once

#include <memory>

#include "burnish/measure/coverage.h"
#include "burnish/measure/gate.h"
#include "burnish/measure/other_sizes.h"
#include "burnish/search/job.h"
#include "burnish/search/result.h"
#include "burnish/search/trial/held_out_gate.h"

namespace burnish {

// Once the source has answered, finding a lossy winner takes about so many of its passes.
inline constexpr double kSearchPasses = 3;

// What every candidate is put through: the source, the samples' split, the exams and the gate.
struct Testbed {
  Settings settings;                  // that candidates start from
  std::shared_ptr<Session> baseline;  // with the timed calls staged
  double call_seconds = 0;            // roughly, of the baseline
  Calls timed;

  Exam quick;        // a few calibration calls, to catch what is broken
  Exam calibration;  // all of them
  HeldOutGate held_out;

  // All calls, while a framework that is too slow for the time limit has answered only the first.
  Calls unanswered;

  std::string label_doubt;            // one of the notes, if the source misses the labels
  std::optional<ClassGap> class_gap;  // if there is one, nothing may be fitted to the samples

  std::unique_ptr<Reference> reference;
  std::unique_ptr<Gate> gate;
  std::unique_ptr<OtherSizes> other_sizes;
  double pass_seconds = 0;  // of the source, over the samples that a lossy winner needs
};

enum class Split {
  calibrate_and_hold_out,
  hold_out_all,
  given,  // the result has it already, and the source runs on its samples only as they are needed
};

// Runs the source on every sample that will be used, and describes the job in `result`. Whatever
// is wrong with the model, the samples or the labels is an InputError before the long part starts.
Testbed make_testbed(const Job& job, Split split, Result& result);

// Runs the unanswered calls, on the verified export if there is one, and fits the metric to them.
void answer_the_rest(const Job& job, Testbed& testbed, Session* stand_in, Result& result);

// "the samples show only 3 of the model's 10 classes often enough"
std::string describe(const ClassGap& gap);

std::vector<TensorMap> feeds_of(const Dataset& data, const Calls& calls);

// The same samples in calls of this size.
Calls regrouped(const Calls& calls, size_t batch, const Dataset& data);
// The exam at this batch size. The size that it had becomes its other one.
Exam regrouped(const Exam& exam, size_t batch, const Dataset& data);

// For each dynamic input: all the samples' shapes, in calls up to the size of the usual one or of
// the gate's other batch.
std::map<std::string, ShapeRange> shape_ranges(const Dataset& data, const Call& usual);

// The exam without the calls that a candidate with these settings cannot take.
Exam restricted_to(const Exam& exam, const Settings& settings, const Dataset& data);

}  // namespace burnish
