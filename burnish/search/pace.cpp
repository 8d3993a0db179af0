#include "burnish/search/pace.h"

#include <algorithm>

#include "burnish/base/excuse.h"
#include "burnish/base/format.h"
#include "burnish/search/survey.h"

namespace burnish {
namespace {

// A race, with its warm-ups, and the gate's calls at other shapes.
constexpr double kRaceCalls = 30;
constexpr double kOtherCalls = 40;
// A full race takes about this long however quick the model is, since its bursts then lengthen.
constexpr double kLeastRaceSeconds = 2.5;
constexpr double kCostlyShare = 0.05;
constexpr double kMultiplicationsASecond = 4e10;  // of one thread
constexpr double kProfileSeconds = 0.5;

double call_seconds_at(Arena& arena, const Candidate& row) {
  return arena.call_seconds() / (row.speedup ? row.speedup->value : 1);
}

}  // namespace

double call_seconds(Arena& arena, Id id) {
  return call_seconds_at(arena, arena.row(arena.row(id).speedup ? id : arena.result().winner));
}

double float_seconds(Arena& arena) {
  double seconds = arena.call_seconds();
  for (const Candidate& row : arena.result().candidates) {
    if (row.lossless && !row.files.empty())
      seconds = std::min(seconds, call_seconds_at(arena, row));
  }
  return seconds;
}

double planned_calls(Arena& arena, const std::vector<Layer>& layers, double share) {
  double multiplications = 1;
  for (const Layer& layer : layers) multiplications += layer.multiplications;
  return share * arena.job().options.time_limit * arena.course().settings.threads *
         kMultiplicationsASecond / multiplications;
}

double final_seconds(Arena& arena, Id id) {
  const auto calls = static_cast<double>(arena.held_out().call_count());
  return (calls + kOtherCalls) * call_seconds(arena, id) + kRaceCalls * arena.call_seconds();
}

bool is_costly(Arena& arena, Id id) {
  return final_seconds(arena, id) > kCostlyShare * arena.job().options.time_limit;
}

double spare_seconds(Arena& arena, Id id) {
  const double padding = std::max(0.0, kLeastRaceSeconds - kRaceCalls * arena.call_seconds());
  return arena.job().watch.remaining() - final_seconds(arena, id) - padding -
         kSurveyShare * arena.job().options.time_limit;
}

bool has_time_to_race(Arena& arena, Id id, int races) {
  return spare_seconds(arena, id) > races * kLeastRaceSeconds;
}

void note_once(Arena& arena, const std::string& note) {
  auto& notes = arena.result().notes;
  if (std::ranges::count(notes, note) == 0) notes.push_back(note);
}

void note_lack_of_time(Arena& arena, const std::string& what) {
  auto& skipped = arena.result().skipped;
  if (std::ranges::count(skipped, what) == 0) skipped.push_back(what);
  note_once(arena, strf("There was no time to {}. Raise --time-limit.", what));
}

double sum_of(const LayerWorth& worth) {
  double sum = 0;
  for (const auto& [name, own] : worth) sum += own;
  return sum;
}

LayerWorth layer_seconds(Arena& arena, Id id, const fs::path& file, Evaluator& evaluator) {
  const Job& job = arena.job();
  const Call call = median_call(job.data, arena.course().timed);
  const TensorMap inputs = job.data.feed(call);
  ModelProfile profile;
  try {
    job.watch.each("Timing the layers", 1, [&](size_t) {
      const Candidate& row = arena.row(id);
      profile = profile_model(arena.runtime(row.runtime), file, for_one_call(row.settings, inputs),
                              {inputs, call.rows, kProfileSeconds}, evaluator);
    });
  } catch (const Error& failure) {
    arena.result().notes.push_back(
        strf("The layers could not be timed, so their multiplications stand for their time: {}",
             excuse(failure)));
  }
  LayerWorth seconds;
  double sum = 0;
  for (const LayerProfile& layer : profile.layers) {
    if (layer.op.empty()) continue;
    seconds[untagged(layer.name)] += layer.seconds.value_or(0);
    sum += layer.seconds.value_or(0);
  }
  if (sum == 0) return {};
  for (auto& [name, own] : seconds) own *= profile.seconds / sum;
  return seconds;
}

}  // namespace burnish
