#include "burnish/search/arena.h"

#include <algorithm>
#include <cmath>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/measure/bounds.h"

namespace burnish {
namespace {

constexpr double kBurstSeconds = 0.02;
constexpr double kMostBurstCalls = 400;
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
  const int threads = job.framework ? job.framework->threads : result.hardware.cores;
  result.candidates.push_back({.name = "original",
                               .runtime = job.source_runtime().name(),
                               .settings = {options.threads.value_or(threads)},
                               .files = job.files,
                               .bytes = bytes_of(job.files),
                               .verified = true});
  if (!job.framework) result.shipped = {{kBaseline, result.inputs}};
  return result;
}

bool may_win(const Job& job, const std::string& runtime) {
  const auto& allowed = job.options.runtimes;
  return allowed.empty() || std::ranges::count(allowed, runtime) > 0;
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
      if (row.verified) row.outcome = Outcome::lost;
    }
  }
  result.elapsed = job.watch.elapsed();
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
  for (const auto& runtime : job.runtimes) {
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
  for (const auto& runtime : job_.runtimes) {
    if (runtime->name() == name) return *runtime;
  }
  if (job_.framework) {
    for (const FrameworkRunner& runner : job_.framework->runners) {
      if (runner.runtime->name() == name) return *runner.runtime;
    }
  }
  throw RuntimeFailure(strf("this version of Burnish has no runtime '{}'.", name));
}

Id Arena::add(Candidate candidate) {
  candidate.bytes = bytes_of(candidate.files);
  largest_model_ = std::max(largest_model_, candidate.bytes);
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
    const fs::path model = candidate.files.empty() ? "" : candidate.files.front();
    entry.session = runtime(candidate.runtime).prepare(model, candidate.settings);
    entry.session->stage(feeds_of(job_.data, course_.timed));
    // A runtime may compile kernels for each shape that it meets.
    entry.call_seconds = entry.session->time(0, job_.data.shapes_vary() ? course_.timed.size() : 1);
    entry.session->pause();
  });
  return *entry.session;
}

void Arena::check_also(const Calls& calls) {
  for (Exam* exam : {&course_.quick, &course_.held_out}) {
    for (const Call& call : calls) {
      if (std::ranges::count(exam->unseen, call) == 0) exam->unseen.push_back(call);
    }
  }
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
    const double added = job_.framework && id != kBaseline ? job_.framework->call_seconds : 0;
    bursts.emplace_back([&, id, added](size_t first, size_t count) {
      double lap = NAN;
      failed = failed || !attempt(id, [&] {
                 lap = session(id).time(first, count) + added;
                 session(id).pause();
               });
      return lap;
    });
  }
  const double call = std::max(call_seconds(), 1e-6);
  double slowest = call;
  for (Id id : ids) slowest = std::max(slowest, entries_[id].call_seconds);
  const double count = std::clamp(std::ceil(kBurstSeconds / slowest),
                                  job_.data.shapes_vary() ? 2. : 1., kMostBurstCalls);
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
