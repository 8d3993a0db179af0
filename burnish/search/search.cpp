#include "burnish/search/search.h"

#include <algorithm>
#include <stdexcept>

#include "burnish/base/excuse.h"
#include "burnish/base/format.h"
#include "burnish/search/bases.h"
#include "burnish/search/driver.h"
#include "burnish/search/final_profile.h"
#include "burnish/search/framework/exports.h"
#include "burnish/search/framework/generation.h"
#include "burnish/search/framework/long_text.h"
#include "burnish/search/throughput.h"
#include "burnish/search/variants.h"
#include "burnish/search/winner.h"

namespace burnish {
namespace {

// The processor's own search seldom gains more than this.
constexpr double kProcessorGain = 4;

// On the leanest base that is right.
void offer_lossy(Trials& trials, Driver& driver, const std::vector<Base>& bases) {
  if (const auto& gap = trials.testbed().class_gap) {
    trials.note(
        strf("Nothing was pruned or given static ranges: {}, and a change that is fitted to "
             "them could ruin the others. Give samples of every class.",
             describe(*gap)));
  }
  const Base& base = *std::ranges::find_if(bases, [&](const Base& own) {
    return own.files == bases.back().files || is_sound(trials, own);
  });
  if (find_layers(base.study().model.graph, {}).empty()) {
    trials.note(
        "Nothing was quantized: the top graph has no Conv, MatMul, Gemm or LSTM with constant "
        "float32 weights.");
  }
  driver.offer_lossy(base);
}

void describe_gpu_times(Trials& trials) {
  const Result& result = trials.result();
  const auto plain = std::ranges::find_if(result.candidates, [&](const Candidate& row) {
    const RuntimeTraits traits = trials.job().traits(row.runtime);
    return row.lossless && row.speedup && traits.on_gpu && !traits.compiles_for_ranges;
  });
  const auto id = static_cast<Id>(plain - result.candidates.begin());
  if (plain != result.candidates.end() && id != result.winner) {
    trials.note(
        strf("The baseline runs on the processor. The winner is {:.2f}x as fast as '{}' on {}.",
             trials.speedup(result.winner) / trials.speedup(id), plain->name, plain->runtime));
  }
  if (trials.speedup(result.winner) < kProcessorGain)
    trials.note("The processor may be as fast for this model: try --device cpu.");
}

void search_graphs(Trials& trials, Driver& driver, const Base& original) {
  const Job& job = trials.job();
  if (job.on_gpu) allow_engine_builds(job);
  if (job.generation()) time_text_graphs(trials);
  driver.enter({trials.result().winner, {original}});
  if (const auto loaded = choose_load(trials)) driver.enter({*loaded, {original}});
  // From the leanest on.
  std::vector bases = {cleaned_base(trials, original, job.options.max_drop.has_value()), original};
  if (auto unpadded = unpadded_base(trials, bases.front())) bases.insert(bases.begin(), *unpadded);
  for (size_t i = 0; i + 1 < bases.size(); ++i) driver.offer_lossless(bases[i], original);
  if (allows_lossy(trials)) offer_lossy(trials, driver, bases);
  driver.run();
  confirm_winner(job, trials.result());
  gate_twins(trials);
  if (job.on_gpu) describe_gpu_times(trials);
}

// Returns the row of the ONNX model that it began with.
Id run_search(Trials& trials) {
  const Job& job = trials.job();
  Driver driver(trials);
  std::optional<LongText> long_text;
  if (job.generation()) {
    // Without a timed export there is nothing to save, so only the user may cut this short.
    job.watch.set_limit(INFINITY);
    driver.also_requires = std::bind_front(&LongText::passes, &long_text.emplace(trials));
  }
  const auto original = original_base(trials);
  const Id first = trials.result().winner;
  if (original) trials.keep_runtimes_for(original->study().model);
  if (original && (job.generation() || !trials.runtimes().empty()))
    search_graphs(trials, driver, *original);
  if (job.framework && !job.generation()) race_runners(trials);
  if (!job.generation()) trials.race_again_if_noisy();
  return first;
}

Result search_samples(const Job& job) {
  Result result = result_for(job);
  std::optional<Testbed> testbed;
  std::optional<Trials> trials;
  std::optional<Id> first;
  try {
    testbed = make_testbed(job, Split::calibrate_and_hold_out, result);
    first = run_search(trials.emplace(job, *testbed, result));
  } catch (const Stopped& stopped) {
    if (result.batches_checked.empty())
      throw RuntimeFailure(
          "the job was interrupted before the model had been checked.\nNothing was written.");
    result.ended_early = stopped.what();
  } catch (const RuntimeFailure& failure) {
    if (result.winner == kBaseline) throw;
    result.failure = excuse(failure);
  } catch (const std::out_of_range& fault) {
    // A fault in one technique is no reason to lose the winner that has been verified.
    if (result.winner == kBaseline) throw;
    result.failure = strf("Burnish has a fault ({}). Please report it.", fault.what());
  }
  if (!result.failure.empty())
    result.notes.push_back("The search could not go on: " + result.failure);
  confirm_winner(job, result);
  complete_shipment(job, result);
  if (trials && first) profile_result(*trials, *first);
  trials.reset();
  testbed.reset();

  if (result.ended_early.empty() && !may_win(job, result.candidates[result.winner].runtime)) {
    const auto& asked = job.options.runtimes;
    result.notes.push_back(strf("No candidate on {} passed the accuracy check.",
                                asked.empty() ? "the GPU" : join(asked, " or ")));
  }
  if (job.framework) note_what_is_saved(result);
  conclude(job, result);
  for (Candidate& row : std::span(result.candidates).subspan(1))
    row.lossless &= !result.inexact_export;
  return result;
}

}  // namespace

Result search(const Job& job) {
  Result result;
  try {
    with_scored_samples(job, result, [&](const Job& own) { result = search_samples(own); });
  } catch (const Stopped&) {
    throw RuntimeFailure("the job was interrupted.\nNothing was written.");
  }
  return result;
}

}  // namespace burnish
