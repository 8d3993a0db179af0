// The last touches to a search's result.

#include "burnish/base/format.h"
#include "burnish/base/hash.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/ir/skeleton.h"
#include "burnish/search/trial/sample_split.h"
#include "burnish/search/trial/trials.h"
#include "burnish/search/winner.h"

namespace burnish {
namespace {

// A model that has a data file names it, and that name differs from run to run.
std::string hash_of_files(const Candidate& row) {
  std::string text;
  for (const auto* files : {&row.files, &row.encoder}) {
    if (files->size() > 1) text += hash_of(skeleton_of(read_onnx(files->front())).model);
    for (size_t i = files->size() > 1 ? 1 : 0; i < files->size(); ++i)
      text += hash_file((*files)[i]);
  }
  return hash_bytes(text);
}

// The result describes the calls of what it ships, which may have a batch size of its own.
void describe_shipped_calls(const Job& job, Result& result) {
  Id id = result.winner;
  if (result.candidates[id].files.empty() && !result.shipped.empty())
    id = result.shipped.front().candidate;
  const int batch = batch_of(result, result.candidates[id]);
  if (batch == result.batch) return;
  result.batches_checked = {batch, result.batch};
  result.batch = batch;
  result.typical_shapes = job.data.shapes({{result.held_out.front()}, static_cast<size_t>(batch)});
}

// More time would not have let it win.
bool is_surely_over_budget(const Result& result, const Candidate& row) {
  return !row.verified && result.max_drop && row.evidence && row.evidence->drop &&
         row.evidence->drop->low > *result.max_drop;
}

// The fewest samples with which a clearly better candidate would probably pass.
void find_what_samples_buy(Result& result) {
  constexpr double kClearGain = 1.1;
  const double best = merit(result, result.candidates[result.winner]);
  for (size_t id = 0; id < result.candidates.size(); ++id) {
    const Candidate& row = result.candidates[id];
    if (row.verified || !row.evidence || merit(result, row) < kClearGain * best) continue;
    const size_t held_out = row.evidence->held_out_needed.value_or(0);
    if (held_out <= result.held_out.size()) continue;
    const std::pair offer(samples_for(held_out), id);
    result.more_samples = std::min(offer, result.more_samples.value_or(offer));
  }
}

}  // namespace

void conclude(const Job& job, Result& result) {
  const std::optional<double> baseline = result.candidates[kBaseline].seconds;
  const double best = merit(result, result.candidates[result.winner]);
  for (size_t id = 0; id < result.candidates.size(); ++id) {
    Candidate& row = result.candidates[id];
    // Races are minutes apart, and the machine's speed drifts: only their ratios are comparable.
    if (baseline && row.speedup)
      row.seconds = *baseline * relative_load(result, row) / row.speedup->value;
    if (id == result.winner) {
      row.outcome = Outcome::winner;
      row.reason.clear();
    } else if (row.outcome == Outcome::untested && is_surely_over_budget(result, row)) {
      row.outcome = Outcome::rejected;
      row.reason = "over the budget";
    } else if (row.outcome == Outcome::untested) {
      const bool slower = row.speedup && merit(result, row) < best;
      if (slower) row.outcome = Outcome::lost;
      if (row.reason.empty() || slower) row.reason = slower ? "slower" : result.ended_early;
      if (row.verified) row.outcome = Outcome::lost;
    }
    // The search calls whatever ranks lower slower.
    if (result.goal.by_size && row.reason == "slower") {
      const double own = merit(result, row);
      row.reason = own == 0 ? "has no file" : own * kLeastSaving < best ? "larger" : "no smaller";
    }
  }
  explain_close_losses(result);
  describe_shipped_calls(job, result);
  find_what_samples_buy(result);
  result.cache_hits = job.cache->hits();
  if (!job.cache->fault().empty())
    result.notes.push_back(strf("The cache could not be written: {}", job.cache->fault()));
  std::map<fs::path, std::string> hashes;
  for (Candidate& row : result.candidates) {
    if (std::error_code ignored; row.files.empty() || !fs::exists(row.files.front(), ignored))
      continue;
    std::string& hash = hashes[row.files.front()];
    if (hash.empty()) hash = hash_of_files(row);
    row.hash = hash;
  }
  result.elapsed = job.watch.elapsed();
}

}  // namespace burnish
