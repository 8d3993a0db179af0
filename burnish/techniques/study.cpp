#include "burnish/techniques/study.h"

#include <algorithm>
#include <cmath>

#include "burnish/cost/multiplications.h"
#include "burnish/passes/analysis/operands.h"
#include "burnish/passes/attention/attention.h"

namespace burnish {
namespace {

constexpr double kMultiplicationsASecond = 4e10;  // of one thread
constexpr double kLoadedBytesASecond = 2e8;
constexpr double kLeastLoadSeconds = 0.1;

constexpr double kCheckShare = 0.3;
constexpr size_t kMostCheckCalls = 64;
// A pass over the calls that fit may take this share of the time limit.
constexpr double kFitShareOfTime = 0.02;
constexpr double kLeastFitCalls = 24;
constexpr double kLeastReducedMultiplications = 2e6;

}  // namespace

Study Study::of(Model other) const {
  Study study = *this;
  study.model = std::move(other);
  study.findings.clear();
  return study;
}

Reading Study::read(std::span<const Call> on, const std::vector<TensorMap>& outputs) const {
  const GateRules& rules = gate.rules();
  Tally tally(rules.metric, reference.data(), Loses::structure);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const TensorMap expected = reference.outputs(on[i]);
    if (!compare(outputs[i], expected, rules.metric).fault.empty())
      return {.distance = INFINITY, .forecast = {INFINITY, 1}};
    tally.add(outputs[i], expected, on[i]);
  }
  return tally.read(rules.budget, rules.held_out);
}

double Study::damage(size_t first, const std::vector<TensorMap>& outputs) const {
  return read(std::span(calls).subspan(first), outputs).distance;
}

double Study::load_seconds() const {
  return kLeastLoadSeconds + static_cast<double>(weight_bytes(model.graph)) / kLoadedBytesASecond;
}

double Study::planned_calls(const std::vector<Layer>& layers, double share) const {
  return share * time_limit * threads * kMultiplicationsASecond /
         (1 + sum_of(multiplication_counts(layers)));
}

Work::Work(const Model& model, Evaluator& evaluator) {
  const Model plain = lowered(model);
  shapes = product_shapes(plain, evaluator);
  layers = find_layers(model.graph, shapes);
  ProductCount count = count_products(plain, shapes, evaluator);
  multiplications = count.multiplications;
  uncounted = std::move(count.uncounted);
}

Structure::Structure(Study& study) : shapes(observed_shapes(study.model, *study.evaluator)) {
  const std::vector<Layer> layers = find_layers(study.model.graph, shapes);
  const auto all = static_cast<double>(study.calls.size());
  calls.check = std::min(kMostCheckCalls, static_cast<size_t>(std::ceil(kCheckShare * all)));
  calls.fit = static_cast<size_t>(
      std::min(all - static_cast<double>(calls.check),
               std::max(kLeastFitCalls, study.planned_calls(layers, kFitShareOfTime))));
  is_worth_reducing =
      study.by_size || sum_of(multiplication_counts(layers)) >= kLeastReducedMultiplications;
  // A bench runs the source only on the samples that it needs.
  study.reference.compute(study.calls);
}

double sum_of(const LayerWorth& worth) {
  double sum = 0;
  for (const auto& [name, own] : worth) sum += own;
  return sum;
}

double worth_of(const LayerWorth& worth, const std::string& layer) {
  const auto found = worth.find(layer);
  return found == worth.end() ? 0 : found->second;
}

LayerWorth weight_counts(const Model& model) {
  LayerWorth counts;
  for (const Layer& layer : find_layers(model.graph, {}))
    counts[layer.name] = static_cast<double>(model.graph.constants.at(layer.weight).size());
  return counts;
}

LayerWorth multiplication_counts(const std::vector<Layer>& layers) {
  LayerWorth counts;
  for (const Layer& layer : layers) counts[layer.name] += layer.multiplications;
  return counts;
}

}  // namespace burnish
