#include "burnish/techniques/int8_forms.h"

#include <algorithm>

#include "burnish/engine/maps/methods.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/passes/attention/attention.h"

namespace burnish {
namespace {

constexpr size_t kFormRounds = 2;
constexpr double kFormRoundSeconds = 0.6;  // in float
constexpr double kLeastFormCalls = 3;
constexpr double kMostFormCalls = 20;
// Of the time; fewer kernels than that tell too little of the machine.
constexpr double kLeastSteadyShare = 0.03;
// A form must be this much faster than a plainer one.
constexpr double kLeastExactSpeed = 1.03;
constexpr double kLeastCoarseSpeed = 1.08;

struct FormTrial {
  Int8Form form;
  bool is_exact = true;
  std::vector<double> seconds;  // by layer; infinite for one that did not run in this form
};

bool takes_winograd(const Model& model, const Layer& layer) {
  return layer.is_conv && engine::suits_winograd(model.graph.nodes[layer.node],
                                                 model.graph.constants.at(layer.weight).shape());
}

bool takes_form(const Model& model, const Layer& layer, const Int8Form& form) {
  if (!form.method.empty()) return takes_winograd(model, layer);
  return form == Int8Form() || has_long_spans(layer, model.graph.constants.at(layer.weight));
}

// Past the last, for a kernel that is no layer.
size_t layer_of(const Kernel& kernel, const std::vector<Layer>& layers) {
  const auto is_own = [&](const Layer& layer) { return kernel.names.at(0).ends_with(layer.tag); };
  return static_cast<size_t>(std::ranges::find_if(layers, is_own) - layers.begin());
}

// A machine's speed drifts between runs. The kernels that no form has changed show how much.
double drift_of(const std::vector<Kernel>& run, const std::vector<Kernel>& plain,
                const std::vector<Layer>& layers, const QuantizePlan& plan) {
  double now = 0;
  double then = 0;
  double all = 0;
  for (size_t k = 0; k < run.size() && run.size() == plain.size(); ++k) {
    all += plain[k].seconds;
    const size_t i = layer_of(run[k], layers);
    if (i < layers.size() && plan.forms[i] != Int8Form()) continue;
    now += run[k].seconds;
    then += plain[k].seconds;
  }
  return then > kLeastSteadyShare * all && now > 0 ? now / then : 1;
}

}  // namespace

bool has_coarse_forms(const Model& model, const Target& target) {
  return target.availability.int8_sum_span > 0 ||
         std::ranges::any_of(find_layers(model.graph, {}),
                             [&](const Layer& layer) { return takes_winograd(model, layer); });
}

TimedForms time_forms(Study& study, const Target& target, const Int8Version& version) {
  Quantizer& quantizer = *version.quantizer;
  const std::vector<Layer>& layers = quantizer.layers();
  std::vector<FormTrial> trials = {{}};
  if (target.availability.int8_sum_span > 0)
    trials.push_back({{.span = target.availability.int8_sum_span}, false});
  for (const engine::WinogradMethod& method : engine::kWinogradMethods)
    trials.push_back({{.method = std::string(method.name)}, method.is_exact});
  std::erase_if(trials, [&](const FormTrial& trial) {
    return std::ranges::none_of(layers, [&](const Layer& layer) {
      return takes_form(quantizer.model(), layer, trial.form);
    });
  });

  const TensorMap inputs = study.evaluator->call(0);
  const auto calls = static_cast<size_t>(
      std::clamp(kFormRoundSeconds / study.call_seconds, kLeastFormCalls, kMostFormCalls));
  ScratchFolder scratch;
  SharedWeightsWriter writer(scratch.path());
  const size_t runs = trials.size() > 1 ? kFormRounds * trials.size() : 0;
  for (FormTrial& trial : trials) trial.seconds.assign(layers.size(), INFINITY);
  std::vector<Kernel> first_run;
  study.watch.each("Timing each layer's methods", runs, [&](size_t run) {
    FormTrial& trial = trials[run % trials.size()];
    QuantizePlan plan = version.plan;
    plan.forms.clear();
    for (const Layer& layer : layers)
      plan.forms.push_back(takes_form(quantizer.model(), layer, trial.form) ? trial.form
                                                                            : Int8Form());
    const std::vector<Kernel> kernels = version.runtime->kernels(
        writer.write(lowered(quantizer.quantize(plan))), {study.threads}, inputs, calls);
    if (first_run.empty()) first_run = kernels;
    const double drift = drift_of(kernels, first_run, layers, plan);
    for (const Kernel& kernel : kernels) {
      const size_t i = layer_of(kernel, layers);
      if (i < layers.size() && plan.forms[i] == trial.form &&
          kernel.type.ends_with(trial.form.method))
        trial.seconds[i] = std::min(trial.seconds[i], kernel.seconds / drift);
    }
  });

  TimedForms timed;
  for (size_t i = 0; i < layers.size(); ++i) {
    const auto fastest = [&](const FormTrial* best, bool exact, double least_speed) {
      double bar = best->seconds[i] / least_speed;
      for (const FormTrial& trial : trials) {
        if (trial.is_exact != exact || !(trial.seconds[i] < bar)) continue;
        best = &trial;
        bar = trial.seconds[i];
      }
      return best;
    };
    const FormTrial* exact = fastest(&trials.front(), true, kLeastExactSpeed);
    const FormTrial* coarse = fastest(exact, false, kLeastCoarseSpeed);
    timed.exact.push_back(exact->form);
    timed.coarse.push_back(coarse->form);
    timed.coarse_speeds.push_back(coarse == exact ? 1 : exact->seconds[i] / coarse->seconds[i]);
  }
  return timed;
}

double form_timing_seconds(const Study& study) {
  return kFormRounds * (2 + engine::kWinogradMethods.size()) *
         (study.load_seconds() + kLeastFormCalls * study.call_seconds);
}

}  // namespace burnish
