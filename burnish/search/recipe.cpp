#include "burnish/search/recipe.h"

#include <algorithm>

#include "burnish/base/excuse.h"
#include "burnish/base/format.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/measure/evaluator.h"

namespace burnish {
namespace {

constexpr double kProfileSeconds = 0.5;

std::shared_ptr<Evaluator> calibration_evaluator(Trials& trials) {
  struct Lowering {
    std::unique_ptr<Evaluator> plain;
    LoweringEvaluator lowering{*plain};
  };
  const Job& job = trials.job();
  const Calls& calls = trials.testbed().calibration.calls;
  const std::shared_ptr<Lowering> both(new Lowering{make_evaluator(
      job.reference, trials.testbed().settings.threads,
      {calls.size(), [&](size_t i) { return job.data.feed(calls[i]); }}, job.cache)});
  return {both, &both->lowering};
}

// The ingredients are in the table's order. Returns the parts of its name, arithmetic first.
std::vector<std::string> apply_recipe(const Recipe& recipe, size_t graph, Draft& draft) {
  const Ingredient* arithmetic = recipe.find(Stage::arithmetic);
  const Model* start = arithmetic ? arithmetic->tuners[graph]->start() : nullptr;
  draft.model = start ? *start : recipe.base.graphs[graph]->model;
  std::vector<std::string> labels = {recipe.base.name};
  for (const Ingredient& own : recipe.ingredients) {
    std::string label = own.tuners[graph]->apply(draft, graph == 0 ? own.choice : Choice());
    (&own == arithmetic ? labels.front() : labels.emplace_back()) = std::move(label);
  }
  std::erase(labels, "");
  return labels;
}

bool runs_in_integers(const Layer& layer, const Kernel& kernel) {
  const auto tagged = [&](const std::string& name) {
    return name.find(layer.tag) != std::string::npos;
  };
  // OpenVINO renames the kernel that makes an output after that output.
  const std::string& own = kernel.names.at(0);
  const bool renamed =
      own.find("/int8.") == std::string::npos && (own + "/").starts_with(layer.activated + "/");
  return kernel.integer && (renamed || std::ranges::any_of(kernel.names, tagged));
}

// Empty if the runtime gives no profile.
LayerWorth layer_seconds(Trials& trials, Id id, const fs::path& file, Study& study) {
  const Job& job = trials.job();
  const Call call = median_call(job.data, trials.testbed().timed);
  const TensorMap inputs = job.data.feed(call);
  ModelProfile profile;
  try {
    job.watch.each("Timing the layers", 1, [&](size_t) {
      const Candidate& row = trials.row(id);
      profile = profile_model(trials.runtime(row.runtime), file, for_one_call(row.settings, inputs),
                              {inputs, call.rows, kProfileSeconds}, *study.evaluator);
    });
  } catch (const Error& failure) {
    trials.note(
        strf("The layers could not be timed, so their multiplications stand for their time: {}",
             excuse(failure)));
  }
  LayerWorth seconds;
  for (const LayerProfile& layer : profile.layers) {
    if (!layer.op.empty()) seconds[untagged(layer.name)] += layer.seconds.value_or(0);
  }
  return seconds;
}

LayerWorth scaled(LayerWorth worth, double factor) {
  for (auto& [name, own] : worth) own *= factor;
  return worth;
}

}  // namespace

const Ingredient* Recipe::find(Stage stage) const {
  const auto found = std::ranges::find(ingredients, stage,
                                       [](const Ingredient& own) { return own.technique->stage; });
  return found == ingredients.end() ? nullptr : &*found;
}

Recipe Recipe::with(Ingredient ingredient) const {
  Recipe recipe = *this;
  std::erase_if(recipe.ingredients,
                [&](const Ingredient& own) { return own.technique == ingredient.technique; });
  recipe.ingredients.push_back(std::move(ingredient));
  std::ranges::sort(recipe.ingredients, {}, [](const Ingredient& own) {
    return std::pair(own.technique->stage, own.technique);
  });
  return recipe;
}

std::shared_ptr<Study> study_of(Trials& trials, Model model, std::shared_ptr<Evaluator> evaluator) {
  const Job& job = trials.job();
  const Testbed& testbed = trials.testbed();
  return std::make_shared<Study>(Study{
      .model = std::move(model),
      .evaluator = evaluator ? std::move(evaluator) : calibration_evaluator(trials),
      .calls = testbed.calibration.calls,
      .runtime = *job.reference,
      .reference = *testbed.reference,
      .gate = *testbed.gate,
      .watch = job.watch,
      .cache = *job.cache,
      .threads = testbed.settings.threads,
      .time_limit = job.time_limit,
      .call_seconds = std::min(trials.call_seconds(), trials.call_seconds(trials.result().winner)),
      .by_size = trials.result().goal.by_size,
      .may_fit = !testbed.class_gap,
      .generates = job.generation() != nullptr,
      .note = std::bind_front(&Trials::note, &trials),
      .lacks_time_to = std::bind_front(&Trials::lacks_time_to, &trials)});
}

std::vector<fs::path> store_model(const Job& job, const Model& model, AttentionForm form) {
  return write_onnx(lowered(model, form), job.scratch.new_path(".onnx"));
}

Target target_of(Runtime& runtime, double ratio) {
  return {runtime.traits(), runtime.availability(), ratio, &runtime};
}

Ingredient ingredient_for(const Technique& technique, const Base& base, const Target& target) {
  Ingredient ingredient{&technique};
  for (const auto& graph : base.graphs)
    ingredient.tuners.push_back(technique.tuner(*graph, target));
  return ingredient;
}

std::vector<Ingredient> promising(Stage stage, const Base& base, const Target& target) {
  std::vector<Ingredient> found;
  for (const Technique& technique : techniques()) {
    if (technique.stage != stage || (technique.fits_samples && !base.study().may_fit)) continue;
    try {
      Ingredient own = ingredient_for(technique, base, target);
      if (own.tuner().usual_gain() > 1) found.push_back(std::move(own));
    } catch (const Unsupported&) {
      continue;
    } catch (const RuntimeFailure& failure) {
      base.study().note("Some techniques were left out: " + excuse(failure));
    }
  }
  return found;
}

std::vector<Ingredient> of_kind(std::string_view kind, const Base& base, const Target& target) {
  std::vector<Ingredient> found;
  std::string objection;
  for (const Technique& technique : techniques()) {
    try {
      if (technique.kind == kind) found.push_back(ingredient_for(technique, base, target));
    } catch (const Unsupported& failure) {
      // A reason with a next step is the one that the user can act on.
      if (objection.find('\n') == std::string::npos) objection = failure.what();
    }
  }
  if (found.empty()) throw Unsupported(objection);
  return found;
}

void require_all_classes(Trials& trials, const Technique& technique) {
  const auto& gap = trials.testbed().class_gap;
  if (!gap || !technique.fits_samples) return;
  const std::string risk =
      strf("{}, so {} could ruin the others unseen.", describe(*gap), technique.name);
  if (trials.job().options.max_drop) throw Unsupported(risk + "\nGive samples of every class.");
  trials.note("The drop may be too low: " + risk);
}

Version build_version(Trials& trials, Recipe recipe, const std::string& runtime,
                      const Settings& settings) {
  const Base& base = recipe.base;
  const bool restructured = recipe.find(Stage::structure) != nullptr;
  Candidate row{
      .name = base.name,
      .runtime = runtime,
      .settings = settings,
      .lossless = !restructured && !recipe.find(Stage::arithmetic) && settings.precision == "f32",
      .files = base.files,
      .encoder = base.encoder,
      .loses = restructured ? Loses::structure : Loses::precision};
  Version version;
  for (size_t graph = recipe.ingredients.empty() ? 0 : base.graphs.size(); graph-- > 0;) {
    Draft draft;
    row.name = join(apply_recipe(recipe, graph, draft), ", ");
    (graph == 0 ? row.files : row.encoder) =
        store_model(trials.job(), draft.model, draft.attention);
    row.float_layers = std::move(draft.float_layers);
    version.integer_work = std::move(draft.integer_work);
  }
  version.id = trials.add(std::move(row));
  version.recipe = std::move(recipe);
  return version;
}

Version add_version(Trials& trials, const Recipe& recipe, const std::string& runtime,
                    const Settings& settings) {
  try {
    return build_version(trials, recipe, runtime, settings);
  } catch (const Error& failure) {
    std::vector<std::string> names;
    for (const Ingredient& own : recipe.ingredients)
      names.emplace(names.begin(), own.technique->name);
    const bool lossless = !recipe.find(Stage::structure) && !recipe.find(Stage::arithmetic);
    return {trials.add_unbuilt(join(names, ", "), lossless, excuse(failure)), recipe};
  }
}

void require_placement(Runtime& runtime, const Candidate& candidate, const TensorMap& inputs) {
  if (!runtime.kernels(candidate.files.front(), candidate.settings, inputs, 0).empty()) return;
  throw RuntimeFailure(strf("{} takes none of its nodes.", candidate.runtime));
}

void inspect_kernels(Trials& trials, const Version& version) {
  const Id id = version.id;
  if (!trials.in_running(id) || trials.row(id).files.empty() || trials.row(id).integer_share)
    return;
  trials.attempt(id, [&] {
    Candidate& row = trials.row(id);
    Runtime& runtime = trials.runtime(row.runtime);
    const TensorMap inputs = trials.job().data.feed(trials.timed_calls(id).front());
    if (runtime.traits().on_gpu) return require_placement(runtime, row, inputs);
    if (!version.integer_work) return;
    const Work work = version.integer_work();
    const auto kernels = runtime.kernels(row.files.front(), row.settings, inputs, 0);
    double sum = 0;
    for (const Layer& layer : work.layers) {
      const auto integer = [&](const Kernel& kernel) { return runs_in_integers(layer, kernel); };
      if (std::ranges::any_of(kernels, integer)) sum += layer.multiplications;
    }
    row.integer_share = sum > 0 ? sum / work.multiplications : 0;
    if (sum == 0 && !trials.result().goal.by_size)
      trials.retire(id, Outcome::lost, "the runtime runs it in float");
  });
}

Worth worth_of_layers(Trials& trials, const Version& version) {
  Study& study = version.recipe.base.study();
  const bool rounded = version.recipe.find(Stage::arithmetic) != nullptr;
  if (study.by_size) {
    const LayerWorth weights = weight_counts(study.model);
    return {scaled(weights, rounded ? 1 : sizeof(float)),
            [=] { return scaled(weights, sizeof(float)); }};
  }
  const auto seconds_of = [&trials, &study, id = version.id](const fs::path& file) {
    return layer_seconds(trials, id, file, study);
  };
  LayerWorth own = seconds_of(fs::path(trials.row(version.id).files.front()));
  const double timed = sum_of(own);
  if (timed == 0) own = multiplication_counts(study.shared<Work>().layers);
  const double unit = trials.call_seconds(version.id) / sum_of(own);
  return {scaled(own, unit), [=, floats = version.recipe.base.files.front()] {
            return timed == 0 ? LayerWorth() : scaled(seconds_of(floats), unit);
          }};
}

}  // namespace burnish
