// How candidates are timed against each other.

#include <algorithm>
#include <cmath>

#include "burnish/measure/bounds.h"
#include "burnish/search/trial/trials.h"

namespace burnish {
namespace {

constexpr double kLikelyLead = 1.04;
constexpr double kBurstSeconds = 0.02;
constexpr double kMostBurstCalls = 400;
constexpr size_t kLeastRounds = 7;  // the fewest that give a 95% interval with room to spare
constexpr size_t kFullRounds = 31;
constexpr double kFullRaceSeconds = 4;
constexpr int kMostReruns = 2;
constexpr double kWideLead = 1.35;
constexpr double kLeastRacesLeft = 20;
constexpr double kRacesLeftAfterNoise = 4;
constexpr double kShortRaceSeconds = 1.5;
// A source that takes longer for a call is timed once on each, and not again in every race.
constexpr double kSlowSourceSeconds = 1.5;
constexpr double kLimitSeconds = 1;
constexpr size_t kLeastLimitCalls = 10;

}  // namespace

// Updates each one's speed-up, and returns that of the last over the one before it.
std::optional<Estimate> Trials::run_race(std::vector<Id> ids, size_t rounds, double seconds,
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
      if (id == kBaseline && !(is_duel && ids.size() == 2) && slow_laps_.contains(first))
        return slow_laps_.at(first);
      double lap = NAN;
      failed = failed || !attempt(id, [&] {
                 const double call = session(id).time(first / size_of(id),
                                                      std::max<size_t>(count / size_of(id), 1));
                 lap = (call + added * row(id).settings.streams) / relative_load(result_, row(id));
                 session(id).pause();
               });
      if (id == kBaseline && call_seconds() > kSlowSourceSeconds && !failed)
        slow_laps_[first] = lap;
      return lap;
    });
  }
  const double call = std::max(call_seconds(), 1e-6);
  double slowest = call;
  for (Id id : ids) {
    slowest = std::max(slowest, entries_[id].call_seconds / static_cast<double>(size_of(id)));
  }
  const double count = std::clamp(std::ceil(kBurstSeconds / slowest),
                                  job_.times_each_shape() ? 2. : 1., kMostBurstCalls);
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

void Trials::time_roughly(std::vector<Id> ids) {
  // One that fails ends the race, which the others then run again.
  for (size_t before = 0; ids.size() != before;) {
    before = ids.size();
    std::erase_if(ids, [&](Id id) { return !in_running(id); });
    if (ids.empty() || run_race(ids, kLeastRounds, 0, "Trying " + title_of(row(ids.back()))))
      return;
    std::erase_if(ids, [&](Id id) { return !in_running(id); });
  }
}

double Trials::rough_lead(Id challenger, Id incumbent) {
  const auto ratio = run_race({incumbent, challenger}, kFullRounds, kShortRaceSeconds,
                              "Trying " + title_of(row(challenger)));
  return ratio ? ratio->value : 0;
}

bool Trials::is_noisy() const {
  const auto was_only_disturbed = [](const Entry& entry) {
    return entry.won_by_luck || (entry.quiet.own.empty() && !entry.disturbed.own.empty());
  };
  if (result_.winner != kBaseline) return was_only_disturbed(entries_[result_.winner]);
  return std::ranges::any_of(entries_, was_only_disturbed);
}

void Trials::race_again_if_noisy() {
  const Id winner = result_.winner;
  const int threads = std::min(row(kBaseline).settings.threads, result_.hardware.cores);
  for (int again = 0;
       again < kMostReruns && winner != kBaseline && entries_[winner].quiet.own.empty(); ++again) {
    if (job_.watch.machine_is_busy(threads)) return;
    run_race({winner}, kFullRounds, kShortRaceSeconds, "Timing " + title_of(row(winner)));
  }
}

bool Trials::within_limit(Id id) {
  if (!result_.max_latency) return true;
  if (!row(id).p90_seconds) {
    const size_t calls =
        std::max(kLeastLimitCalls, job_.data.shapes_vary() ? testbed_.timed.size() : 0);
    attempt(id, [&] {
      const Latency latency =
          measure_latency(session(id), batch(id), kLimitSeconds, job_.watch, calls);
      row(id).p90_seconds = latency.p90;
    });
  }
  return meets_limit(result_, row(id));
}

bool Trials::beats(Id challenger, Id incumbent) {
  if (!result_.goal.by_size) return outruns(challenger, incumbent);
  if (speedup(challenger) == 0) time_roughly({challenger});
  if (!in_running(challenger) || speed(challenger) * kLeastSaving < speed(incumbent)) return false;
  if (speed(challenger) >= kLeastSaving * speed(incumbent)) return true;
  // Time decides between equal savings, unless that would give up being lossless.
  const bool as_faithful = row(challenger).lossless || !row(incumbent).lossless;
  return speed(incumbent) >= kLeastSaving && as_faithful && outruns(challenger, incumbent);
}

bool Trials::outruns(Id challenger, Id incumbent) {
  const double seconds = std::max(kFullRaceSeconds, 0.02 * job_.watch.remaining());
  const std::string step = "Timing " + title_of(row(challenger));
  // The short races settle a wide lead when time is short, or when the source is so slow
  // that a full race would have few more rounds.
  const bool is_pressed = job_.watch.remaining() < kLeastRacesLeft * seconds ||
                          kLeastRounds * call_seconds() > kFullRaceSeconds;
  const auto& own = row(challenger).speedup;
  const auto& other = row(incumbent).speedup;
  if (is_pressed && own && other && own->low > other->value &&
      own->value > kWideLead * other->value)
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
