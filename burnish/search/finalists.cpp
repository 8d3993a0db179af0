#include "burnish/search/finalists.h"

#include <algorithm>

#include "burnish/base/format.h"
#include "burnish/search/selection.h"

namespace burnish {
namespace {

// A candidate that is this sure to pass needs no safer one before it.
constexpr double kCertainMargin = 3;
// If the steering samples take this many seconds, a few of them first weed out what is far off.
constexpr double kPreviewAbove = 15;
constexpr size_t kPreviewCalls = 32;
constexpr double kFarOff = 4;
// Short races cannot tell apart speeds that are closer than this.
constexpr double kRoughness = 1.1;

}  // namespace

std::optional<Contender> steer(Arena& arena, Id id) {
  if (!arena.in_running(id)) return std::nullopt;
  const double budget = arena.course().gate->rules().budget;
  Exam exam = arena.course().steering;
  const bool previewed =
      exam.calls.size() > 2 * kPreviewCalls &&
      arena.call_seconds() * static_cast<double>(exam.calls.size()) > kPreviewAbove;
  if (previewed) exam = {{exam.calls.begin(), exam.calls.begin() + kPreviewCalls}};
  auto judgement = arena.judge(id, exam, "Trying");
  if (judgement) arena.time_roughly(id);
  if (!judgement || !arena.in_running(id)) return std::nullopt;
  if (previewed && judgement->forecast.bound < kFarOff * budget) {
    judgement = arena.judge(id, arena.course().steering, "Trying");
    if (!judgement) return std::nullopt;
  }
  const auto [bound, spread] = judgement->forecast;
  const double room = budget - bound;
  return Contender{
      id, bound, room / std::max(spread, 1e-12),
      judgement->fault.empty() ? "too near the budget to pass the gate" : judgement->fault};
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
  bool stopped = false;
  for (const Contender& finalist : finalists) {
    if (stopped) {
      arena.row(finalist.id).reason = "not gated: a safer row failed";
      continue;
    }
    if (!challenges(arena, finalist.id)) continue;
    if (finalist.inspect) finalist.inspect(finalist.id);
    if (!arena.in_running(finalist.id)) continue;
    // A crash says nothing about the held-out samples, so only a rejection ends the sequence.
    stopped = !crown(arena, finalist.id) && arena.row(finalist.id).outcome == Outcome::rejected;
  }
}

}  // namespace burnish
