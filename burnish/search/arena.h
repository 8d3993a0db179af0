#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "burnish/base/random.h"
#include "burnish/measure/race.h"
#include "burnish/search/course.h"

namespace burnish {

using Id = size_t;  // a candidate's place in the result
inline constexpr Id kBaseline = 0;

// A result that holds the baseline alone, which is right by definition.
Result result_for(const Job& job);
// Ends it: times from the speed-ups, and a reason in each row that lacks one.
void conclude(const Job& job, Result& result);

// Whether the user allows a winner on this runtime.
bool may_win(const Job& job, const std::string& runtime);

// Where candidates are run, judged and timed. A runtime's failure ends that candidate only.
class Arena {
 public:
  Arena(const Job& job, Course& course, Result& result);

  const Job& job() const { return job_; }
  const Course& course() const { return course_; }
  Result& result() { return result_; }
  Runtime& runtime(const std::string& name) const;
  // The ONNX runtimes that work here and may win.
  const Runtimes& runtimes() const { return runtimes_; }

  Id add(Candidate candidate);
  void set_files(Id id, std::vector<fs::path> files);
  // The same model with other settings.
  Id add_twin(Id id, const Settings& settings);
  // Valid until the next add.
  Candidate& row(Id id) { return result_.candidates[id]; }
  bool in_running(Id id) const { return result_.candidates[id].outcome == Outcome::untested; }
  // Of the baseline, as last measured.
  double call_seconds() const { return result_.candidates[kBaseline].seconds.value_or(0); }
  // Its speed-up over the baseline, or zero if it has not been timed.
  double speed(Id id) const;
  void retire(Id id, Outcome outcome, const std::string& reason);
  // Returns whether `work` ended without a RuntimeFailure.
  bool attempt(Id id, const std::function<void()>& work);

  // Opened if need be, with the timed calls staged. Others may be closed for it, but not `keep`.
  Session& session(Id id, const std::vector<Id>& keep = {});

  // From now on, lossless candidates must be right on these calls too.
  void check_also(const Calls& calls);
  // Records the evidence. A candidate that is broken, or fails on held-out samples, is rejected.
  std::optional<Judgement> judge(Id id, const Exam& exam, const std::string& step);
  // A short race against the baseline.
  void time_roughly(Id id);
  // A full race of both and the baseline. Returns whether the challenger is really faster.
  bool beats(Id challenger, Id incumbent);

 private:
  struct Entry {
    std::shared_ptr<Session> session;
    uint64_t last_use = 0;
    double call_seconds = 0;  // of its first calls
    Laps laps;                // of all its races
    Laps baseline_laps;
  };

  void make_room(const std::vector<Id>& keep);
  std::optional<Estimate> run_race(std::vector<Id> ids, size_t rounds, double seconds,
                                   const std::string& step);

  const Job& job_;
  Course& course_;
  Result& result_;
  Runtimes runtimes_;
  std::deque<Entry> entries_;
  Random random_;
  uint64_t uses_ = 0;
  uint64_t most_memory_;
  uint64_t largest_model_;
  uint64_t largest_session_ = 0;
};

// "int8 static on openvino"
std::string title_of(const Candidate& candidate);

}  // namespace burnish
