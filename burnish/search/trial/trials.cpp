#include "burnish/search/trial/trials.h"

#include <algorithm>
#include <utility>

#include "burnish/base/excuse.h"
#include "burnish/base/format.h"
#include "burnish/search/trial/sessions.h"

namespace burnish {
namespace {

// With this lead, the verified export answers in place of the source.
constexpr double kStandInLead = 1.04;
constexpr double kEngineSeconds = 900;
// Each prompt is many steps, and float32 that is right on a few is right on all.
constexpr size_t kLosslessPrompts = 12;
constexpr size_t kLosslessOtherCalls = 3;
// Workers may hold this much between them, or more for a large model, if the machine has it.
constexpr uint64_t kLeastMemoryCap = uint64_t{900} << 20;
constexpr uint64_t kModelsInMemory = 5;

uint64_t bytes_of(const std::vector<fs::path>& files) {
  uint64_t bytes = 0;
  for (const fs::path& file : files) bytes += fs::file_size(file);
  return bytes;
}

}  // namespace

std::string title_of(const Candidate& candidate) {
  const std::string& precision = candidate.settings.precision;
  return strf("{} on {}{}", candidate.name, candidate.runtime,
              precision == "f32" ? "" : " in " + precision);
}

Result result_for(const Job& job) {
  const OptimizeOptions& options = job.options;
  Result result{job.name, job.data.inputs(), job.model.graph.outputs};
  if (job.generation()) result.inputs = job.generation()->inputs;
  result.max_drop = options.max_drop;
  result.metric = options.metric_function ? "custom" : options.metric;
  result.atol = options.atol;
  result.rtol = options.rtol;
  result.sample_count = job.data.size();
  result.random_inputs = job.random_inputs;
  result.labelled = job.data.labelled() || job.data.has_task_labels();
  result.seed = options.seed;
  result.batch = static_cast<int>(job.data.batch(options.batch));
  result.hardware = this_hardware();
  const int threads = job.framework ? job.framework->threads : result.hardware.cores;
  result.candidates.push_back({.name = "original",
                               .runtime = job.source_runtime().name(),
                               .settings = {options.threads.value_or(threads)},
                               .files = job.files,
                               .bytes = bytes_of(job.files) + bytes_of(job.encoder),
                               .verified = true,
                               .encoder = job.encoder});
  result.goal = goal_named(options.goal);
  result.machine = options.machine;
  result.max_latency = options.max_latency;
  if (result.goal.tunes_load) result.candidates.front().settings.batch = result.batch;
  if (!job.framework) result.shipped = {{kBaseline, result.inputs}};
  return result;
}

bool may_win(const Job& job, const std::string& runtime) {
  const auto& allowed = job.options.runtimes;
  if (!allowed.empty()) return std::ranges::count(allowed, runtime) > 0;
  return job.options.device.empty() || (job.options.device == "cuda") == job.traits(runtime).on_gpu;
}

void allow_engine_builds(const Job& job) {
  const auto works = [](const auto& runtime) { return runtime->availability().available; };
  if (std::ranges::none_of(job.gpu_runtimes, works)) return;
  job.limits->prepare_seconds = std::max(job.limits->prepare_seconds, kEngineSeconds);
  job.limits->call_seconds = std::max(job.limits->call_seconds, kEngineSeconds);
}

Trials::Trials(const Job& job, Testbed& testbed, Result& result)
    : job_(job),
      testbed_(testbed),
      result_(result),
      entries_{{testbed.baseline}},
      random_(job.options.seed),
      most_memory_(available_memory() / 2),
      largest_model_(row(kBaseline).bytes) {
  row(kBaseline).seconds = testbed.call_seconds;
  row(kBaseline).speedup = {1, 1, 1};
  if (job.framework) {
    result.runtime_versions[row(kBaseline).runtime] = job.source_runtime().availability().version;
  }
  if (job.on_gpu)
    result.runtime_versions[job.reference->name()] = job.reference->availability().version;
  for (const auto& runtime : job.on_gpu ? job.gpu_runtimes : job.runtimes) {
    if (job.generation() && !runtime->traits().generates_text) continue;
    const Availability availability = runtime->availability();
    if (availability.available) result.runtime_versions[runtime->name()] = availability.version;
    if (!may_win(job, runtime->name())) continue;
    if (availability.available) {
      runtimes_.push_back(runtime);
    } else {
      result.notes.push_back(first_line(availability.reason) + " Run `burnish doctor`.");
    }
  }
}

Runtime& Trials::runtime(const std::string& name) const {
  if (Runtime* found = job_.runtime_named(name)) return *found;
  throw RuntimeFailure(strf("this version of Burnish has no runtime '{}'.", name));
}

const Runtime& Trials::trusted_runtime() const {
  return **std::ranges::max_element(runtimes_, {}, [&](const auto& runtime) {
    return std::pair(runtime == job_.reference, runtime->traits().stock);
  });
}

void Trials::keep_runtimes_for(const Model& model) {
  if (!job_.options.runtimes.empty()) return;
  std::erase_if(runtimes_, [&](const auto& runtime) {
    const auto suits = runtime->traits().suits;
    return suits && !suits(model);
  });
}

Schedule Trials::schedule() const {
  return {job_.time_limit, call_seconds(), static_cast<double>(largest_model_),
          testbed_.calibration.calls.size(), testbed_.held_out.call_count()};
}

void Trials::note(const std::string& sentence) {
  if (std::ranges::count(result_.notes, sentence) == 0) result_.notes.push_back(sentence);
}

void Trials::lacks_time_to(const std::string& what) {
  if (std::ranges::count(result_.skipped, what) == 0) result_.skipped.push_back(what);
  note(strf("There was no time to {}. Raise --time-limit.", what));
}

Id Trials::add(Candidate candidate) {
  candidate.bytes = bytes_of(candidate.files) + bytes_of(candidate.encoder);
  largest_model_ = std::max(largest_model_, candidate.bytes);
  result_.candidates.push_back(std::move(candidate));
  entries_.emplace_back();
  const Id id = entries_.size() - 1;
  if (traits(id).compiles_for_ranges && row(id).settings.shape_ranges.empty())
    row(id).settings.shape_ranges =
        shape_ranges(job_.data, median_call(job_.data, timed_calls(id)));
  return id;
}

Id Trials::add_unbuilt(const std::string& name, bool lossless, const std::string& reason) {
  const Id id = add({.name = name, .lossless = lossless});
  retire(id, Outcome::failed, reason);
  return id;
}

Id Trials::add_twin(Id id, const Settings& settings) {
  const Candidate& model = row(id);
  return add({.name = model.name,
              .runtime = model.runtime,
              .settings = settings,
              .lossless = model.lossless,
              .files = model.files,
              .float_layers = model.float_layers,
              .encoder = model.encoder,
              .loses = model.loses});
}

void Trials::exchange(Id a, Id b) {
  std::swap(row(a), row(b));
  std::swap(entries_[a], entries_[b]);
}

void Trials::adopt_load(Id id) {
  testbed_.settings.batch = row(id).settings.batch;
  testbed_.settings.streams = row(id).settings.streams;
}

double Trials::call_seconds(Id id) const {
  const double ratio = speedup(id);
  return call_seconds() * relative_load(result_, result_.candidates[id]) / (ratio > 0 ? ratio : 1);
}

double Trials::speedup(Id id) const {
  const auto& ratio = result_.candidates[id].speedup;
  return ratio ? ratio->value : 0;
}

size_t Trials::batch(Id id) const {
  return static_cast<size_t>(batch_of(result_, result_.candidates[id]));
}

Calls Trials::timed_calls(Id id) const { return regrouped(testbed_.timed, batch(id), job_.data); }

Exam Trials::exam_for(Id id, const Exam& exam) const {
  const Candidate& candidate = result_.candidates[id];
  Exam own = restricted_to(regrouped(exam, batch(id), job_.data), candidate.settings, job_.data);
  own.loses = candidate.loses;
  if (job_.generation() && candidate.lossless) {
    own.calls.resize(std::min(own.calls.size(), kLosslessPrompts));
    own.other_batch.resize(std::min(own.other_batch.size(), kLosslessOtherCalls));
  }
  return own;
}

void Trials::retire(Id id, Outcome outcome, const std::string& reason) {
  row(id).outcome = outcome;
  row(id).reason = first_line(reason);
  if (id != kBaseline) entries_[id].session.reset();
}

void Trials::revived(Id id, const std::function<void()>& work) {
  if (row(id).outcome != Outcome::lost) return work();
  const std::string reason = std::exchange(row(id).reason, "");
  row(id).outcome = Outcome::untested;
  work();
  if (in_running(id)) retire(id, Outcome::lost, reason);
}

bool Trials::attempt(Id id, const std::function<void()>& work) {
  try {
    work();
    return true;
  } catch (const RuntimeFailure& failure) {
    if (id == kBaseline) throw;
    const std::string reason = excuse(failure);
    // A candidate that has passed the gate keeps its place if its worker dies later.
    if (row(id).verified) {
      entries_[id].session.reset();
    } else {
      retire(id, Outcome::failed, reason);
    }
    return false;
  }
}

void Trials::make_room(const std::vector<Id>& keep) {
  const uint64_t cap =
      std::min(most_memory_, std::max(kLeastMemoryCap, kModelsInMemory * largest_model_));
  while (true) {
    uint64_t held = 0;
    std::optional<Id> oldest;
    for (Id id = 0; id < entries_.size(); ++id) {
      if (!entries_[id].session) continue;
      const uint64_t bytes = entries_[id].session->memory();
      held += bytes;
      largest_session_ = std::max(largest_session_, bytes);
      if (id == kBaseline || std::ranges::count(keep, id) > 0) continue;
      if (!oldest || entries_[id].last_use < entries_[*oldest].last_use) oldest = id;
    }
    if (!oldest || held + largest_session_ <= cap) return;
    entries_[*oldest].session.reset();
  }
}

Session& Trials::session(Id id, const std::vector<Id>& keep) {
  Entry& entry = entries_[id];
  entry.last_use = ++uses_;
  if (entry.session) return *entry.session;
  make_room(keep);
  const Candidate& candidate = row(id);
  const std::string step = "Trying " + title_of(candidate);
  job_.watch.each(step, 1, [&](size_t) {
    entry.session = open_session(job_, runtime(candidate.runtime), candidate);
    entry.session->stage(feeds_of(job_.data, timed_calls(id)));
    // A runtime may compile kernels for each shape that it meets.
    entry.call_seconds =
        entry.session->time(0, job_.times_each_shape() ? testbed_.timed.size() : 1);
    entry.session->pause();
  });
  return *entry.session;
}

void Trials::answer_the_rest() {
  if (testbed_.unanswered.empty()) return;
  const Id winner = result_.winner;
  const bool stands_in = !result_.inexact_export && speedup(winner) > kStandInLead;
  burnish::answer_the_rest(job_, testbed_, stands_in ? &session(winner) : nullptr, result_);
}

void Trials::check_also(const Calls& calls) {
  Calls& unseen = testbed_.quick.unseen;
  for (const Call& call : calls) {
    if (std::ranges::count(unseen, call) > 0) continue;
    unseen.push_back(call);
    testbed_.held_out.check_also({call});
  }
}

std::optional<Judgement> Trials::judge(Id id, const Exam& exam, const std::string& step) {
  std::optional<Judgement> judgement;
  attempt(id, [&] {
    judgement = testbed_.gate->judge(session(id), exam_for(id, exam), row(id).lossless,
                                     step.empty() ? step : step + " " + title_of(row(id)));
  });
  if (!judgement) return std::nullopt;
  if (const auto& drop = judgement->evidence.drop; drop && !judgement->broken) {
    // What a veto would take shows only in the forecast.
    const bool settled =
        exam.held_out && (judgement->fault.empty() || drop->high > testbed_.gate->rules().budget);
    judgement->evidence.budget_needed = settled ? drop->high : judgement->forecast.bound;
    judgement->evidence.held_out_needed =
        samples_to_pass(judgement->forecast, testbed_.gate->rules().budget);
  }
  row(id).evidence = judgement->evidence;
  if (judgement->broken || (exam.held_out && !judgement->fault.empty())) {
    retire(id, Outcome::rejected, judgement->fault);
    return std::nullopt;
  }
  row(id).verified |= exam.held_out;
  return judgement;
}

}  // namespace burnish
