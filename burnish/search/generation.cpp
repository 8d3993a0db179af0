#include "burnish/search/generation.h"

#include <algorithm>
#include <numeric>

#include "burnish/base/format.h"
#include "burnish/measure/bounds.h"
#include "burnish/measure/text.h"
#include "burnish/search/finalists.h"
#include "burnish/search/long_text.h"
#include "burnish/search/pace.h"
#include "burnish/search/selection.h"
#include "burnish/search/text_model.h"

namespace burnish {
namespace {

constexpr double kLeastPrompts = 128;
constexpr double kSecondsPerPrompt = 5;
constexpr size_t kFirstTokenRounds = 9;
// A few samples that are this many budgets off, at least, need no more.
constexpr double kHopelessBudgets = 2;

std::vector<Id> still_running(const Arena& arena, std::vector<Id> ids) {
  std::erase_if(ids, [&](Id id) { return !arena.in_running(id); });
  return ids;
}

// Returns the runtimes that are worth a lossy version.
Runtimes settle_lossless(Arena& arena, TextModel& model) {
  const Id first = arena.result().winner;
  Watch& watch = arena.job().watch;
  watch.set_limit(arena.job().options.time_limit);
  const bool is_late = watch.remaining() < arena.job().options.time_limit / 2;
  watch.set_limit(INFINITY);
  Runtimes tried = arena.runtimes();
  if (is_late && tried.size() > 1) {
    note_lack_of_time(arena, "try other runtimes");
    tried.resize(1);
  }
  std::vector<Id> ids;
  for (const auto& runtime : tried) {
    const bool is_first = runtime->name() == arena.row(first).runtime;
    ids.push_back(is_first ? first : model.add_lossless(runtime->name()));
    if (!is_first) arena.judge(ids.back(), arena.course().quick, "Trying");
  }
  std::vector<Id> timed = still_running(arena, ids);
  if (std::ranges::count(timed, first) == 0) timed.push_back(first);
  arena.time_together(timed);
  watch.set_limit(arena.job().options.time_limit);

  double best = 0;
  for (const Id id : ids) best = std::max(best, arena.speedup(id));
  Runtimes runtimes;
  for (size_t i = 0; i < ids.size(); ++i) {
    if (arena.in_running(ids[i]) && kRoughness * arena.speedup(ids[i]) >= best)
      runtimes.push_back(tried[i]);
    if (challenges(arena, ids[i])) crown(arena, ids[i]);
  }
  return runtimes;
}

void find_lossy(Arena& arena, TextModel& model, const Runtimes& runtimes, LongText& long_text) {
  std::vector<Id> ids;
  for (const TextChange change :
       {TextChange::int8_dynamic, TextChange::int8_weights, TextChange::int4_weights}) {
    for (const auto& runtime : runtimes) {
      if (change == TextChange::int8_dynamic && !runtime->traits().has_dynamic_int8) continue;
      const Id id = ids.emplace_back(model.add_changed(runtime->name(), change));
      if (arena.in_running(id)) arena.judge(id, arena.course().quick, "Trying");
    }
  }
  arena.time_together(ids = still_running(arena, ids));
  std::ranges::stable_sort(ids, std::greater(), [&](Id id) { return arena.speed(id); });

  const double budget = arena.course().gate->rules().budget;
  std::vector<Contender> contenders;
  for (const Id id : still_running(arena, ids)) {
    if (arena.row(id).evidence->drop->low > kHopelessBudgets * budget) {
      arena.retire(id, Outcome::rejected, "over the budget");
    } else if (!contenders.empty() && contenders.back().margin >= kSafeMargin) {
      arena.retire(id, Outcome::lost, "slower");
    } else if (const auto contender = steer(arena, {id}); contender && long_text.passes(id)) {
      contenders.push_back(*contender);
    }
  }
  hold_final(arena, pick_finalists(arena, std::move(contenders)));
}

void time_first_tokens(Arena& arena) {
  const Job& job = arena.job();
  std::vector<Id> ids = {kBaseline, arena.result().winner};
  Calls calls = arena.course().timed;
  for (Call& call : calls) call.resized[kContinuation] = {static_cast<int64_t>(call.rows), 1};
  std::vector<Burst> bursts;
  for (const Id id : ids) {
    Session& session = arena.session(id, ids);
    session.stage(feeds_of(job.data, calls));
    session.pause();
    bursts.emplace_back([&session](size_t first, size_t count) {
      // A burst of one token would show little but the waking of a stopped process.
      session.time(first, 1);
      const double seconds = session.time(first, count);
      session.pause();
      return seconds;
    });
  }
  Random random(job.options.seed);
  const auto laps = race(bursts, kFirstTokenRounds, 2, random, job.watch, "Timing the first token");
  for (size_t i = 0; i < ids.size(); ++i)
    arena.row(ids[i]).first_token_seconds = median_with_interval(laps[i]).value;
}

}  // namespace

std::vector<size_t> affordable_prompts(const Job& job) {
  std::vector<size_t> prompts(job.data.size());
  std::iota(prompts.begin(), prompts.end(), 0);
  const double most = std::max(kLeastPrompts, job.options.time_limit / kSecondsPerPrompt);
  if (static_cast<double>(prompts.size()) <= most) return prompts;
  Random(job.options.seed).shuffle(prompts);
  prompts.resize(static_cast<size_t>(most));
  std::ranges::sort(prompts);
  return prompts;
}

void search_text(Arena& arena) {
  // Without a timed export there is nothing to save, so only the user may cut this short.
  arena.job().watch.set_limit(INFINITY);
  LongText long_text(arena);
  auto model = TextModel::verified(arena);
  if (!model) return;
  const Runtimes runtimes = settle_lossless(arena, *model);
  if (allows_lossy(arena)) find_lossy(arena, *model, runtimes, long_text);
  time_first_tokens(arena);
}

void describe_prompts(const Job& job, const std::vector<size_t>& prompts, size_t count,
                      Result& result) {
  result.new_tokens = static_cast<size_t>(result.typical_shapes.at(kContinuation).at(1));
  result.typical_shapes.erase(kContinuation);
  result.typical_shapes.erase(kChoices);
  result.sample_count = count;
  for (auto* samples : {&result.calibration, &result.held_out}) {
    for (size_t& sample : *samples) sample = prompts[sample];
  }
  for (Candidate& row : result.candidates) {
    if (!row.evidence) continue;
    for (SampleChange& change : row.evidence->most_changed) change.sample = prompts[change.sample];
  }
  if (prompts.size() == count || job.random_inputs) return;
  result.notes.push_back(
      strf("{} of the {} prompts were used, to fit the time limit.", prompts.size(), count));
}

}  // namespace burnish
