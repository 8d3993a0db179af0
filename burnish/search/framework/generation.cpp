#include "burnish/search/framework/generation.h"

#include <algorithm>
#include <numeric>

#include "burnish/base/format.h"
#include "burnish/measure/bounds.h"
#include "burnish/measure/text.h"
#include "burnish/workloads/continuations.h"

namespace burnish {
namespace {

constexpr double kLeastPrompts = 128;
constexpr double kSecondsPerPrompt = 5;
// A recording costs a run of a large encoder. With these, 36 are held out, where a bound needs 24.
constexpr double kLeastRecordings = 48;
constexpr double kSecondsPerRecording = 15;
constexpr size_t kFirstTokenRounds = 9;

Continued continued_by_source(const Job& job, const std::vector<size_t>& prompts) {
  const Generator& generator = *job.generation();
  const auto continue_with = [&](const std::unique_ptr<Decoder>& decoder) {
    return continue_prompts(generator, *decoder, job.data, prompts, {job.options.seed}, job.watch);
  };
  if (generator.decoder) return continue_with(generator.decoder());
  const auto model =
      job.reference->open_text(job.files.front(), job.encoder.empty() ? "" : job.encoder.front(),
                               {job.options.threads.value_or(this_hardware().cores)});
  return continue_with(model->decoder());
}

// All, or a seeded draw.
std::vector<size_t> affordable_prompts(const Job& job) {
  std::vector<size_t> prompts(job.data.size());
  std::iota(prompts.begin(), prompts.end(), 0);
  const double limit = job.time_limit;
  const double most = job.generation()->speech
                          ? std::max(kLeastRecordings, limit / kSecondsPerRecording)
                          : std::max(kLeastPrompts, limit / kSecondsPerPrompt);
  if (static_cast<double>(prompts.size()) <= most) return prompts;
  Random(job.options.seed).shuffle(prompts);
  prompts.resize(static_cast<size_t>(most));
  std::ranges::sort(prompts);
  return prompts;
}

// Makes the result speak of the user's `count` prompts, and of the decoder's own inputs.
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
      strf("{} of the {} samples were used, to fit the time limit.", prompts.size(), count));
}

}  // namespace

void with_continuations(const Job& job, const std::vector<size_t>& prompts,
                        const std::function<void(const Job&)>& work) {
  const Continued continued = continued_by_source(job, prompts);
  work({.name = job.name,
        .files = job.files,
        .model = job.model,
        .framework = job.framework,
        .data = continued.data,
        .random_inputs = job.random_inputs,
        .options = job.options,
        .reference = job.reference,
        .runtimes = job.runtimes,
        .limits = job.limits,
        .watch = job.watch,
        .scratch = job.scratch,
        .gpu_runtimes = job.gpu_runtimes,
        .cache = job.cache,
        .observe = job.observe,
        .generator = job.generator,
        .encoder = job.encoder,
        .drawn = continued.drawn});
}

void with_scored_samples(const Job& job, Result& result,
                         const std::function<void(const Job&)>& work) {
  if (!job.generation()) return work(job);
  const std::vector<size_t> prompts = affordable_prompts(job);
  with_continuations(job, prompts, work);
  describe_prompts(job, prompts, job.data.size(), result);
}

void time_text_graphs(Trials& trials) {
  if (const Id winner = trials.result().winner; winner != kBaseline) trials.time_roughly({winner});
  trials.job().watch.set_limit(trials.job().time_limit);
}

void time_first_tokens(Trials& trials) {
  const Job& job = trials.job();
  std::vector<Id> ids = {kBaseline, trials.result().winner};
  Calls calls = trials.testbed().timed;
  for (Call& call : calls) call.resized[kContinuation] = {static_cast<int64_t>(call.rows), 1};
  std::vector<Burst> bursts;
  for (const Id id : ids) {
    Session& session = trials.session(id, ids);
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
    trials.row(ids[i]).first_token_seconds = median_with_interval(laps[i]).value;
}

}  // namespace burnish
