#include "burnish/search/throughput.h"

#include <algorithm>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/search/pace.h"

namespace burnish {
namespace {

constexpr double kLeastLead = 1.03;
constexpr int kBatchStep = 4;
constexpr int kLargestBatch = 256;
// Beyond these, a larger batch has no overhead left to share.
constexpr double kLongestCall = 1;
constexpr int64_t kLargestCallElements = int64_t{16} << 20;
// A trial makes about so many calls of each side, and may take this share of the time that is left.
constexpr double kTrialCalls = 15;
constexpr double kTrialShare = 0.1;

// Why the search cannot choose the batch size; empty if it can.
std::string batch_objection(const Job& job) {
  if (!job.data.takes_any_batch()) return "the model takes only one";
  if (job.data.shapes_vary()) {
    return "only samples of one shape can share a call, and these vary. Pad them to one shape to "
           "have it chosen";
  }
  if (job.options.metric_function || !job.options.verify_batches.empty()) {
    return "your function judges whole calls. Give --batch to set it";
  }
  return "";
}

bool batch_is_free(const Job& job) { return !job.options.batch && batch_objection(job).empty(); }

// An axis may be dynamic without counting samples, and then a batch means something else.
bool source_takes_batch(Arena& arena, size_t batch) {
  const Job& job = arena.job();
  Reference& reference = *arena.course().reference;
  const Call call = regrouped(arena.course().timed, batch, job.data).front();
  const auto refuse = [&](std::string_view cause) {
    note_once(arena, strf("Batch {} was not tried: {}.", batch, cause));
    return false;
  };
  try {
    reference.compute({call});
  } catch (const InputError&) {
    return refuse("the source fails at it");
  }
  std::vector<TensorMap> samples(call.samples.size());
  for (const auto& [name, output] : reference.outputs(call)) {
    const std::vector<Tensor> parts = split_samples(output, call);
    for (size_t k = 0; k < std::min(parts.size(), samples.size()); ++k) samples[k][name] = parts[k];
  }
  const Tolerance tolerance{job.options.atol, job.options.rtol};
  for (size_t k = 0; k < samples.size(); ++k) {
    if (compare(samples[k], reference.outputs({{call.samples[k]}}), tolerance).fault.empty())
      continue;
    return refuse("the source answers a sample in a batch differently from the sample alone");
  }
  return true;
}

// From a candidate's load to the next one to try, or to the same if there is none.
using Step = Settings (*)(Arena&, Id);

// Streams divide the threads evenly, and each needs a core.
Settings more_streams(Arena& arena, Id id) {
  Settings settings = arena.row(id).settings;
  if (arena.traits(id).on_gpu) return settings;
  const int most = std::min(settings.threads, arena.result().hardware.cores);
  for (int streams = 2 * settings.streams; streams <= most; ++streams) {
    if (settings.threads % streams != 0) continue;
    settings.streams = streams;
    return settings;
  }
  if (settings.threads == most) settings.streams = most;
  return settings;
}

Settings fewer_streams(Arena& arena, Id id) {
  Settings settings = arena.row(id).settings;
  settings.streams = std::max(settings.streams / 2, 1);
  while (settings.threads % settings.streams != 0) --settings.streams;
  return settings;
}

Settings larger_batch(Arena& arena, Id id) {
  Settings settings = arena.row(id).settings;
  if (!batch_is_free(arena.job())) return settings;
  const double seconds = arena.call_seconds(id);
  const double limit = arena.result().max_latency.value_or(kLongestCall);
  const int step = kBatchStep * seconds <= std::min(limit, kLongestCall) ? kBatchStep : 2;
  const int batch = std::min(step * settings.batch, kLargestBatch);
  int64_t elements = 0;
  for (const auto& [name, shape] : arena.result().typical_shapes) elements += element_count(shape);
  if (step * seconds <= kLongestCall && batch * elements <= kLargestCallElements)
    settings.batch = batch;
  return settings;
}

Settings smaller_batch(Arena& arena, Id id) {
  Settings settings = arena.row(id).settings;
  if (batch_is_free(arena.job())) settings.batch = std::max(settings.batch / kBatchStep, 1);
  return settings;
}

Settings lighter(Arena& arena, Id id) {
  Settings settings = arena.row(id).settings;
  if (!batch_is_free(arena.job()) || settings.batch == 1) return fewer_streams(arena, id);
  settings.batch /= 2;
  return settings;
}

bool was_tried(Arena& arena, Id id, const Settings& settings) {
  const Candidate& model = arena.row(id);
  return std::ranges::any_of(arena.result().candidates, [&](const Candidate& row) {
    return row.files == model.files && row.runtime == model.runtime &&
           row.settings.precision == settings.precision && row.settings.batch == settings.batch &&
           row.settings.streams == settings.streams;
  });
}

bool has_time(Arena& arena, Id id, const Settings& settings) {
  const Settings& now = arena.row(id).settings;
  const double growth = 1.0 * settings.batch * settings.streams / (now.batch * now.streams);
  const double trial = kTrialCalls * (arena.call_seconds() + (1 + growth) * arena.call_seconds(id));
  // The gate runs the source at the new batch size too.
  const double gate = 2 * arena.call_seconds() * static_cast<double>(arena.held_out().call_count());
  if (trial < kTrialShare * (arena.job().watch.remaining() - gate)) return true;
  note_lack_of_time(arena, "try more batch sizes and streams");
  return false;
}

Id add_trial(Arena& arena, Id id, Settings settings) {
  settings.shape_ranges.clear();
  if (!settings.fixed_shapes.empty()) {
    const Call call{arena.course().timed.front().samples, static_cast<size_t>(settings.batch)};
    settings.fixed_shapes = arena.job().data.shapes(call);
  }
  return arena.add_twin(id, settings);
}

// Takes the step for as long as that gains. What it leaves behind is still in the running.
Id climb(Arena& arena, Id id, Step step) {
  while (true) {
    const Settings next = step(arena, id);
    if (was_tried(arena, id, next) || !has_time(arena, id, next)) return id;
    const auto batch = static_cast<size_t>(next.batch);
    if (batch > arena.batch(id) && !source_takes_batch(arena, batch)) return id;
    const Id trial = add_trial(arena, id, next);
    const double lead = arena.rough_lead(trial, id);
    if (lead >= kLeastLead && arena.within_limit(trial)) {
      id = trial;
      continue;
    }
    if (arena.in_running(trial)) {
      arena.retire(trial, Outcome::lost,
                   lead >= kLeastLead ? kOverTheLimit : "no faster head to head");
    }
    return id;
  }
}

Id climb_either_way(Arena& arena, Id id, Step up, Step down) {
  const Id higher = climb(arena, id, up);
  return higher != id ? higher : climb(arena, id, down);
}

Id fit_limit(Arena& arena, Id id) {
  while (!arena.within_limit(id) && arena.in_running(id)) {
    const Settings next = lighter(arena, id);
    if (next == arena.row(id).settings) break;
    id = add_trial(arena, id, next);
    arena.time_roughly(id);
  }
  return id;
}

// Whether the trial answers as well as the row that it came from. A runtime may choose
// other kernels for a larger batch.
bool holds_up(Arena& arena, Id trial, Id from) {
  if (!arena.in_running(trial)) return false;
  const Course& course = arena.course();
  const bool lossless = arena.row(trial).lossless;
  const std::optional<Evidence> before = arena.row(from).evidence;
  if (lossless || arena.batch(trial) == arena.batch(from)) {
    if (!arena.judge(trial, course.quick, "")) return false;
    if (!lossless) arena.row(trial).evidence = before;
    return true;
  }
  const auto judgement = arena.judge(trial, course.steering, "Trying");
  if (!judgement) return false;
  const double allowed =
      std::max(course.gate->rules().budget, before ? before->budget_needed.value_or(0) : 0);
  if (arena.batch(trial) < arena.batch(from) || judgement->forecast.bound <= allowed) return true;
  arena.retire(trial, Outcome::rejected, "loses too much at this batch size");
  return false;
}

}  // namespace

Id tune_load(Arena& arena, Id id) {
  if (!arena.in_running(id) || arena.row(id).files.empty()) return id;
  const Id first_trial = arena.result().candidates.size();
  std::vector<Id> stages = {fit_limit(arena, id)};
  if (arena.in_running(stages.back()) && arena.within_limit(stages.back())) {
    stages.push_back(climb_either_way(arena, stages.back(), more_streams, fewer_streams));
    stages.push_back(climb_either_way(arena, stages.back(), larger_batch, smaller_batch));
  }
  while (!stages.empty() && stages.back() != id && !holds_up(arena, stages.back(), id))
    stages.pop_back();
  const Id best = stages.empty() ? id : stages.back();

  const auto lose = [&](Id other) {
    if (other == best || !arena.in_running(other) || arena.row(other).verified) return;
    arena.retire(other, Outcome::lost,
                 meets_limit(arena.result(), arena.row(other)) ? "slower" : kOverTheLimit);
  };
  lose(id);
  for (Id trial = first_trial; trial < arena.result().candidates.size(); ++trial) lose(trial);
  return best;
}

std::optional<Id> choose_load(Arena& arena) {
  const Job& job = arena.job();
  if (!arena.result().goal.tunes_load) return std::nullopt;
  if (const std::string objection = batch_objection(job);
      !job.options.batch && !objection.empty()) {
    note_once(arena, strf("The batch size stays {}: {}.", arena.batch(kBaseline), objection));
  }
  arena.within_limit(kBaseline);
  const Id winner = arena.result().winner;
  Id id = winner;
  if (const Candidate source = arena.row(winner); !may_win(job, source.runtime)) {
    id = arena.add(
        {source.name, arena.trusted_runtime().name(), arena.course().settings, true, source.files});
    if (arena.judge(id, arena.course().quick, "")) arena.time_roughly(id);
  }
  id = tune_load(arena, id);
  if (id == winner || !arena.in_running(id)) return std::nullopt;
  arena.adopt_load(id);
  return id;
}

}  // namespace burnish
