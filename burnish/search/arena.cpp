#include "burnish/search/arena.h"

#include <algorithm>
#include <cmath>

#include "burnish/base/excuse.h"
#include "burnish/base/format.h"
#include "burnish/measure/bounds.h"
#include "burnish/search/source.h"

namespace burnish {
namespace {

constexpr double kBurstSeconds = 0.02;
constexpr double kMostBurstCalls = 400;
constexpr size_t kLeastRounds = 7;  // the fewest that give a 95% interval with room to spare
constexpr size_t kFullRounds = 31;
constexpr double kFullRaceSeconds = 4;
constexpr int kMostReruns = 2;
constexpr double kLikelyLead = 1.04;
constexpr double kWideLead = 1.35;
constexpr double kLeastRacesLeft = 20;
constexpr double kRacesLeftAfterNoise = 4;
constexpr double kShortRaceSeconds = 1.5;
constexpr double kEngineSeconds = 900;
// Each prompt is many steps, and float32 that is right on a few is right on all.
constexpr size_t kLosslessPrompts = 12;
constexpr size_t kLosslessOtherCalls = 3;
constexpr double kLimitSeconds = 1;
constexpr size_t kLeastLimitCalls = 10;
// Workers may hold this much between them, or more for a large model, if the machine has it.
constexpr uint64_t kLeastMemoryCap = uint64_t{900} << 20;
constexpr uint64_t kModelsInMemory = 5;

uint64_t bytes_of(const std::vector<fs::path>& files) {
  uint64_t bytes = 0;
  for (const fs::path& file : files) bytes += fs::file_size(file);
  return bytes;
}

// A generating call meets a new shape in each step anyway.
bool times_each_shape(const Job& job) { return job.data.shapes_vary() && !job.generation(); }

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
  result.labelled = job.data.labelled();
  result.seed = options.seed;
  result.batch = static_cast<int>(job.data.batch(options.batch));
  result.hardware = this_hardware();
  const int threads = job.framework ? job.framework->threads : result.hardware.cores;
  result.candidates.push_back({.name = "original",
                               .runtime = job.source_runtime().name(),
                               .settings = {options.threads.value_or(threads)},
                               .files = job.files,
                               .bytes = bytes_of(job.files),
                               .verified = true});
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

Arena::Arena(const Job& job, Course& course, Result& result)
    : job_(job),
      course_(course),
      result_(result),
      entries_{{course.baseline}},
      random_(job.options.seed),
      most_memory_(available_memory() / 2),
      largest_model_(row(kBaseline).bytes) {
  row(kBaseline).seconds = course.call_seconds;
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

Runtime& Arena::runtime(const std::string& name) const {
  if (Runtime* found = job_.runtime_named(name)) return *found;
  throw RuntimeFailure(strf("this version of Burnish has no runtime '{}'.", name));
}

const Runtime& Arena::trusted_runtime() const {
  return **std::ranges::max_element(runtimes_, {}, [&](const auto& runtime) {
    return std::pair(runtime == job_.reference, runtime->traits().stock);
  });
}

void Arena::keep_runtimes_for(const Model& model) {
  if (!job_.options.runtimes.empty()) return;
  std::erase_if(runtimes_, [&](const auto& runtime) {
    const auto suits = runtime->traits().suits;
    return suits && !suits(model);
  });
}

bool Arena::has_engine() const {
  return std::ranges::any_of(runtimes_,
                             [](const auto& runtime) { return !runtime->traits().stock; });
}

Id Arena::add(Candidate candidate) {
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

void Arena::set_files(Id id, std::vector<fs::path> files) {
  row(id).bytes = bytes_of(files);
  row(id).files = std::move(files);
}

Id Arena::add_twin(Id id, const Settings& settings) {
  const Candidate& model = row(id);
  return add({.name = model.name,
              .runtime = model.runtime,
              .settings = settings,
              .lossless = model.lossless,
              .files = model.files,
              .float_layers = model.float_layers,
              .loses = model.loses});
}

void Arena::exchange(Id a, Id b) {
  std::swap(row(a), row(b));
  std::swap(entries_[a], entries_[b]);
}

void Arena::adopt_load(Id id) {
  course_.settings.batch = row(id).settings.batch;
  course_.settings.streams = row(id).settings.streams;
}

double Arena::call_seconds(Id id) const {
  const double ratio = speedup(id);
  return call_seconds() * relative_load(result_, result_.candidates[id]) / (ratio > 0 ? ratio : 1);
}

double Arena::speedup(Id id) const {
  const auto& ratio = result_.candidates[id].speedup;
  return ratio ? ratio->value : 0;
}

size_t Arena::batch(Id id) const {
  return static_cast<size_t>(batch_of(result_, result_.candidates[id]));
}

Calls Arena::timed_calls(Id id) const { return regrouped(course_.timed, batch(id), job_.data); }

Exam Arena::exam_for(Id id, const Exam& exam) const {
  const Candidate& candidate = result_.candidates[id];
  Exam own = restricted_to(regrouped(exam, batch(id), job_.data), candidate.settings, job_.data);
  own.loses = candidate.loses;
  if (job_.generation() && candidate.lossless) {
    own.calls.resize(std::min(own.calls.size(), kLosslessPrompts));
    own.other_batch.resize(std::min(own.other_batch.size(), kLosslessOtherCalls));
  }
  return own;
}

void Arena::retire(Id id, Outcome outcome, const std::string& reason) {
  row(id).outcome = outcome;
  row(id).reason = first_line(reason);
  if (id != kBaseline) entries_[id].session.reset();
}

bool Arena::attempt(Id id, const std::function<void()>& work) {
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

void Arena::make_room(const std::vector<Id>& keep) {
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

Session& Arena::session(Id id, const std::vector<Id>& keep) {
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
    entry.call_seconds = entry.session->time(0, times_each_shape(job_) ? course_.timed.size() : 1);
    entry.session->pause();
  });
  return *entry.session;
}

void Arena::answer_the_rest() {
  if (course_.unanswered.empty()) return;
  const Id winner = result_.winner;
  const bool stands_in = !result_.inexact_export && speedup(winner) > kLikelyLead;
  burnish::answer_the_rest(job_, course_, stands_in ? &session(winner) : nullptr, result_);
}

void Arena::check_also(const Calls& calls) {
  Calls& unseen = course_.quick.unseen;
  for (const Call& call : calls) {
    if (std::ranges::count(unseen, call) > 0) continue;
    unseen.push_back(call);
    course_.held_out.check_also({call});
  }
}

std::optional<Judgement> Arena::judge(Id id, const Exam& exam, const std::string& step) {
  std::optional<Judgement> judgement;
  attempt(id, [&] {
    judgement = course_.gate->judge(session(id), exam_for(id, exam), row(id).lossless,
                                    step.empty() ? step : step + " " + title_of(row(id)));
  });
  if (!judgement) return std::nullopt;
  if (const auto& drop = judgement->evidence.drop; drop && !judgement->broken) {
    // What a veto would take shows only in the forecast.
    const bool settled =
        exam.held_out && (judgement->fault.empty() || drop->high > course_.gate->rules().budget);
    judgement->evidence.budget_needed = settled ? drop->high : judgement->forecast.bound;
    judgement->evidence.held_out_needed =
        samples_to_pass(judgement->forecast, course_.gate->rules().budget);
  }
  row(id).evidence = judgement->evidence;
  if (judgement->broken || (exam.held_out && !judgement->fault.empty())) {
    retire(id, Outcome::rejected, judgement->fault);
    return std::nullopt;
  }
  row(id).verified |= exam.held_out;
  return judgement;
}

// Updates each one's speed-up, and returns that of the last over the one before it.
std::optional<Estimate> Arena::run_race(std::vector<Id> ids, size_t rounds, double seconds,
                                        const std::string& step) {
  const bool is_duel = ids.size() == 2;
  if (ids.front() != kBaseline) ids.insert(ids.begin(), kBaseline);
  const auto size_of = [&](Id id) { return std::max<size_t>(batch(id) / batch(kBaseline), 1); };
  std::vector<Burst> bursts;
  bool failed = false;
  for (Id id : ids) {
    if (!attempt(id, [&] { session(id, ids); })) return std::nullopt;
    const double added = job_.framework && id != kBaseline ? job_.framework->call_seconds : 0;
    bursts.emplace_back([&, id, added](size_t first, size_t count) {
      // A lap is the time for as many samples as the baseline has in a call. The framework's part
      // of a call holds its interpreter, so streams take turns at it.
      double lap = NAN;
      failed = failed || !attempt(id, [&] {
                 const double call = session(id).time(first / size_of(id),
                                                      std::max<size_t>(count / size_of(id), 1));
                 lap = (call + added * row(id).settings.streams) / relative_load(result_, row(id));
                 session(id).pause();
               });
      return lap;
    });
  }
  const double call = std::max(call_seconds(), 1e-6);
  double slowest = call;
  for (Id id : ids) {
    slowest = std::max(slowest, entries_[id].call_seconds / static_cast<double>(size_of(id)));
  }
  const double count = std::clamp(std::ceil(kBurstSeconds / slowest),
                                  times_each_shape(job_) ? 2. : 1., kMostBurstCalls);
  double round = 0;
  for (Id id : ids) {
    const auto size = static_cast<double>(size_of(id));
    const bool same_load = relative_load(result_, row(id)) == 1;
    round += (std::max(count / size, 1.0) + 1) * (same_load ? call : entries_[id].call_seconds);
  }
  rounds = std::max(kLeastRounds,
                    static_cast<size_t>(std::min(seconds / round, static_cast<double>(rounds))));
  const auto laps =
      race(bursts, rounds, static_cast<size_t>(count), random_, job_.watch, step, is_duel);
  if (failed) return std::nullopt;

  row(kBaseline).seconds = median_with_interval(laps[0]).value;
  int threads = 1;
  for (Id id : ids) threads = std::max(threads, row(id).settings.threads);
  const bool busy = job_.watch.machine_is_busy(std::min(threads, result_.hardware.cores));
  last_race_disturbed_ = busy;
  for (size_t i = 1; i < ids.size(); ++i) {
    Entry& entry = entries_[ids[i]];
    const bool disturbed = busy || is_erratic(laps[0], laps[i]);
    last_race_disturbed_ |= disturbed;
    PairedLaps& kept = disturbed ? entry.disturbed : entry.quiet;
    std::ranges::copy(laps[0], std::back_inserter(kept.baseline));
    std::ranges::copy(laps[i], std::back_inserter(kept.own));
    const PairedLaps& counted = entry.quiet.own.empty() ? entry.disturbed : entry.quiet;
    row(ids[i]).speedup = burnish::speedup(counted.baseline, counted.own);
  }
  result_.noisy = is_noisy();
  return burnish::speedup(laps[ids.size() - 2], laps.back());
}

void Arena::time_roughly(Id id) {
  if (in_running(id)) run_race({id}, kLeastRounds, 0, "Trying " + title_of(row(id)));
}

void Arena::time_together(const std::vector<Id>& ids) {
  std::vector<Id> left = ids;
  // One that fails ends the race, which the others then run again.
  for (size_t before = 0; !left.empty() && left.size() != before;) {
    before = left.size();
    if (run_race(left, kFullRounds, kFullRaceSeconds, "Racing")) return;
    std::erase_if(left, [&](Id id) { return !in_running(id); });
  }
}

double Arena::rough_lead(Id challenger, Id incumbent) {
  const auto ratio = run_race({incumbent, challenger}, kFullRounds, kShortRaceSeconds,
                              "Trying " + title_of(row(challenger)));
  return ratio ? ratio->value : 0;
}

bool Arena::is_noisy() const {
  const auto was_only_disturbed = [](const Entry& entry) {
    return entry.won_by_luck || (entry.quiet.own.empty() && !entry.disturbed.own.empty());
  };
  if (result_.winner != kBaseline) return was_only_disturbed(entries_[result_.winner]);
  return std::ranges::any_of(entries_, was_only_disturbed);
}

void Arena::race_again_if_noisy() {
  const Id winner = result_.winner;
  const int threads = std::min(row(kBaseline).settings.threads, result_.hardware.cores);
  for (int again = 0;
       again < kMostReruns && winner != kBaseline && entries_[winner].quiet.own.empty(); ++again) {
    if (job_.watch.machine_is_busy(threads)) return;
    run_race({winner}, kFullRounds, kShortRaceSeconds, "Racing " + title_of(row(winner)));
  }
}

bool Arena::within_limit(Id id) {
  if (!result_.max_latency) return true;
  if (!row(id).p90_seconds) {
    const size_t calls =
        std::max(kLeastLimitCalls, job_.data.shapes_vary() ? course_.timed.size() : 0);
    attempt(id, [&] {
      const Latency latency =
          measure_latency(session(id), batch(id), kLimitSeconds, job_.watch, calls);
      row(id).p90_seconds = latency.p90;
    });
  }
  return meets_limit(result_, row(id));
}

bool Arena::beats(Id challenger, Id incumbent) {
  if (!result_.goal.by_size) return outruns(challenger, incumbent);
  if (speedup(challenger) == 0) time_roughly(challenger);
  if (!in_running(challenger) || speed(challenger) * kLeastSaving < speed(incumbent)) return false;
  if (speed(challenger) >= kLeastSaving * speed(incumbent)) return true;
  // Time decides between equal savings, unless that would give up being lossless.
  const bool as_faithful = row(challenger).lossless || !row(incumbent).lossless;
  return speed(incumbent) >= kLeastSaving && as_faithful && outruns(challenger, incumbent);
}

bool Arena::outruns(Id challenger, Id incumbent) {
  const double seconds = std::max(kFullRaceSeconds, 0.02 * job_.watch.remaining());
  const std::string step = "Racing " + title_of(row(challenger));
  // When time is short, the short races settle a wide lead.
  const auto& own = row(challenger).speedup;
  const auto& other = row(incumbent).speedup;
  if (job_.watch.remaining() < kLeastRacesLeft * seconds && own && other &&
      own->low > other->value && own->value > kWideLead * other->value)
    return in_running(challenger);
  // The worker of a verified candidate may die without ending it, which leaves the race undecided.
  for (int tries = 0; tries < 2 && in_running(challenger); ++tries) {
    auto ratio = run_race({incumbent, challenger}, kFullRounds, seconds, step);
    // A burst of noise can widen the interval of a real lead. A race beside other work is run again
    // only if that has ended.
    const auto is_unclear = [&] {
      if (last_race_disturbed_) return !job_.watch.machine_is_busy(result_.hardware.cores);
      return !is_gain(*ratio) && ratio->value > kLikelyLead;
    };
    for (int again = 0; again < kMostReruns && ratio && is_unclear(); ++again) {
      if (job_.watch.remaining() <
          (last_race_disturbed_ ? kRacesLeftAfterNoise : kLeastRacesLeft) * seconds)
        break;
      ratio = run_race({incumbent, challenger}, kFullRounds, seconds, step);
    }
    if (ratio && last_race_disturbed_) {
      // Their other races may bear the outcome out.
      const bool agree = is_gain(*ratio) == (speedup(challenger) > speedup(incumbent));
      entries_[is_gain(*ratio) ? challenger : incumbent].won_by_luck |= !agree;
      result_.noisy = is_noisy();
    }
    if (ratio) return is_gain(*ratio);
    if (!in_running(incumbent)) break;
  }
  return in_running(challenger);
}

}  // namespace burnish
