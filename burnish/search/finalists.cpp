#include "burnish/search/finalists.h"

#include <algorithm>

#include "burnish/base/format.h"
#include "burnish/search/pace.h"
#include "burnish/search/sample_split.h"
#include "burnish/search/selection.h"

namespace burnish {
namespace {

// A candidate that is this sure to pass needs no safer one before it.
constexpr double kCertainMargin = 3;
// A slow model is steered on no more calls than fit this share of the time limit.
constexpr double kSteeringShare = 0.025;
constexpr size_t kLeastSteeringCalls = 48;

}  // namespace

bool allows_lossy(Arena& arena) {
  const Job& job = arena.job();
  const Result& result = arena.result();
  const GateRules& rules = arena.course().gate->rules();
  if (rules.budget == 0) return false;
  if (job.random_inputs) {
    note_once(arena,
              "Random inputs cannot show a drop, so nothing lossy was tried. Give "
              "real samples with --data.");
    return false;
  }
  const size_t needed = samples_needed(rules.metric, rules.budget);
  if (result.held_out.size() >= needed) return true;
  const size_t used = result.calibration.size() + result.held_out.size();
  note_once(
      arena,
      strf("{} cannot show that a drop is within {}, so nothing lossy was tried. That takes at "
           "least {}, and twice as many leave room for a real candidate.",
           counted(result.calibration == result.held_out ? 1 : used,
                   result.copies > 0 ? "distinct sample" : "sample"),
           percent(rules.budget), samples_for(needed)));
  return false;
}

double margin_of(const Forecast& forecast, double budget) {
  return (budget - forecast.bound) / std::max(forecast.spread, 1e-12);
}

std::optional<Contender> steer(Arena& arena, Contender contender, const Exam& exam) {
  const Id id = contender.id;
  if (!arena.in_running(id)) return std::nullopt;
  const auto judgement = arena.judge(id, exam, "Trying");
  if (judgement && !arena.row(id).speedup) arena.time_roughly(id);
  if (!judgement || !arena.in_running(id)) return std::nullopt;
  contender.bound = judgement->forecast.bound;
  contender.margin = margin_of(judgement->forecast, arena.course().gate->rules().budget);
  contender.calls = arena.exam_for(id, exam).calls;
  contender.outputs = judgement->outputs;
  contender.distance = judgement->distance;
  contender.objection =
      judgement->fault.empty() ? "too near the budget to pass the gate" : judgement->fault;
  return contender;
}

Exam steering_exam(Arena& arena, Id id) {
  Exam exam = arena.course().steering;
  const double affordable =
      kSteeringShare * arena.job().options.time_limit / call_seconds(arena, id);
  if (affordable >= static_cast<double>(exam.calls.size())) return exam;
  exam.calls.resize(
      std::min(exam.calls.size(), std::max(kLeastSteeringCalls, static_cast<size_t>(affordable))));
  exam.other_batch = arena.course().quick.other_batch;
  return exam;
}

std::optional<Contender> steer(Arena& arena, Contender contender) {
  if (!arena.row(contender.id).speedup) arena.time_roughly(contender.id);
  const Exam exam = steering_exam(arena, contender.id);
  return steer(arena, std::move(contender), exam);
}

std::vector<Contender> pick_finalists(Arena& arena, std::vector<Contender> contenders) {
  std::erase_if(contenders, [&](const Contender& c) { return !arena.in_running(c.id); });
  std::ranges::stable_sort(contenders, {}, &Contender::bound);
  double certain_speed = 0;
  for (const Contender& contender : contenders) {
    if (contender.margin < kCertainMargin) continue;
    certain_speed = std::max(certain_speed, arena.speed(contender.id));
  }

  std::vector<Contender> finalists;
  double speed = 0;
  for (const Contender& contender : contenders) {
    const Id id = contender.id;
    if (contender.margin < kHopelessMargin) {
      arena.retire(id, Outcome::rejected, contender.objection);
    } else if (arena.speed(id) * kRoughness < std::max(speed, certain_speed)) {
      arena.retire(id, Outcome::lost, "slower");
    } else {
      speed = std::max(speed, arena.speed(id));
      finalists.push_back(contender);
    }
  }

  return finalists;
}

void hold_final(Arena& arena, const std::vector<Contender>& finalists) {
  for (const Contender& finalist : finalists) {
    const Id id = finalist.id;
    // A closed gate only gives its reason, so no race is needed.
    if (arena.held_out().is_open()) {
      if (!challenges(arena, id)) continue;
      if (finalist.inspect) finalist.inspect(id);
    }
    if (arena.in_running(id)) crown(arena, id);
  }
}

}  // namespace burnish
