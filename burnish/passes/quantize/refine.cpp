// The refinements of int8 that go through the model layer by layer.

#include <algorithm>
#include <cmath>

#include "burnish/passes/fit/regression.h"
#include "burnish/passes/fit/stepper.h"
#include "burnish/passes/quantize/quantize.h"

namespace burnish {
namespace {

// The mean of the rows of channel means.
class Means {
 public:
  void add(const Tensor& rows) {
    const Matrix matrix(rows);
    if (!std::ranges::all_of(matrix.values, [](float mean) { return std::isfinite(mean); })) return;
    rows_.columns = matrix.columns;
    for (size_t i = 0; i < matrix.rows; ++i)
      std::ranges::copy(matrix.row(i), rows_.add_row().begin());
  }
  std::vector<float> get() const { return column_means(rows_); }

 private:
  Matrix rows_;
};

}  // namespace

void Quantizer::compensate_rounding(std::vector<size_t> layers, Evaluator& evaluator, size_t calls,
                                    const std::function<void()>& after_layer) {
  std::ranges::sort(layers);
  Stepper stepper(evaluator, calls);
  for (size_t i : layers) {
    const Layer& layer = layers_[i];
    const auto regression =
        layer.is_recurrent ? std::nullopt : std::optional(Regression(model_.graph, layer));
    if (regression && regression->groups() == 1 && regression->width() <= kMostFitColumns) {
      Matrix rows;
      stepper.run(model_, {{layer.input}, layer.node}, [&](size_t call, const TensorMap& values) {
        regression->sample_inputs(rows, values.at(layer.input), regression->rows_per_call(calls),
                                  call);
      });
      const Standard standard = standardize(rows);
      Matrix factor = cholesky(ridged_covariance(rows));
      scale_rows(factor, standard.spreads);
      if (weights_[i].empty()) weights_of(i, Int8Form().span);
      for (auto& [span, weights] : weights_[i]) {
        weights = compensated(layer, model_.graph.constants.at(layer.weight), weights, factor,
                              calibration_.input_means[i]);
      }
    }
    after_layer();
  }
}

void Quantizer::correct_biases(const QuantizePlan& plan, Evaluator& evaluator, size_t calls,
                               const std::function<void()>& after_layer) {
  const auto probe_of = [&](Builder& build, size_t i) {
    return probe_means(build, layers_[i], layers_[i].sum,
                       std::ssize(weights_of(i, plan.form_of(i).span).scales));
  };
  Model exact = model_;
  exact.graph.outputs.clear();
  Builder build(exact);
  std::map<size_t, std::pair<std::string, Means>> wanted;
  for (size_t i = 0; i < layers_.size(); ++i) {
    if (plan.layers[i] == Precision::f32 || layers_[i].is_recurrent) continue;
    exact.graph.outputs.push_back({wanted[i].first = probe_of(build, i)});
  }
  if (wanted.empty()) return;
  remove_unused(exact.graph);
  evaluator.observe(exact, calls, [&](const TensorMap& outputs) {
    for (auto& [i, entry] : wanted) entry.second.add(outputs.at(entry.first));
  });

  Stepper stepper(evaluator, calls);
  for (const auto& [i, entry] : wanted) {
    Model model = quantize(plan);
    const auto& nodes = model.graph.nodes;
    const std::string& tag = layers_[i].tag;
    const auto own = static_cast<size_t>(
        std::ranges::find_if(
            nodes, [&](const Node& node) { return node.name.find(tag) != std::string::npos; }) -
        nodes.begin());
    Builder probes(model);
    const std::string probe = probe_of(probes, i);
    Means means;
    stepper.run(model, {{probe}, own},
                [&](size_t, const TensorMap& values) { means.add(values.at(probe)); });
    const std::vector<float> got = means.get();
    const std::vector<float> want = entry.second.get();
    if (got.size() == want.size()) {
      std::vector<double>& shifts = shifts_[i][plan.form_of(i).span];
      shifts.resize(got.size());
      for (size_t k = 0; k < got.size(); ++k) shifts[k] += want[k] - got[k];
    }
    after_layer();
  }
}

}  // namespace burnish
