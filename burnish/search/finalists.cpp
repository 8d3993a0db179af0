#include "burnish/search/finalists.h"

#include <algorithm>

#include "burnish/base/format.h"
#include "burnish/search/selection.h"

namespace burnish {
namespace {

// A candidate that is this sure to pass needs no safer one before it.
constexpr double kCertainMargin = 3;
// Short races cannot tell apart speeds that are closer than this.
constexpr double kRoughness = 1.1;

}  // namespace

std::optional<Contender> steer(Arena& arena, Id id) {
  if (!arena.in_running(id)) return std::nullopt;
  const auto judgement = arena.judge(id, arena.course().steering, "Scoring");
  if (judgement) arena.time_roughly(id);
  if (!judgement || !arena.in_running(id)) return std::nullopt;
  const auto [bound, spread] = judgement->forecast;
  const double room = arena.course().gate->rules().budget - bound;
  return Contender{
      id, bound, room / std::max(spread, 1e-12),
      judgement->fault.empty() ? "too near the budget to pass the gate" : judgement->fault};
}

void hold_final(Arena& arena, std::vector<Contender> contenders) {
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
