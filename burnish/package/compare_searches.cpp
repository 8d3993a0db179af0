#include "burnish/package/compare_searches.h"

#include <algorithm>

namespace burnish {
namespace {

// The row that the saved package runs first. A framework's runner may have won, but is not saved.
const Candidate& saved_winner(const Report& report) {
  return report.candidates[report.shipped.empty() ? report.winner : report.shipped[0].candidate];
}

double merit_of(const Report& report) {
  const Candidate& winner = saved_winner(report);
  if (report.goal.by_size) return -static_cast<double>(winner.bytes);
  return winner.speedup ? winner.speedup->value : 1;
}

bool is_lossy(const Report& report) { return !saved_winner(report).lossless; }

// Whether the two merits measure one thing.
bool ran_same_race(const Report& a, const Report& b) {
  return a.goal == b.goal && a.hardware == b.hardware && a.max_latency == b.max_latency &&
         a.candidates[0].settings.threads == b.candidates[0].settings.threads &&
         (a.goal.tunes_load || a.batch == b.batch);
}

bool meets_gate_of(const Report& older, const Report& newer) {
  if (!is_lossy(older)) return older.atol <= newer.atol && older.rtol <= newer.rtol;
  return older.max_drop.value_or(0) <= newer.max_drop.value_or(0) && older.metric == newer.metric;
}

bool was_broken_off(const Report& report) {
  return !report.ended_early.empty() || !report.failure.empty();
}

// A search that ran to its end has a row for each runtime that might have won.
bool allows_runtime(const Report& report, const std::string& runtime) {
  return was_broken_off(report) ||
         std::ranges::count(report.candidates, runtime, &Candidate::runtime) > 0;
}

// The newer search may not have got to its shapes. The split is left out: it depends on the clock.
bool had_same_samples(const Report& older, const Report& newer) {
  return older.sample_count == newer.sample_count && older.copies == newer.copies &&
         older.random_inputs == newer.random_inputs && older.labelled == newer.labelled &&
         older.seed == newer.seed &&
         (newer.goal.tunes_load || newer.typical_shapes.empty() ||
          older.typical_shapes == newer.typical_shapes);
}

bool has_rejected(const Report& report, const Candidate& version) {
  return std::ranges::any_of(report.candidates, [&](const Candidate& row) {
    return row.outcome == Outcome::rejected && evidence_of(row).held_out &&
           (row.name == version.name || (!row.hash.empty() && row.hash == version.hash));
  });
}

bool loss_is_still_verified(const Report& older, const Report& newer) {
  return older.prices_structure && had_same_samples(older, newer) &&
         !has_rejected(newer, saved_winner(older));
}

bool lost_its_worker(const Candidate& row) {
  const auto says = [&](const char* words) { return row.reason.find(words) != std::string::npos; };
  return says(" crashed (") || says(" hung: ") || says(" ran out of memory");
}

}  // namespace

bool was_cut_short(const Report& report) {
  return was_broken_off(report) || !report.skipped.empty() ||
         std::ranges::any_of(report.candidates, lost_its_worker);
}

bool falls_short_of(const Report& newer, const Report& older) {
  if (newer == older || !was_cut_short(newer)) return false;
  // A lossy winner has beaten the lossless ones in one race, which says more than two races do.
  if (!ran_same_race(newer, older) || (is_lossy(older) && !is_lossy(newer))) return true;
  const Candidate& a = saved_winner(newer);
  const Candidate& b = saved_winner(older);
  if (a.name != b.name || a.hash != b.hash || a.runtime != b.runtime || a.settings != b.settings)
    return merit_of(newer) <= merit_of(older);
  // The same winner, but perhaps without the variants for other shapes and runtimes.
  return newer.shipped.size() < older.shipped.size();
}

bool may_stand_in(const Report& older, const Report& newer, bool same_side_files) {
  if (newer.ended_early == "interrupted") return true;
  return same_side_files && ran_same_race(newer, older) && meets_gate_of(older, newer) &&
         (!is_lossy(older) || loss_is_still_verified(older, newer)) &&
         allows_runtime(newer, saved_winner(older).runtime);
}

}  // namespace burnish
