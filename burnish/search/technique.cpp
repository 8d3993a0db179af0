#include "burnish/search/technique.h"

#include <algorithm>
#include <cmath>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/passes/prune/prune.h"
#include "burnish/search/calibration.h"
#include "burnish/search/family.h"
#include "burnish/search/framework.h"
#include "burnish/search/reductions.h"

namespace burnish {
namespace {

using Kind = Technique::Kind;

// A pruned share that is further below the ratio than this gets a note.
constexpr double kNearEnough = 0.9;

Contender add_pruned(Arena& arena, Candidate like, const Model& model, const Technique& technique,
                     Evaluator& evaluator) {
  like.lossless = false;
  auto& notes = arena.result().notes;
  if (technique.kind == Kind::prune_unstructured) {
    if (find_layers(model.graph, {}).empty()) {
      throw Unsupported(
          "the model has no convolution or matrix product with constant float32 weights.\nThere is "
          "nothing to prune.");
    }
    notes.emplace_back(
        "These runtimes store and multiply zeros like any other weight, so only a compressed copy "
        "of the file is smaller.");
    return {add_version(arena, like, strf("{:.3g}% of weights zero", 100 * technique.ratio),
                        prune_by_magnitude(model, technique.ratio), {})};
  }
  Reductions reductions(arena, model, evaluator);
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
  return {add_version(arena, like, reduced.suffix.substr(2), std::move(reduced.model), {})};
}

Contender add_quantized(Arena& arena, const Candidate& like, const Model& model, Kind kind,
                        Evaluator& evaluator) {
  if (model.opset() < kStaticOpset) {
    throw Unsupported(strf("int8 needs opset {}, and the model has {}.\nExport it at a newer one.",
                           kStaticOpset, model.opset()));
  }
  auto calibrated = calibrate_model(arena, model, evaluator);
  QuantizePlan plan{.quantize_outputs =
                        arena.runtime(like.runtime).availability().needs_quantized_outputs};
  const bool has_dynamic = like.runtime == "onnxruntime";
  std::string name = "int8 static";
  for (size_t i = 0; calibrated && i < calibrated->quantizer.layers().size(); ++i) {
    const Layer& layer = calibrated->quantizer.layers()[i];
    const bool dynamic =
        kind == Kind::int8_dynamic || (kind == Kind::int8 && has_dynamic && !layer.is_conv);
    const bool possible =
        calibrated->quantizer.is_calibrated(i) &&
        (layer.is_recurrent ? dynamic && has_dynamic : !(dynamic && layer.is_conv));
    plan.layers.push_back(!possible ? Precision::f32
                          : dynamic ? Precision::dynamic_int8
                                    : Precision::static_int8);
  }
  const auto has = [&](Precision precision) {
    return std::ranges::count(plan.layers, precision) > 0;
  };
  if (!calibrated || (!has(Precision::dynamic_int8) && !has(Precision::static_int8))) {
    throw Unsupported(
        "the model has no layer that this kind of int8 takes.\nStatic int8 is for convolutions and "
        "matrix products, and dynamic for matrix products and LSTMs, with constant float32 "
        "weights.");
  }
  if (has(Precision::dynamic_int8))
    name = has(Precision::static_int8) ? "int8 mixed" : "int8 dynamic";
  return add_int8_version(arena, like, name, calibrated->quantizer, plan, {}, evaluator);
}

void measure(Arena& arena, Id unchanged, const Contender& changed, Applied& applied) {
  const Id id = changed.id;
  if (arena.in_running(id)) arena.beats(id, unchanged);
  if (arena.in_running(id) && changed.inspect) changed.inspect(id);
  if (arena.row(id).integer_share == 0.0) {
    arena.result().notes.push_back(strf("{} runs it in float.", arena.row(id).runtime));
    arena.retire(id, Outcome::untested, "");
  }
  Exam exam = arena.course().held_out;
  exam.held_out = arena.job().options.max_drop.has_value();
  if (arena.in_running(id)) arena.judge(id, exam, "Measuring");
  if (auto& evidence = arena.row(id).evidence) evidence->held_out = true;
  if (!arena.in_running(id)) applied.failures.push_back(arena.row(id).reason);
}

}  // namespace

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
  const Candidate like{cleaned.name, arena.runtimes().at(0)->name(), course.settings, true,
                       cleaned.files};
  const Id unchanged = arena.add(like);
  if (!arena.judge(unchanged, course.quick, "")) {
    throw Unsupported(strf("{} is wrong before any change: {}\nTry another runtime.",
                           title_of(like), arena.row(unchanged).reason));
  }

  const bool prunes =
      technique.kind == Kind::prune_structured || technique.kind == Kind::prune_unstructured;
  const Contender changed =
      prunes ? add_pruned(arena, like, cleaned.model, technique, evaluator)
             : add_quantized(arena, like, cleaned.model, technique.kind, evaluator);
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
