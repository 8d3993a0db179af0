// Which variant an export holds, and what that costs.

#include <algorithm>
#include <array>
#include <climits>

#include "burnish/api/export.h"
#include "burnish/base/excuse.h"
#include "burnish/base/format.h"
#include "burnish/measure/race.h"
#include "burnish/report/figures.h"
#include "burnish/runtime/guards.h"

namespace burnish {
namespace {

constexpr size_t kRounds = 11;
constexpr size_t kBurst = 3;
// A variant that was verified in the export's runtime gives way only to one so much faster.
constexpr double kLeastLeadToMove = 1.05;

}  // namespace

std::string ExportJob::export_fault(const LoadedVariant& variant) const {
  if (!variant.settings.fixed_shapes.empty()) return "it is compiled for one shape";
  const auto holds_several = [](const ValueInfo& input) {
    return !input.shape || input.shape->front().size != 1;
  };
  if (variant.mixes_samples && options.max_batch != 1 &&
      std::ranges::any_of(sample_inputs(variant.accepts), holds_several)) {
    return "a sample's answer would depend on the rest of its batch";
  }
  if (std::ranges::none_of(calls_, [&](const TensorMap& call) { return takes(variant, call); }))
    return "it was not verified for the samples' sizes";
  return "";
}

Deployed ExportJob::first_as_verified(const std::vector<std::string>& faults,
                                      const std::string& runtime) const {
  const auto& variants = state.variants;
  for (size_t i = 0; i < variants.size(); ++i) {
    if (faults[i].empty()) return {i, variants[i].runtime, variants[i].settings};
  }
  if (traits_of(runtime).operator_library.empty())
    return {variants.size() - 1, runtime, {variants.back().settings.threads}};
  const auto own = std::ranges::find(variants, runtime, &Variant::runtime);
  const std::string reason = own == variants.end()
                                 ? "its winner is " + variant_title(variants.front())
                                 : strf("{} is left out, as {}", variant_title(*own),
                                        faults[static_cast<size_t>(own - variants.begin())]);
  throw Unsupported(
      strf("the package has no variant to export for Burnish's engine: {}.\nOptimize the model "
           "with --runtime {}, or export it for a stock runtime.",
           reason, runtime));
}

std::optional<Deployed> ExportJob::moved_to_stock(size_t index, const Deployed& rival) {
  const LoadedVariant& variant = state.variants[index];
  Deployed moved{index, stock_runtime_of(variant.runtime), variant.settings};
  const LoadedVariant& other = state.variants[rival.variant];
  // A lossy variant has passed the gate only in its own runtime.
  if (!variant.lossless || variant.files == other.files || !takes(variant, usual_call()) ||
      !takes(other, usual_call()) || !mismatch(moved, graphs(moved)).empty() ||
      time_ratio(moved, rival, "Timing the stock variants") < kLeastLeadToMove) {
    return std::nullopt;
  }
  return moved;
}

Deployed ExportJob::choose(const Objection& objection, const std::string& runtime,
                           const std::string& without_engine) {
  std::vector<std::string> faults;
  std::optional<size_t> movable;
  for (const LoadedVariant& variant : state.variants) {
    std::string fault = variant.skipped;
    if (fault.empty()) fault = objection(variant);
    if (fault.empty()) fault = export_fault(variant);
    const bool on_engine = !traits_of(variant.runtime).operator_library.empty();
    if (on_engine && variant.skipped.empty() && !without_engine.empty()) {
      if (fault.empty() && !movable) movable = faults.size();
      fault = without_engine;
    }
    faults.push_back(std::move(fault));
  }
  Deployed deployed = first_as_verified(faults, runtime);
  if (movable && *movable < deployed.variant)
    deployed = moved_to_stock(*movable, deployed).value_or(deployed);
  if (!faults.front().empty()) note_cost(deployed, faults.front());

  const LoadedVariant& chosen = state.variants[deployed.variant];
  std::erase_if(calls_, [&](const TensorMap& call) { return !takes(chosen, call); });
  if (chosen.mixes_samples) {
    for (const ValueInfo& input : sample_inputs(state.inputs)) {
      const Shape& usual = usual_call().at(input.name).shape();
      const ShapeRange any{Shape(usual.size(), 1), usual, Shape(usual.size(), INT_MAX)};
      ShapeRange& range = deployed.settings.shape_ranges.try_emplace(input.name, any).first->second;
      if (!usual.empty()) range.most.front() = 1;
    }
  }
  if (hides_failures(deployed, options)) {
    const bool can_be_nan = std::ranges::all_of(state.outputs, is_float, &ValueInfo::dtype);
    if (!can_be_nan) deployed.settings.threads = 2;
    notes.push_back(
        strf("On one thread, OpenVINO reports no error from a synchronous call. So {}.",
             can_be_nan ? "a call that this model refuses gives NaN" : "the export has two"));
  }
  if (const auto limits = limits_text(deployed.settings.shape_ranges, state.inputs);
      !limits.empty())
    notes.push_back(strf("It was verified only with {}, and refuses other sizes.", limits));
  return deployed;
}

double ExportJob::time_ratio(const Deployed& first, const Deployed& second,
                             const std::string& step) {
  const TensorMap& call = usual_call();
  const auto open_for_call = [&](Deployed deployed) {
    deployed.settings = for_one_call(deployed.settings, call);
    return open(deployed);
  };
  std::array sessions = {open_for_call(first), open_for_call(second)};
  std::vector<Burst> bursts;
  for (const auto& session : sessions) {
    session->stage({call});
    session->pause();
    bursts.emplace_back([&session](size_t from, size_t count) {
      const double seconds = session->time(from, count);
      session->pause();
      return seconds;
    });
  }
  Random random(0);
  const auto laps = race(bursts, kRounds, kBurst, random, resources.watch, step);
  return speedup(laps[1], laps[0]).value;
}

void ExportJob::note_cost(const Deployed& deployed, const std::string& reason) {
  const LoadedVariant& winner = state.variants.front();
  std::string note =
      strf("This is not the package's winner, {}: {}.", variant_title(winner), reason);
  if (winner.skipped.empty() && takes(winner, usual_call())) {
    try {
      relative_time_ =
          time_ratio({0, winner.runtime, winner.settings}, deployed, "Timing the winner");
    } catch (const RuntimeFailure& failure) {
      throw Unsupported(strf(
          "{} could not be run beside the package's winner, so nothing was written: {}\nExport it "
          "for the winner's runtime, {}.",
          variant_title(state.variants[deployed.variant], deployed.runtime), excuse(failure),
          winner.runtime));
    }
    note += strf(" The export takes {}x its time here.", three_digits(relative_time_));
  }
  if (state.variants[deployed.variant].lossless && !winner.lossless)
    note += strf(" For a faster one, optimize the model with --runtime {}.", deployed.runtime);
  notes.push_back(std::move(note));
}

}  // namespace burnish
