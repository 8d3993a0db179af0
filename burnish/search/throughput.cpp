#include "burnish/search/throughput.h"

#include <algorithm>

#include "burnish/base/error.h"
#include "burnish/base/format.h"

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
bool source_takes_batch(Trials& trials, size_t batch) {
  const Job& job = trials.job();
  Reference& reference = *trials.testbed().reference;
  const Call call = regrouped(trials.testbed().timed, batch, job.data).front();
  const auto refuse = [&](std::string_view cause) {
    trials.note(strf("Batch {} was not tried: {}.", batch, cause));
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
using Step = Settings (*)(Trials&, Id);

// Streams divide the threads evenly, and each needs a core.
Settings more_streams(Trials& trials, Id id) {
  Settings settings = trials.row(id).settings;
  if (trials.traits(id).on_gpu) return settings;
  const int most = std::min(settings.threads, trials.result().hardware.cores);
  for (int streams = 2 * settings.streams; streams <= most; ++streams) {
    if (settings.threads % streams != 0) continue;
    settings.streams = streams;
    return settings;
  }
  if (settings.threads == most) settings.streams = most;
  return settings;
}

Settings fewer_streams(Trials& trials, Id id) {
  Settings settings = trials.row(id).settings;
  settings.streams = std::max(settings.streams / 2, 1);
  while (settings.threads % settings.streams != 0) --settings.streams;
  return settings;
}

Settings larger_batch(Trials& trials, Id id) {
  Settings settings = trials.row(id).settings;
  if (!batch_is_free(trials.job())) return settings;
  const double seconds = trials.call_seconds(id);
  const double limit = trials.result().max_latency.value_or(kLongestCall);
  const int step = kBatchStep * seconds <= std::min(limit, kLongestCall) ? kBatchStep : 2;
  const int batch = std::min(step * settings.batch, kLargestBatch);
  int64_t elements = 0;
  for (const auto& [name, shape] : trials.result().typical_shapes) elements += element_count(shape);
  if (step * seconds <= kLongestCall && batch * elements <= kLargestCallElements)
    settings.batch = batch;
  return settings;
}

Settings smaller_batch(Trials& trials, Id id) {
  Settings settings = trials.row(id).settings;
  if (batch_is_free(trials.job())) settings.batch = std::max(settings.batch / kBatchStep, 1);
  return settings;
}

Settings lighter(Trials& trials, Id id) {
  Settings settings = trials.row(id).settings;
  if (!batch_is_free(trials.job()) || settings.batch == 1) return fewer_streams(trials, id);
  settings.batch /= 2;
  return settings;
}

bool was_tried(Trials& trials, Id id, const Settings& settings) {
  const Candidate& model = trials.row(id);
  return std::ranges::any_of(trials.result().candidates, [&](const Candidate& row) {
    return row.files == model.files && row.runtime == model.runtime &&
           row.settings.precision == settings.precision && row.settings.batch == settings.batch &&
           row.settings.streams == settings.streams;
  });
}

bool has_time(Trials& trials, Id id, const Settings& settings) {
  const Settings& now = trials.row(id).settings;
  const double growth = 1.0 * settings.batch * settings.streams / (now.batch * now.streams);
  const double trial =
      kTrialCalls * (trials.call_seconds() + (1 + growth) * trials.call_seconds(id));
  // The gate runs the source at the new batch size too.
  const double gate =
      2 * trials.call_seconds() * static_cast<double>(trials.held_out().call_count());
  if (trial < kTrialShare * (trials.job().watch.remaining() - gate)) return true;
  trials.lacks_time_to("try more batch sizes and streams");
  return false;
}

Id add_trial(Trials& trials, Id id, Settings settings) {
  settings.shape_ranges.clear();
  if (!settings.fixed_shapes.empty()) {
    const Call call{trials.testbed().timed.front().samples, static_cast<size_t>(settings.batch)};
    settings.fixed_shapes = trials.job().data.shapes(call);
  }
  return trials.add_twin(id, settings);
}

// Takes the step for as long as that gains. What it leaves behind is still in the running.
Id climb(Trials& trials, Id id, Step step) {
  while (true) {
    const Settings next = step(trials, id);
    if (was_tried(trials, id, next) || !has_time(trials, id, next)) return id;
    const auto batch = static_cast<size_t>(next.batch);
    if (batch > trials.batch(id) && !source_takes_batch(trials, batch)) return id;
    const Id trial = add_trial(trials, id, next);
    const double lead = trials.rough_lead(trial, id);
    if (lead >= kLeastLead && trials.within_limit(trial)) {
      id = trial;
      continue;
    }
    if (trials.in_running(trial)) {
      trials.retire(trial, Outcome::lost,
                    lead >= kLeastLead ? kOverTheLimit : "no faster head to head");
    }
    return id;
  }
}

Id climb_either_way(Trials& trials, Id id, Step up, Step down) {
  const Id higher = climb(trials, id, up);
  return higher != id ? higher : climb(trials, id, down);
}

Id fit_limit(Trials& trials, Id id) {
  while (!trials.within_limit(id) && trials.in_running(id)) {
    const Settings next = lighter(trials, id);
    if (next == trials.row(id).settings) break;
    id = add_trial(trials, id, next);
    trials.time_roughly({id});
  }
  return id;
}

// Whether the trial answers as well as the row that it came from. A runtime may choose
// other kernels for a larger batch.
bool holds_up(Trials& trials, Id trial, Id from) {
  if (!trials.in_running(trial)) return false;
  const Testbed& testbed = trials.testbed();
  const bool lossless = trials.row(trial).lossless;
  const std::optional<Evidence> before = trials.row(from).evidence;
  if (lossless || trials.batch(trial) == trials.batch(from)) {
    if (!trials.judge(trial, testbed.quick, "")) return false;
    if (!lossless) trials.row(trial).evidence = before;
    return true;
  }
  const auto judgement = trials.judge(trial, testbed.calibration, "Trying");
  if (!judgement) return false;
  const double allowed =
      std::max(testbed.gate->rules().budget, before ? before->budget_needed.value_or(0) : 0);
  if (trials.batch(trial) < trials.batch(from) || judgement->forecast.bound <= allowed) return true;
  trials.retire(trial, Outcome::rejected, "loses too much at this batch size");
  return false;
}

}  // namespace

Id tune_load(Trials& trials, Id id) {
  if (!trials.in_running(id) || trials.row(id).files.empty()) return id;
  const Id first_trial = trials.result().candidates.size();
  std::vector<Id> stages = {fit_limit(trials, id)};
  if (trials.in_running(stages.back()) && trials.within_limit(stages.back())) {
    stages.push_back(climb_either_way(trials, stages.back(), more_streams, fewer_streams));
    stages.push_back(climb_either_way(trials, stages.back(), larger_batch, smaller_batch));
  }
  while (!stages.empty() && stages.back() != id && !holds_up(trials, stages.back(), id))
    stages.pop_back();
  const Id best = stages.empty() ? id : stages.back();

  const auto lose = [&](Id other) {
    if (other == best || !trials.in_running(other) || trials.row(other).verified) return;
    trials.retire(other, Outcome::lost,
                  meets_limit(trials.result(), trials.row(other)) ? "slower" : kOverTheLimit);
  };
  lose(id);
  for (Id trial = first_trial; trial < trials.result().candidates.size(); ++trial) lose(trial);
  return best;
}

std::optional<Id> choose_load(Trials& trials) {
  const Job& job = trials.job();
  if (!trials.result().goal.tunes_load || job.on_gpu) return std::nullopt;
  if (const std::string objection = batch_objection(job);
      !job.options.batch && !objection.empty()) {
    trials.note(strf("The batch size stays {}: {}.", trials.batch(kBaseline), objection));
  }
  trials.within_limit(kBaseline);
  const Id winner = trials.result().winner;
  Id id = winner;
  if (const Candidate source = trials.row(winner); !may_win(job, source.runtime)) {
    id = trials.add({source.name, trials.trusted_runtime().name(), trials.testbed().settings, true,
                     source.files});
    if (trials.judge(id, trials.testbed().quick, "")) trials.time_roughly({id});
  }
  id = tune_load(trials, id);
  if (id == winner || !trials.in_running(id)) return std::nullopt;
  trials.adopt_load(id);
  return id;
}

}  // namespace burnish
