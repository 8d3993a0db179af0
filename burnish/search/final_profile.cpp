#include "burnish/search/final_profile.h"

#include <algorithm>

#include "burnish/base/excuse.h"
#include "burnish/base/format.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/measure/evaluator.h"
#include "burnish/search/framework/generation.h"

namespace burnish {
namespace {

constexpr double kLayerProfileSeconds = 0.4;
// A shorter call is mostly overhead, and no ceiling explains it.
constexpr double kLeastSecondsForCeiling = 1e-3;
// A profile loads the model four times, and ONNX Runtime's loading grows faster than the graph.
constexpr size_t kMostProfiledNodes = 20'000;
constexpr double kOwnBatchSeconds = 2;
constexpr double kOtherBatchSeconds = 0.3;
constexpr double kLongestProfiledCall = 0.5;
constexpr uint64_t kLargestCallBytes = uint64_t{64} << 20;

uint64_t bytes_of(const TensorMap& tensors) {
  uint64_t bytes = 0;
  for (const auto& [name, tensor] : tensors) bytes += tensor.bytes().size();
  return bytes;
}

Call typical_call(const Trials& trials) {
  return median_call(trials.job().data, trials.testbed().timed);
}

CandidateProfile profile_of(Trials& trials, Id id, Evaluator& evaluator) {
  const Candidate& row = trials.row(id);
  const Call call = typical_call(trials);
  const TensorMap inputs = trials.job().data.feed(call);
  return {id, profile_model(trials.runtime(row.runtime), row.files.front(),
                            for_one_call(row.settings, inputs),
                            {inputs, call.rows, kLayerProfileSeconds}, evaluator)};
}

void profile_layers(Trials& trials, Id first) {
  const Job& job = trials.job();
  Result& result = trials.result();
  if (result.shipped.empty() || job.on_gpu) return;
  if (read_onnx(trials.row(first).files.front()).graph.nodes.size() > kMostProfiledNodes) {
    result.notes.push_back(strf(
        "The report has no layers, as the model has over {} nodes. `burnish profile` times them.",
        kMostProfiledNodes));
    return;
  }
  const auto evaluator = make_evaluator(job.reference, 1, {});
  result.before = profile_of(trials, first, *evaluator);
  if (const Id shipped = result.shipped.front().candidate; shipped != first) {
    result.after = profile_of(trials, shipped, *evaluator);
  }
  if (result.before->profile.seconds < kLeastSecondsForCeiling) return;
  std::map<int, Ceilings> by_threads;
  for (auto* side : {&result.before, &result.after}) {
    if (!side->has_value()) continue;
    CandidateProfile& own = side->value();
    const int threads = trials.row(own.candidate).settings.threads;
    add_ceilings(own.profile, by_threads.try_emplace(threads, job.runtimes, threads).first->second);
  }
}

// The session must take any batch size.
void add_other_batches(Trials& trials, Session& session, Serving& serving) {
  const Job& job = trials.job();
  const Latency own = serving.batches.front();
  Call call = typical_call(trials);
  const uint64_t bytes = bytes_of(job.data.feed(call)) / call.rows;
  for (const size_t batch : {1, 4, 16, 64}) {
    const double seconds = static_cast<double>(batch * session.streams()) / own.samples_per_second;
    if (batch == own.batch || seconds > kLongestProfiledCall || batch * bytes > kLargestCallBytes)
      continue;
    Call other{call.samples, batch};
    other.samples.resize(std::min(batch, other.samples.size()));
    session.stage({job.data.feed(other)});
    serving.batches.push_back(measure_latency(session, batch, kOtherBatchSeconds, job.watch));
  }
  std::ranges::sort(serving.batches, {}, &Latency::batch);
}

// The candidate that a package would use for other batch sizes, if it is the same model.
std::optional<Id> batching_twin(Trials& trials, Id id) {
  if (trials.result().batches_checked.size() < 2) return std::nullopt;
  if (id == kBaseline) return id;
  for (const Shipped& shipped : trials.result().shipped) {
    const Candidate& row = trials.row(shipped.candidate);
    if (row.files == trials.row(id).files && row.settings.fixed_shapes.empty() &&
        !trials.traits(shipped.candidate).compiles_for_ranges)
      return shipped.candidate;
  }
  return std::nullopt;
}

void measure_serving(Trials& trials, Id id) {
  const Job& job = trials.job();
  if (id == trials.result().winner) trials.within_limit(id);
  const auto open = [&](Id which) {
    const Candidate& row = trials.row(which);
    return trials.runtime(row.runtime).prepare(row.files.front(), row.settings);
  };
  Serving serving{id};
  std::unique_ptr<Session> fresh;
  if (!trials.row(id).files.empty()) {
    const double start = job.watch.elapsed();
    fresh = open(id);
    serving.load_seconds = job.watch.elapsed() - start;
    fresh->run(job.data.feed(median_call(job.data, trials.timed_calls(id))));
    if (const uint64_t peak = fresh->peak_memory(); peak > 0) serving.peak_bytes = peak;
    fresh->stage(feeds_of(job.data, trials.timed_calls(id)));
    if (job.data.shapes_vary()) fresh->time(0, trials.testbed().timed.size());
  }
  Session& session = fresh ? *fresh : trials.session(id);
  serving.batches = {measure_latency(session, trials.batch(id), kOwnBatchSeconds, job.watch)};
  Serving& kept = trials.result().serving.emplace_back(serving);
  if (const auto twin = batching_twin(trials, id)) {
    add_other_batches(trials, *twin == id ? session : *(fresh = open(*twin)), kept);
  }
}

}  // namespace

void profile_result(Trials& trials, Id first) {
  Result& result = trials.result();
  std::vector<std::function<void()>> steps = {[&] { profile_layers(trials, first); },
                                              [&] { measure_serving(trials, kBaseline); }};
  if (result.winner != kBaseline)
    steps.emplace_back([&] { measure_serving(trials, result.winner); });
  if (trials.job().generation()) steps = {[&] { time_first_tokens(trials); }};
  try {
    trials.job().watch.each("Profiling", steps.size(), [&](size_t i) {
      try {
        steps[i]();
      } catch (const Error& failure) {
        result.notes.push_back(strf("The report lacks a measurement: {}", excuse(failure)));
      }
    });
  } catch (const Stopped& stopped) {
    result.notes.push_back(
        strf("The search finished, but the profile did not ({}).", stopped.what()));
  }
}

}  // namespace burnish
