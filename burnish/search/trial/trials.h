#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "burnish/base/random.h"
#include "burnish/measure/race.h"
#include "burnish/search/policy/schedule.h"
#include "burnish/search/trial/testbed.h"

namespace burnish {

using Id = size_t;  // a candidate's place in the result
inline constexpr Id kBaseline = 0;

// A result that holds the baseline alone, which is right by definition.
Result result_for(const Job& job);
// Ends it: times from the speed-ups, and a reason in each row that lacks one.
void conclude(const Job& job, Result& result);

// Whether the user allows a winner on this runtime.
bool may_win(const Job& job, const std::string& runtime);

// Lengthens the workers' deadlines, since a GPU's engine can take minutes to build.
void allow_engine_builds(const Job& job);

// Where candidates are run, judged and timed. A runtime's failure ends that candidate only.
class Trials {
 public:
  Trials(const Job& job, Testbed& testbed, Result& result);

  const Job& job() const { return job_; }
  const Testbed& testbed() const { return testbed_; }
  HeldOutGate& held_out() { return testbed_.held_out; }
  Result& result() { return result_; }
  Runtime& runtime(const std::string& name) const;
  // The ONNX runtimes of the job's device that work here and may win, in the order of racing.
  const Runtimes& runtimes() const { return runtimes_; }
  // The one of them that is trusted most: the reference, or else a stock runtime if there is one.
  const Runtime& trusted_runtime() const;
  // Leaves out those that do not suit the model, unless the user named them.
  void keep_runtimes_for(const Model& model);
  RuntimeTraits traits(Id id) const { return job_.traits(result_.candidates[id].runtime); }
  Schedule schedule() const;

  // Each adds a note, once.
  void note(const std::string& sentence);
  void lacks_time_to(const std::string& what);

  Id add(Candidate candidate);
  // A row for a version that could not be built.
  Id add_unbuilt(const std::string& name, bool lossless, const std::string& reason);
  // The same model with other settings.
  Id add_twin(Id id, const Settings& settings);
  // Each takes the other's place, with all that is known of it.
  void exchange(Id a, Id b);
  // Sets the batch size and streams of the testbed's settings to its own.
  void adopt_load(Id id);
  // Valid until the next add.
  Candidate& row(Id id) { return result_.candidates[id]; }
  bool in_running(Id id) const { return result_.candidates[id].outcome == Outcome::untested; }
  // Of the baseline, as last measured.
  double call_seconds() const { return result_.candidates[kBaseline].seconds.value_or(0); }
  // Likewise of one of its own calls, with all its streams busy.
  double call_seconds(Id id) const;
  // What candidates are ranked by: its speed-up, or for the goal "size" the source's bytes over
  // its own. Zero if that is not known.
  double speed(Id id) const { return merit(result_, result_.candidates[id]); }
  // Its samples a second over the baseline's, whatever the goal; zero if it has not been timed.
  double speedup(Id id) const;
  size_t batch(Id id) const;
  // The timed samples, in calls of its batch size.
  Calls timed_calls(Id id) const;
  // The exam at its batch size, without the calls that it cannot take.
  Exam exam_for(Id id, const Exam& exam) const;
  void retire(Id id, Outcome outcome, const std::string& reason);
  // Does the work with a candidate back in the running, if it has only lost a race.
  void revived(Id id, const std::function<void()>& work);
  // Returns whether `work` ended without a RuntimeFailure.
  bool attempt(Id id, const std::function<void()>& work);

  // Opened if need be, with the timed calls staged. Others may be closed for it, but not `keep`.
  Session& session(Id id, const std::vector<Id>& keep = {});

  // Ends its worker, which may have crashed. The next use starts another.
  void close(Id id) { entries_[id].session.reset(); }

  // Completes the reference, with the winner in the source's place if that saves time.
  void answer_the_rest();
  // From now on, lossless candidates must be right on these calls too.
  void check_also(const Calls& calls);
  // Records the evidence. A candidate that is broken, or fails on held-out samples, is rejected.
  std::optional<Judgement> judge(Id id, const Exam& exam, const std::string& step);
  // One short race of all that are in the running, against the baseline.
  void time_roughly(std::vector<Id> ids);
  // A short race of both and the baseline. Returns how many times faster the challenger is, or
  // zero.
  double rough_lead(Id challenger, Id incumbent);
  // Whether the challenger is really better at the goal. A full race decides what bytes do not.
  bool beats(Id challenger, Id incumbent);
  // Whether other work disturbed every race that the winner's place rests on.
  bool is_noisy() const;
  // If so, races the winner again once that work has ended.
  void race_again_if_noisy();
  // Whether its calls stay within the latency limit, if there is one. They are timed once.
  bool within_limit(Id id);

 private:
  struct PairedLaps {
    Laps own;
    Laps baseline;
  };
  struct Entry {
    std::shared_ptr<Session> session;
    uint64_t last_use = 0;
    double call_seconds = 0;  // of its first calls
    PairedLaps quiet;         // of all its races that nothing disturbed
    PairedLaps disturbed;
    bool won_by_luck = false;  // perhaps: in a disturbed race that its others do not bear out
  };

  bool outruns(Id challenger, Id incumbent);
  void make_room(const std::vector<Id>& keep);
  std::optional<Estimate> run_race(std::vector<Id> ids, size_t rounds, double seconds,
                                   const std::string& step);

  const Job& job_;
  Testbed& testbed_;
  Result& result_;
  Runtimes runtimes_;
  std::deque<Entry> entries_;
  Random random_;
  bool last_race_disturbed_ = false;
  std::map<size_t, double> slow_laps_;  // of the baseline, by the first call
  uint64_t uses_ = 0;
  uint64_t most_memory_;
  uint64_t largest_model_;
  uint64_t largest_session_ = 0;
};

// "int8 static on openvino"
std::string title_of(const Candidate& candidate);

}  // namespace burnish
