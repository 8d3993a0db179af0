#include "burnish/search/gpu.h"

#include <algorithm>

#include "burnish/base/excuse.h"
#include "burnish/base/format.h"
#include "burnish/passes/attention/attention.h"
#include "burnish/passes/quantize/float16.h"
#include "burnish/search/selection.h"
#include "burnish/search/technique.h"

namespace burnish {
namespace {

constexpr size_t kRangeCalls = 32;
// The processor's own search seldom gains more than this.
constexpr double kProcessorGain = 4;

// Returns whether the candidate really runs on the GPU, and is not broken.
bool screen(Arena& arena, Id id) {
  if (!arena.in_running(id) || !arena.judge(id, arena.course().quick, "")) return false;
  return arena.attempt(id, [&] {
    const Candidate& row = arena.row(id);
    require_placement(arena.runtime(row.runtime), row,
                      arena.job().data.feed(arena.timed_calls(id).front()));
  });
}

Id try_lossless(Arena& arena, const Recipe& recipe, const std::string& runtime) {
  const Id id = arena.add({recipe.name, runtime, arena.course().settings, true, recipe.files});
  if (screen(arena, id)) arena.time_roughly(id);
  if (challenges(arena, id)) crown(arena, id);
  return id;
}

void find_lossy(Arena& arena, const Recipe& cleaned, Evaluator& evaluator) {
  std::vector<std::string> runtimes;
  for (const auto& runtime : arena.runtimes()) runtimes.push_back(runtime->name());
  std::vector<Id> ids = add_halved(arena, cleaned.model, runtimes, evaluator);
  for (const auto& runtime : arena.runtimes()) {
    if (!runtime->traits().has_static_int8) continue;
    Candidate like{.runtime = runtime->name(), .settings = arena.course().settings};
    like.settings.precision = "f16";
    try {
      ids.push_back(
          Changes(arena, cleaned.model, evaluator).add(like, {Technique::Kind::int8_static}).id);
    } catch (const Unsupported& failure) {
      add_unbuilt(arena, "int8 static", false, excuse(failure));
    }
  }
  std::vector<Contender> contenders;
  for (const Id id : ids) {
    if (!screen(arena, id)) continue;
    if (const auto contender = steer(arena, {id})) contenders.push_back(*contender);
  }
  hold_final(arena, pick_finalists(arena, std::move(contenders)));
}

// An engine takes only the samples' range of shapes. The others should stay on the GPU too.
void ship_for_other_shapes(Arena& arena, Id every_shape) {
  Result& result = arena.result();
  if (arena.row(result.winner).settings.shape_ranges.empty() || every_shape == kBaseline) return;
  result.shipped.insert(result.shipped.begin() + 1, Shipped{every_shape, result.inputs});
  arena.retire(every_shape, Outcome::lost, "slower; serves the other shapes");
}

}  // namespace

void require_placement(Runtime& runtime, const Candidate& candidate, const TensorMap& inputs) {
  if (!runtime.kernels(candidate.files.front(), candidate.settings, inputs, 0).empty()) return;
  throw RuntimeFailure(strf("{} takes none of its nodes.", candidate.runtime));
}

std::vector<Id> add_halved(Arena& arena, const Model& model,
                           const std::vector<std::string>& runtimes, Evaluator& evaluator) {
  Candidate row{.name = "fp16", .settings = arena.course().settings, .lossless = false};
  try {
    arena.job().watch.each("Converting to fp16", 1, [&](size_t) {
      Halved halved = to_half(lowered(model), evaluator, kRangeCalls);
      if (halved.nodes == 0) throw Unsupported("no layer of it fits float16.");
      row.float_layers = halved.float_layers;
      row.files = store_recipe(arena.job(), row.name, std::move(halved.model)).files;
    });
  } catch (const Error& failure) {
    return {add_unbuilt(arena, row.name, false, excuse(failure))};
  }
  std::vector<Id> ids;
  for (const std::string& runtime : runtimes) {
    row.runtime = runtime;
    row.settings.precision = arena.job().traits(runtime).compiles_for_ranges ? "f16" : "f32";
    ids.push_back(arena.add(row));
  }
  return ids;
}

void search_gpu(Arena& arena, const Recipe& original, const Recipe& cleaned, Evaluator& evaluator) {
  allow_engine_builds(arena.job());
  Result& result = arena.result();
  Id plain = kBaseline;
  Id every_shape = kBaseline;
  for (const auto& runtime : arena.runtimes()) {
    const bool any_shape = !runtime->traits().compiles_for_ranges;
    if (any_shape) plain = try_lossless(arena, original, runtime->name());
    if (!any_shape || cleaned.files != original.files)
      try_lossless(arena, cleaned, runtime->name());
    if (any_shape && arena.traits(result.winner).on_gpu) every_shape = result.winner;
  }
  if (allows_lossy(arena)) find_lossy(arena, cleaned, evaluator);
  ship_for_other_shapes(arena, every_shape);

  result.notes.emplace_back(
      "Times on the GPU leave out the copies of inputs and outputs, which a package's call makes.");
  if (plain != kBaseline && plain != result.winner && arena.speedup(plain) > 0) {
    result.notes.push_back(
        strf("The baseline runs on the processor. The winner is {:.2f}x as fast as '{}' on {}.",
             arena.speedup(result.winner) / arena.speedup(plain), original.name,
             arena.row(plain).runtime));
  }
  if (arena.speedup(result.winner) < kProcessorGain)
    result.notes.emplace_back("The processor may be as fast for this model: try --device cpu.");
}

}  // namespace burnish
