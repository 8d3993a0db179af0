#include "burnish/search/survey.h"

#include <algorithm>

#include "burnish/base/excuse.h"
#include "burnish/base/format.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/measure/evaluator.h"

namespace burnish {
namespace {

constexpr double kSurveyProfileSeconds = 0.4;
// A shorter call is mostly overhead, and no ceiling explains it.
constexpr double kLeastSecondsForCeiling = 1e-3;
// A profile loads the model four times, and ONNX Runtime's loading grows faster than the graph.
constexpr size_t kMostProfiledNodes = 20'000;
constexpr double kOwnBatchSeconds = 2;
constexpr double kOtherBatchSeconds = 0.3;
constexpr double kLongestSurveyCall = 0.5;
constexpr uint64_t kLargestCallBytes = uint64_t{64} << 20;

uint64_t bytes_of(const TensorMap& tensors) {
  uint64_t bytes = 0;
  for (const auto& [name, tensor] : tensors) bytes += tensor.bytes().size();
  return bytes;
}

Call typical_call(const Arena& arena) {
  return median_call(arena.job().data, arena.course().timed);
}

CandidateProfile profile_of(Arena& arena, Id id, Evaluator& evaluator) {
  const Candidate& row = arena.row(id);
  const Call call = typical_call(arena);
  const TensorMap inputs = arena.job().data.feed(call);
  return {id, profile_model(arena.runtime(row.runtime), row.files.front(),
                            for_one_call(row.settings, inputs),
                            {inputs, call.rows, kSurveyProfileSeconds}, evaluator)};
}

void profile_layers(Arena& arena, Id first) {
  const Job& job = arena.job();
  Result& result = arena.result();
  if (result.shipped.empty() || job.on_gpu) return;
  if (read_onnx(arena.row(first).files.front()).graph.nodes.size() > kMostProfiledNodes) {
    result.notes.push_back(strf(
        "The report has no layers, as the model has over {} nodes. `burnish profile` times them.",
        kMostProfiledNodes));
    return;
  }
  const auto evaluator = make_evaluator(job.reference, 1, {});
  result.before = profile_of(arena, first, *evaluator);
  if (const Id shipped = result.shipped.front().candidate; shipped != first) {
    result.after = profile_of(arena, shipped, *evaluator);
  }
  if (result.before->profile.seconds < kLeastSecondsForCeiling) return;
  std::map<int, Ceilings> by_threads;
  for (auto* side : {&result.before, &result.after}) {
    if (!side->has_value()) continue;
    CandidateProfile& own = side->value();
    const int threads = arena.row(own.candidate).settings.threads;
    add_ceilings(own.profile, by_threads.try_emplace(threads, job.runtimes, threads).first->second);
  }
}

// The session must take any batch size.
void add_other_batches(Arena& arena, Session& session, Serving& serving) {
  const Job& job = arena.job();
  const Latency own = serving.batches.front();
  Call call = typical_call(arena);
  const uint64_t bytes = bytes_of(job.data.feed(call)) / call.rows;
  for (const size_t batch : {1, 4, 16, 64}) {
    const double seconds = static_cast<double>(batch * session.streams()) / own.samples_per_second;
    if (batch == own.batch || seconds > kLongestSurveyCall || batch * bytes > kLargestCallBytes)
      continue;
    Call other{call.samples, batch};
    other.samples.resize(std::min(batch, other.samples.size()));
    session.stage({job.data.feed(other)});
    serving.batches.push_back(measure_latency(session, batch, kOtherBatchSeconds, job.watch));
  }
  std::ranges::sort(serving.batches, {}, &Latency::batch);
}

// The candidate that a package would use for other batch sizes, if it is the same model.
std::optional<Id> batching_twin(Arena& arena, Id id) {
  if (arena.result().batches_checked.size() < 2) return std::nullopt;
  if (id == kBaseline) return id;
  for (const Shipped& shipped : arena.result().shipped) {
    const Candidate& row = arena.row(shipped.candidate);
    if (row.files == arena.row(id).files && row.settings.fixed_shapes.empty() &&
        !arena.traits(shipped.candidate).compiles_for_ranges)
      return shipped.candidate;
  }
  return std::nullopt;
}

void measure_serving(Arena& arena, Id id) {
  const Job& job = arena.job();
  if (id == arena.result().winner) arena.within_limit(id);
  const auto open = [&](Id which) {
    const Candidate& row = arena.row(which);
    return arena.runtime(row.runtime).prepare(row.files.front(), row.settings);
  };
  Serving serving{id};
  std::unique_ptr<Session> fresh;
  if (!arena.row(id).files.empty()) {
    const double start = job.watch.elapsed();
    fresh = open(id);
    serving.load_seconds = job.watch.elapsed() - start;
    fresh->run(job.data.feed(median_call(job.data, arena.timed_calls(id))));
    if (const uint64_t peak = fresh->peak_memory(); peak > 0) serving.peak_bytes = peak;
    fresh->stage(feeds_of(job.data, arena.timed_calls(id)));
    if (job.data.shapes_vary()) fresh->time(0, arena.course().timed.size());
  }
  Session& session = fresh ? *fresh : arena.session(id);
  serving.batches = {measure_latency(session, arena.batch(id), kOwnBatchSeconds, job.watch)};
  Serving& kept = arena.result().serving.emplace_back(serving);
  if (const auto twin = batching_twin(arena, id)) {
    add_other_batches(arena, *twin == id ? session : *(fresh = open(*twin)), kept);
  }
}

}  // namespace

void survey(Arena& arena, Id first) {
  Result& result = arena.result();
  std::vector<std::function<void()>> steps = {[&] { profile_layers(arena, first); },
                                              [&] { measure_serving(arena, kBaseline); }};
  if (result.winner != kBaseline)
    steps.emplace_back([&] { measure_serving(arena, result.winner); });
  try {
    arena.job().watch.each("Profiling", steps.size(), [&](size_t i) {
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
