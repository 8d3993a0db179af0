#include "burnish/search/technique.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/passes/prune/prune.h"
#include "burnish/search/family.h"
#include "burnish/search/framework.h"
#include "burnish/search/selection.h"

namespace burnish {
namespace {

using Kind = Technique::Kind;

// A pruned share that is further below the ratio than this gets a note.
constexpr double kNearEnough = 0.9;

// Without a budget nothing is promised, and a note will do.
void require_all_classes(Arena& arena, std::string_view fitted) {
  const auto& gap = arena.course().class_gap;
  if (!gap) return;
  const std::string risk = strf("{}, so {} could ruin the others unseen.", describe(*gap), fitted);
  if (arena.job().options.max_drop) throw Unsupported(risk + "\nGive samples of every class.");
  note_once(arena, "The drop may be too low: " + risk);
}

void measure(Arena& arena, Id unchanged, const Contender& changed, Applied& applied) {
  const Id id = changed.id;
  if (arena.in_running(id)) arena.beats(id, unchanged);
  if (arena.in_running(id) && changed.inspect) changed.inspect(id);
  if (arena.row(id).integer_share == 0.0) {
    arena.result().notes.push_back(strf("{} runs it in float.", arena.row(id).runtime));
    arena.retire(id, Outcome::untested, "");
  }
  if (arena.in_running(id) && arena.job().options.max_drop) {
    verify(arena, id);
    arena.row(id).settings.shape_ranges = arena.row(id).verified_sizes;
  } else if (arena.in_running(id)) {
    arena.held_out().measure(arena, id);
  }
  if (!arena.in_running(id)) applied.failures.push_back(arena.row(id).reason);
}

}  // namespace

Reduced Changes::prune(const Technique& technique) {
  auto& notes = arena_.result().notes;
  if (technique.kind == Kind::prune_unstructured) {
    if (find_layers(model_.graph, {}).empty()) {
      throw Unsupported(
          "the model has no convolution or matrix product with constant float32 weights.\nThere is "
          "nothing to prune.");
    }
    notes.emplace_back(
        "These runtimes store and multiply zeros like any other weight, so only a compressed copy "
        "of the file is smaller.");
    return {prune_by_magnitude(model_, technique.ratio),
            strf(", {:.3g}% of weights zero", 100 * technique.ratio)};
  }
  require_all_classes(arena_, "pruning");
  Reductions reductions(arena_, model_, evaluator_);
  reductions.measure_channels(reductions.weight_counts(), INFINITY);
  Reduced reduced = reductions.without_weights(technique.ratio);
  if (reduced.pruned == 0) {
    throw Unsupported(strf(
        "no channels, heads or blocks of this model can go within a ratio of {:g}.\nGive a larger "
        "ratio or more samples, or use --unstructured.",
        technique.ratio));
  }
  if (reduced.pruned < kNearEnough * technique.ratio) {
    notes.push_back(
        strf("Only {} of the weights could go: the rest is in channels that must stay, or in steps "
             "that are too large.",
             percent(reduced.pruned)));
  }
  return reduced;
}

Contender Changes::add_quantized(const Candidate& like, Kind kind) {
  if (model_.opset() < kStaticOpset) {
    throw Unsupported(strf("int8 needs opset {}, and the model has {}.\nExport it at a newer one.",
                           kStaticOpset, model_.opset()));
  }
  const RuntimeTraits& runtime = arena_.runtime(like.runtime).traits();
  if (kind == Kind::int8_static && !runtime.has_static_int8) {
    throw Unsupported(
        strf("the runtime '{}' has no static int8.\nChoose dynamic ranges, or another runtime.",
             like.runtime));
  }
  if (!std::exchange(tried_calibrating_, true))
    calibrated_ = calibrate_model(arena_, model_, evaluator_);
  QuantizePlan plan{.quantize_outputs = runtime.needs_quantized_outputs,
                    .symmetric = runtime.needs_symmetric_int8};
  std::string name = "int8 static";
  for (size_t i = 0; calibrated_ && i < calibrated_->quantizer.layers().size(); ++i) {
    const Layer& layer = calibrated_->quantizer.layers()[i];
    const bool dynamic = kind == Kind::int8_dynamic ||
                         (kind == Kind::int8 && runtime.has_dynamic_int8 && !layer.is_conv);
    const bool possible = calibrated_->quantizer.is_calibrated(i) &&
                          (layer.is_recurrent ? dynamic && runtime.has_int8_lstm
                           : dynamic          ? !layer.is_conv
                                              : runtime.has_static_int8);
    plan.layers.push_back(!possible ? Precision::f32
                          : dynamic ? Precision::dynamic_int8
                                    : Precision::static_int8);
  }
  const auto has = [&](Precision precision) {
    return std::ranges::count(plan.layers, precision) > 0;
  };
  if (!calibrated_ || (!has(Precision::dynamic_int8) && !has(Precision::static_int8))) {
    throw Unsupported(
        "the model has no layer that this kind of int8 takes.\nStatic int8 is for convolutions and "
        "matrix products, and dynamic for matrix products and LSTMs, with constant float32 "
        "weights.");
  }
  if (has(Precision::static_int8)) require_all_classes(arena_, "static ranges");
  if (has(Precision::dynamic_int8))
    name = has(Precision::static_int8) ? "int8 mixed" : "int8 dynamic";
  Contender added =
      add_int8_version(arena_, like, name, calibrated_->quantizer, plan, {}, evaluator_);
  if (runtime.compiles_for_ranges) added.inspect = nullptr;
  return added;
}

Contender Changes::add(Candidate like, const Technique& technique) {
  like.lossless = false;
  if (technique.kind != Kind::prune_structured && technique.kind != Kind::prune_unstructured)
    return add_quantized(like, technique.kind);
  if (!pruned_ || pruned_->first != technique) pruned_.emplace(technique, prune(technique));
  const Reduced& reduced = pruned_->second;
  like.loses = Loses::structure;
  return {add_version(arena_, like, reduced.suffix.substr(2), reduced.model, {})};
}

Applied apply_technique(const Job& job, const Technique& technique) {
  Applied applied{result_for(job)};
  Result& result = applied.result;
  Course course = lay_course(job, Split::steer_and_hold_out, result);
  Arena arena(job, course, result);
  const auto original =
      job.framework ? verified_export(arena) : Recipe{"original", job.model, job.files};
  if (!original) {
    throw Unsupported(
        strf("the model has no ONNX version that gives its answers: {}", result.export_failure));
  }
  const auto plain = steering_evaluator(arena);
  LoweringEvaluator evaluator(*plain);
  const Recipe cleaned = cleaned_recipe(arena, *original, technique.ratio == 0, evaluator);
  const Candidate like{cleaned.name, job.options.runtimes.at(0), course.settings, true,
                       cleaned.files};
  const Id unchanged = arena.add(like);
  if (!arena.judge(unchanged, course.quick, "")) {
    throw Unsupported(strf("{} is wrong before any change: {}\nTry another runtime.",
                           title_of(like), arena.row(unchanged).reason));
  }

  const Contender changed = Changes(arena, cleaned.model, evaluator).add(like, technique);
  measure(arena, unchanged, changed, applied);
  if (arena.in_running(unchanged)) arena.retire(unchanged, Outcome::lost, "without the change");
  for (Id id = 0; id < unchanged; ++id) {
    if (arena.in_running(id)) arena.retire(id, Outcome::lost, "the reference");
  }
  const Candidate row = arena.row(changed.id);
  result.winner = changed.id;
  result.shipped.clear();
  conclude(job, result);
  if (!applied.failures.empty()) {
    arena.row(changed.id).outcome = row.outcome;
    arena.row(changed.id).reason = row.reason;
  }
  return applied;
}

}  // namespace burnish
