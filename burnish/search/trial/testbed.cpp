#include "burnish/search/trial/testbed.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/base/hash.h"
#include "burnish/measure/evaluator.h"
#include "burnish/search/trial/sample_split.h"
#include "burnish/search/trial/sessions.h"

namespace burnish {
namespace {

constexpr size_t kQuickCalls = 6;
constexpr size_t kOtherBatch = 4;
constexpr size_t kOtherBatchSamples = 32;
constexpr size_t kMostTimedCalls = 32;
constexpr uint64_t kMostTimedBytes = uint64_t{16} << 20;
// Of the time limit, for the source's calls at sizes far beyond the samples'.
constexpr double kOtherSizesShare = 0.03;
constexpr double kLeastOtherSizesSeconds = 1;
// A framework that needs more of the time limit for the samples leaves most to its export.
constexpr double kMostSourceShare = 0.2;
constexpr double kUsualExportGain = 1.5;
constexpr size_t kHurriedOtherBatchSamples = 8;
// A runtime's rewrites change such a model's rounding by design, but not by this relative error.
constexpr double kMostOwnRounding = 0.1;

template <typename T>
std::vector<T> first_of(const std::vector<T>& items, size_t count) {
  return {items.begin(), items.begin() + static_cast<ptrdiff_t>(std::min(count, items.size()))};
}

int64_t elements_of(const Dataset& data, const Call& call) {
  int64_t count = 0;
  for (const auto& [name, shape] : data.shapes(call)) count += element_count(shape);
  return count;
}

Calls extremes_of(const Dataset& data, const Calls& calls) {
  if (!data.shapes_vary()) return {};
  const auto [smallest, largest] = std::ranges::minmax_element(
      calls, {}, [&](const Call& call) { return elements_of(data, call); });
  return {*smallest, *largest};
}

Calls timed_calls(const Dataset& data, const Calls& calls) {
  Calls timed;
  uint64_t bytes = 0;
  for (const Call& call : first_of(calls, kMostTimedCalls)) {
    bytes += 4 * static_cast<uint64_t>(elements_of(data, call));
    if (timed.size() >= 2 && bytes > kMostTimedBytes) break;
    timed.push_back(call);
  }
  return timed;
}

bool has_own_rounding(const Model& model) {
  bool found = false;
  for_each_graph(model.graph, [&](const Graph& graph) {
    for (const Node& node : graph.nodes) found |= node.op.find("uantize") != std::string::npos;
    for (const auto& [name, tensor] : graph.constants) found |= tensor.dtype() == DType::f16;
  });
  return found;
}

// What is beyond any rounding, if there is such a difference.
std::string gross_difference(const TensorMap& outputs, const TensorMap& expected) {
  for (const auto& [name, want] : expected) {
    const Tensor& got = outputs.at(name);
    if (!is_float(want.dtype()) || got.shape() != want.shape()) continue;
    const auto meter = error_meter();
    meter->add(got, want, {});
    if (const double error = meter->read(1, 1).drop.value; error > kMostOwnRounding)
      return strf("'{}' is {} off", name, percent(error));
  }
  return "";
}

// The baseline is the reference too. If the runtime's own rewrites change its answers, it must do
// without them. Returns whether it was replaced.
bool check_baseline(const Job& job, Testbed& testbed, const Call& call, Result& result) {
  const Tolerance tolerance{job.options.atol, job.options.rtol};
  const TensorMap inputs = job.data.feed(call);
  const TensorMap outputs = testbed.reference->outputs(call);
  if (!compare(testbed.baseline->run(inputs), outputs, tolerance).fault.empty()) {
    result.notes.emplace_back(
        "The model gives different answers to the same input, so no candidate can match it. "
        "Export it in evaluation mode, without dropout or other random operators.");
    return false;
  }
  testbed.baseline->pause();
  if (job.framework) return false;
  Settings plain = testbed.settings;
  plain.optimize = false;
  std::string fault;
  try {
    const auto session = open_session(
        job, *job.reference, {.settings = plain, .files = job.files, .encoder = job.encoder});
    const TensorMap expected = session->run(inputs);
    fault = has_own_rounding(job.model) ? gross_difference(outputs, expected)
                                        : compare(outputs, expected, tolerance).fault;
  } catch (const DiskFull&) {
    throw;
  } catch (const RuntimeFailure&) {
    // Some operators have a kernel only after the runtime's rewrites.
    return false;
  }
  if (fault.empty()) return false;
  result.notes.push_back(strf(
      "{}'s own rewrites change the original's answers ({}), so the baseline runs without them.",
      job.reference->name(), fault));
  result.candidates.front().settings = plain;
  testbed.baseline = open_source(job, plain);
  return true;
}

// The files are read a block at a time, which keeps a large model out of memory.
std::string hash_of_source(const Job& job) {
  std::string text;
  for (const auto* files : {&job.files, &job.encoder}) {
    for (const fs::path& file : *files) text += hash_file(file);
  }
  return text;
}

// Loads and runs the source, and sets the workers' deadlines by how long that took.
void start_source(const Job& job, const Calls& calls, Testbed& testbed, Result& result) {
  const double start = job.watch.elapsed();
  testbed.baseline = open_source(job, result.candidates.front().settings);
  const double loaded = job.watch.elapsed();
  testbed.reference = std::make_unique<Reference>(job.data, testbed.baseline, job.watch);
  testbed.reference->compute({calls.front()});
  testbed.reference->compute(extremes_of(job.data, calls));
  job.limits->call_seconds = std::max(10.0, 100 * (job.watch.elapsed() - loaded));
  // A framework's model was loaded before the job began.
  if (!job.framework) job.limits->prepare_seconds = std::max(30.0, 100 * (loaded - start));

  if (check_baseline(job, testbed, calls.front(), result)) {
    testbed.reference = std::make_unique<Reference>(job.data, testbed.baseline, job.watch);
  }
  testbed.reference->compute(first_of(calls, kQuickCalls));
  testbed.timed = timed_calls(job.data, calls);
  testbed.reference->compute(testbed.timed);
  testbed.baseline->stage(feeds_of(job.data, testbed.timed));
  // A framework's first calls are slow, and so is a call that other work interrupts.
  testbed.call_seconds = std::min(testbed.baseline->time(0, 2), testbed.baseline->time(0, 2));
  testbed.baseline->pause();
  // No hash tells all that a framework's model does, so its answers are never kept.
  if (job.framework || !job.cache->keeps_outputs()) return;
  const Settings& settings = result.candidates.front().settings;
  testbed.reference->remember_in(std::make_unique<Memo>(
      *job.cache, Cache::key_of({settings.optimize ? "source" : "plain source", hash_of_source(job),
                                 platform_of(job.source_runtime(), settings.threads)})));
}

// Zero if the model takes no other.
size_t other_batch_size(const Job& job, Testbed& testbed, size_t batch, Result& result) {
  if (!job.data.has_dynamic_batch()) return 0;
  const size_t other = batch == 1 ? kOtherBatch : 1;
  try {
    testbed.reference->compute(job.data.calls({testbed.timed.front().samples.front()}, other));
    return other;
  } catch (const InputError&) {
    result.notes.push_back(
        strf("The model declares a dynamic batch but fails at batch {}, so only "
             "batch {} was checked.",
             other, batch));
    return 0;
  }
}

Calls consecutive_calls(const Dataset& data, const std::vector<size_t>& sizes) {
  const size_t total = std::accumulate(sizes.begin(), sizes.end(), size_t{0});
  if (!sizes.empty() && (total != data.size() || std::ranges::count(sizes, 0) > 0)) {
    throw InputError(
        strf("verify_batches counts {} of {} samples, or has an empty call.\nGive each sample a "
             "place in one call.",
             total, data.size()));
  }
  Calls calls;
  size_t next = 0;
  for (size_t size : sizes) {
    std::vector<size_t> samples(size);
    std::iota(samples.begin(), samples.end(), next);
    next += size;
    const size_t rows = data.has_dynamic_batch() ? size : data.batch(std::nullopt);
    std::ranges::move(data.calls(samples, rows), std::back_inserter(calls));
  }
  return calls;
}

Metric metric_for(const Job& job, const Testbed& testbed, const Calls& calls) {
  if (job.options.metric_function)
    return {.name = "custom", .function = job.options.metric_function};
  return plan_metric(job.options.metric, job.model.graph.outputs, *testbed.reference, calls,
                     job.temperature, job.task_facts);
}

// From the source's answers to these calls.
void fit_metric(const Job& job, const Calls& calls, Testbed& testbed, Result& result) {
  Metric metric = metric_for(job, testbed, calls);
  result.metric_detail = describe(metric);
  std::erase(result.notes, testbed.label_doubt);
  testbed.label_doubt = doubt_labels(metric, *testbed.reference, calls);
  if (!testbed.label_doubt.empty()) result.notes.push_back(testbed.label_doubt);
  metric.trusts_labels = testbed.label_doubt.empty();
  if (metric.scores) result.temperature = metric.scores->temperature;
  metric.drawn = job.drawn;
  testbed.gate->set_metric(metric);

  if (result.calibration.empty() || job.generation() || job.random_inputs) return;
  if (!metric.scores && !metric.task) {
    metric.scores = apparent_scores(job.model.graph.outputs, *testbed.reference, calls);
    metric.trusts_labels = false;
  }
  testbed.class_gap = find_class_gap(metric, *testbed.reference, calls);
}

}  // namespace

void answer_the_rest(const Job& job, Testbed& testbed, Session* stand_in, Result& result) {
  const Calls calls = std::exchange(testbed.unanswered, {});
  if (calls.empty()) return;
  if (stand_in) {
    testbed.reference->compute(calls, *stand_in);
    result.notes.emplace_back(
        "To fit the time limit, the verified export gave most samples' reference answers.");
  }
  testbed.reference->compute(calls);
  fit_metric(job, calls, testbed, result);
}

std::string describe(const ClassGap& gap) {
  return strf("the samples show only {} of the model's {} classes often enough", gap.reached,
              gap.classes);
}

std::vector<TensorMap> feeds_of(const Dataset& data, const Calls& calls) {
  std::vector<TensorMap> feeds;
  for (const Call& call : calls) feeds.push_back(data.feed(call));
  return feeds;
}

Calls regrouped(const Calls& calls, size_t batch, const Dataset& data) {
  if (calls.empty() || calls.front().rows == batch) return calls;
  std::vector<size_t> samples;
  for (const Call& call : calls)
    samples.insert(samples.end(), call.samples.begin(), call.samples.end());
  return data.calls(samples, batch);
}

Exam regrouped(const Exam& exam, size_t batch, const Dataset& data) {
  Exam own = exam;
  own.calls = regrouped(exam.calls, batch, data);
  if (own.calls != exam.calls && !exam.other_batch.empty()) {
    own.other_batch = first_of(exam.calls, kOtherBatchSamples);
  }
  return own;
}

std::map<std::string, ShapeRange> shape_ranges(const Dataset& data, const Call& usual) {
  std::map<std::string, ShapeRange> ranges;
  for (const ValueInfo& input : data.inputs()) {
    const Shape shape = data.shapes(usual).at(input.name);
    if (!fixed_shape(input) && !shape.empty()) ranges[input.name] = {shape, shape, shape};
  }
  std::vector<size_t> sizes = {usual.rows};
  if (data.has_dynamic_batch()) sizes = {1, std::max(usual.rows, kOtherBatch)};
  for (size_t sample = 0; sample < (data.shapes_vary() ? data.size() : 1); ++sample) {
    for (const size_t rows : sizes) {
      const Shapes shapes = data.shapes({{sample}, rows});
      for (auto& [name, range] : ranges) {
        for (size_t axis = 0; axis < range.usual.size(); ++axis) {
          range.least[axis] = std::min(range.least[axis], shapes.at(name).at(axis));
          range.most[axis] = std::max(range.most[axis], shapes.at(name).at(axis));
        }
      }
    }
  }
  return ranges;
}

Exam restricted_to(const Exam& exam, const Settings& settings, const Dataset& data) {
  Exam kept = exam;
  const Shapes& fixed = settings.fixed_shapes;
  if (fixed.empty() && settings.shape_ranges.empty()) return kept;
  for (Calls* calls :
       {&kept.calls, &kept.other_batch, &kept.extremes, &kept.unseen, &kept.verified}) {
    std::erase_if(*calls, [&](const Call& call) {
      const Shapes shapes = data.shapes(call);
      return (!fixed.empty() && shapes != fixed) || !within_ranges(settings, shapes);
    });
  }
  return kept;
}

Testbed make_testbed(const Job& job, Split split, Result& result) {
  const Dataset& data = job.data;
  const OptimizeOptions& options = job.options;
  const size_t batch = data.batch(options.batch);
  const std::vector<size_t> order =
      split == Split::given ? result.calibration : shuffled_samples(data, options.seed);

  Testbed testbed{{options.threads.value_or(result.hardware.cores)}};
  testbed.settings.batch = result.candidates.front().settings.batch;
  const Calls all = data.calls(order, batch);
  result.typical_shapes = data.shapes(all.front());
  start_source(job, all, testbed, result);
  const Metric first_metric = metric_for(job, testbed, first_of(all, kQuickCalls));
  check_labels(first_metric, *testbed.reference, all.front(), order);
  const size_t other = other_batch_size(job, testbed, batch, result);
  result.batches_checked = {static_cast<int>(batch)};
  if (other > 0) result.batches_checked.push_back(static_cast<int>(other));

  const double sample_seconds = testbed.call_seconds / static_cast<double>(batch);
  const size_t needed = options.max_drop > 0 ? samples_needed(first_metric, *options.max_drop) : 0;
  testbed.pass_seconds = roomy_samples(job, needed) * sample_seconds;
  fit_time_limit(job, (1 + kSearchPasses) * testbed.pass_seconds, result);
  const bool defers = job.framework && !job.generation() && !options.verify &&
                      options.max_drop > 0 &&
                      sample_seconds * static_cast<double>(std::min(order.size(), kUsualSamples)) >
                          kMostSourceShare * job.time_limit;
  if (split != Split::given) {
    split_samples(job, order, split == Split::calibrate_and_hold_out,
                  sample_seconds / (defers ? kUsualExportGain : 1), needed, result);
  }
  // A framework's model has nothing to save before its export, which sets the limit.
  if (!job.framework) job.watch.set_limit(job.time_limit);
  const auto exam_of = [&](const std::vector<size_t>& samples, size_t in_batches) {
    Exam exam{data.calls(samples, batch)};
    if (other > 0) exam.other_batch = data.calls(first_of(samples, in_batches), other);
    if (!samples.empty()) exam.extremes = extremes_of(data, exam.calls);
    return exam;
  };
  const size_t at_other_batch = defers ? kHurriedOtherBatchSamples : kOtherBatchSamples;
  testbed.calibration = exam_of(result.calibration, at_other_batch);
  testbed.quick = exam_of(first_of(result.calibration, kQuickCalls), 4);
  testbed.quick.extremes = testbed.calibration.extremes;
  Exam held_out = exam_of(result.held_out, at_other_batch);
  if (job.generation()) testbed.calibration.other_batch = testbed.quick.other_batch;
  held_out.extremes = extremes_of(data, all);
  held_out.verified = consecutive_calls(data, options.verify_batches);

  Calls used = split == Split::given ? testbed.timed : testbed.calibration.calls;
  used.insert(used.end(), held_out.calls.begin(), held_out.calls.end());
  if (defers) testbed.unanswered = std::exchange(used, testbed.timed);
  testbed.reference->compute(used);
  testbed.gate = std::make_unique<Gate>(*testbed.reference, job.watch,
                                        GateRules{{options.atol, options.rtol},
                                                  {},
                                                  options.max_drop.value_or(0),
                                                  result.held_out.size(),
                                                  options.verify});
  fit_metric(job, used, testbed, result);
  testbed.held_out = HeldOutGate(std::move(held_out));
  testbed.other_sizes = std::make_unique<OtherSizes>(
      *testbed.reference, *testbed.gate,
      job.generation() ? Calls() : first_of(testbed.calibration.calls, kOtherBatchSamples),
      testbed.call_seconds,
      std::clamp(kOtherSizesShare * job.time_limit, kLeastOtherSizesSeconds, 60.0));
  return testbed;
}

}  // namespace burnish
