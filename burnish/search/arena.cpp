#include "burnish/search/arena.h"

#include <algorithm>
#include <cmath>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/measure/bounds.h"

namespace burnish {
namespace {

constexpr double kBurstSeconds = 0.02;
constexpr size_t kLeastRounds = 7;  // the fewest that give a 95% interval with room to spare
constexpr size_t kFullRounds = 31;
constexpr double kFullRaceSeconds = 4;
// Workers may hold this much between them, or more for a large model, if the machine has it.
constexpr uint64_t kLeastMemoryCap = uint64_t{900} << 20;
constexpr uint64_t kModelsInMemory = 8;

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
  result.candidates.push_back({.name = "original",
                               .runtime = job.runtimes.front()->name(),
                               .settings = {options.threads.value_or(result.hardware.cores)},
                               .files = job.files,
                               .bytes = bytes_of(job.files),
                               .verified = true});
  result.shipped = {{kBaseline, result.inputs}};
  return result;
}

void conclude(const Job& job, Result& result) {
  const std::optional<double> baseline = result.candidates[kBaseline].seconds;
  const std::optional<Estimate> best = result.candidates[result.winner].speedup;
  for (size_t id = 0; id < result.candidates.size(); ++id) {
    Candidate& row = result.candidates[id];
    // Races are minutes apart, and the machine's speed drifts: only their ratios are comparable.
    if (baseline && row.speedup) row.seconds = *baseline / row.speedup->value;
    if (id == result.winner) {
      row.outcome = Outcome::winner;
      row.reason.clear();
    } else if (row.outcome == Outcome::untested) {
      const bool slower = row.speedup && best && row.speedup->value < best->value;
      if (slower) row.outcome = Outcome::lost;
      if (row.reason.empty() || slower) row.reason = slower ? "slower" : result.ended_early;
    }
  }
  result.elapsed = job.watch.elapsed();
}

Arena::Arena(const Job& job, const Course& course, Result& result)
    : job_(job),
      course_(course),
      result_(result),
      entries_{{course.baseline}},
      random_(job.options.seed),
      memory_cap_(std::min(available_memory() / 2,
                           std::max(kLeastMemoryCap, kModelsInMemory * row(kBaseline).bytes))) {
  row(kBaseline).seconds = course.call_seconds;
  row(kBaseline).speedup = {1, 1, 1};
  const auto& allowed = job.options.runtimes;
  for (const auto& runtime : job.runtimes) {
    const Availability availability = runtime->availability();
    if (availability.available) result.runtime_versions[runtime->name()] = availability.version;
    if (!allowed.empty() && std::ranges::count(allowed, runtime->name()) == 0) continue;
    if (availability.available) {
      runtimes_.push_back(runtime);
    } else {
      result.notes.push_back(first_line(availability.reason) + " Run `burnish doctor`.");
    }
  }
}

Runtime& Arena::runtime(const std::string& name) const {
  for (const auto& runtime : job_.runtimes) {
    if (runtime->name() == name) return *runtime;
  }
  throw RuntimeFailure(strf("this version of Burnish has no runtime '{}'.", name));
}

Id Arena::add(Candidate candidate) {
  candidate.bytes = bytes_of(candidate.files);
  result_.candidates.push_back(std::move(candidate));
  entries_.emplace_back();
  return entries_.size() - 1;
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
              .float_layers = model.float_layers});
}

double Arena::speed(Id id) const {
  const auto& speedup = result_.candidates[id].speedup;
  return speedup ? speedup->value : 0;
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
    // A candidate that has passed the gate keeps its place if its worker dies later.
    if (row(id).verified) {
      entries_[id].session.reset();
    } else {
      retire(id, Outcome::failed, failure.what());
    }
    return false;
  }
}

void Arena::make_room(const std::vector<Id>& keep) {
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
    if (!oldest || held + largest_session_ <= memory_cap_) return;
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
    entry.session = runtime(candidate.runtime).prepare(candidate.files.front(), candidate.settings);
    entry.session->stage(feeds_of(job_.data, course_.timed));
    // A runtime may compile kernels for each shape that it meets.
    entry.session->time(0, job_.data.shapes_vary() ? course_.timed.size() : 1);
    entry.session->pause();
  });
  return *entry.session;
}

std::optional<Judgement> Arena::judge(Id id, const Exam& exam, const std::string& step) {
  std::optional<Judgement> judgement;
  attempt(id, [&] {
    const Exam own = restricted_to(exam, row(id).settings.fixed_shapes, job_.data);
    judgement = course_.gate->judge(session(id), own, row(id).lossless,
                                    step.empty() ? step : step + " " + title_of(row(id)));
  });
  if (!judgement) return std::nullopt;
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
  if (ids.front() != kBaseline) ids.insert(ids.begin(), kBaseline);
  std::vector<Burst> bursts;
  bool failed = false;
  for (Id id : ids) {
    if (!attempt(id, [&] { session(id, ids); })) return std::nullopt;
    bursts.emplace_back([&, id](size_t first, size_t count) {
      double lap = NAN;
      failed = failed || !attempt(id, [&] {
                 lap = session(id).time(first, count);
                 session(id).pause();
               });
      return lap;
    });
  }
  const double call = std::max(call_seconds(), 1e-6);
  const double count = std::max(std::ceil(kBurstSeconds / call), job_.data.shapes_vary() ? 2. : 1.);
  const double round = (count + 1) * call * static_cast<double>(ids.size());
  rounds = std::max(kLeastRounds,
                    static_cast<size_t>(std::min(seconds / round, static_cast<double>(rounds))));
  const auto laps = race(bursts, rounds, static_cast<size_t>(count), random_, job_.watch, step);
  if (failed) return std::nullopt;

  row(kBaseline).seconds = median_with_interval(laps[0]).value;
  for (size_t i = 1; i < ids.size(); ++i) {
    Entry& entry = entries_[ids[i]];
    std::ranges::copy(laps[0], std::back_inserter(entry.baseline_laps));
    std::ranges::copy(laps[i], std::back_inserter(entry.laps));
    row(ids[i]).speedup = speedup(entry.baseline_laps, entry.laps);
  }
  return speedup(laps[ids.size() - 2], laps.back());
}

void Arena::time_roughly(Id id) {
  if (in_running(id)) run_race({id}, kLeastRounds, 0, "Trying " + title_of(row(id)));
}

bool Arena::beats(Id challenger, Id incumbent) {
  const double seconds = std::max(kFullRaceSeconds, 0.02 * job_.watch.remaining());
  const std::string step = "Racing " + title_of(row(challenger));
  // The worker of a verified candidate may die without ending it, which leaves the race undecided.
  for (int tries = 0; tries < 2 && in_running(challenger); ++tries) {
    if (const auto ratio = run_race({incumbent, challenger}, kFullRounds, seconds, step))
      return is_gain(*ratio);
    if (!in_running(incumbent)) break;
  }
  return in_running(challenger);
}

}  // namespace burnish
