#include "burnish/techniques/layer_inputs.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "burnish/base/error.h"
#include "burnish/passes/fit/regression.h"
#include "burnish/passes/quantize/centre_inputs.h"

namespace burnish {
namespace {

// Rows wait until there are so many, since each batch is a pass over the whole covariance.
constexpr size_t kRowsAtOnce = 256;

class Moments {
 public:
  void add(const Tensor& value) {
    const auto width = static_cast<size_t>(value.shape().back());
    const auto values = value.values<float>();
    waiting_.columns = width;
    std::vector<float> energies;
    double logarithms = 0;
    for (size_t at = 0; at < values.size(); at += width) {
      const float* row = &values[at];
      energies.push_back(std::transform_reduce(row, row + width, row, 1e-30F));
      logarithms += std::log(energies.back());
    }
    if (!std::isfinite(logarithms)) return;
    const double most =
        kMostRowEnergy * std::exp(logarithms / static_cast<double>(energies.size()));
    for (size_t i = 0; i < energies.size(); ++i, ++rows_) {
      const double share = std::min(1.0, most / energies[i]);
      energy_ += share * energies[i];
      if (width > kMostFitColumns) continue;
      std::ranges::transform(
          values.subspan(i * width, width), waiting_.add_row().begin(),
          [factor = static_cast<float>(std::sqrt(share))](float x) { return factor * x; });
    }
    if (waiting_.rows >= kRowsAtOnce) flush();
  }

  void flush() {
    if (waiting_.rows == 0) return;
    if (sums_.rows == 0) sums_ = Matrix(waiting_.columns, waiting_.columns);
    add_gram(sums_, waiting_);
    waiting_ = {};
  }

  InputSpread spread() && {
    const auto rows = static_cast<double>(std::max<size_t>(rows_, 1));
    InputSpread spread{{}, energy_ / rows, energy_ / rows};
    const size_t width = sums_.rows;
    if (width == 0 || !(spread.plain_gain > 1e-20)) return spread;
    // With a mean variance of 1.
    const double unit = spread.plain_gain / static_cast<double>(width);
    for (float& sum : sums_.values) sum *= static_cast<float>(1 / (rows * unit));
    for (size_t i = 0; i < width; ++i) sums_(i, i) += ridge_for(rows_, width);
    spread.factor = cholesky(std::move(sums_));
    double gain = 0;
    for (size_t i = 0; i < width; ++i) gain += spread.factor(i, i) * spread.factor(i, i) * unit;
    spread.compensated_gain = std::min(gain, spread.plain_gain);
    return spread;
  }

 private:
  Matrix waiting_;
  Matrix sums_;
  size_t rows_ = 0;
  double energy_ = 0;
};

}  // namespace

std::map<std::string, InputSpread> spreads_of_inputs(const Model& model,
                                                     const std::vector<Layer>& layers,
                                                     Evaluator& evaluator, Watch& watch) {
  std::map<std::string, InputSpread> spreads;
  Model probe = model;
  probe.graph.outputs.clear();
  for (const Layer& layer : layers) {
    if (spreads.try_emplace(layer.input).second) probe.graph.outputs.push_back({layer.input});
  }
  remove_unused(probe.graph);
  const std::vector<std::string> names = names_of(probe.graph.outputs);
  std::vector<Moments> moments(names.size());
  const Evaluator::Runner run = evaluator.open(probe);
  watch.each("Observing the layers' inputs", evaluator.call_count(), [&](size_t call) {
    const TensorMap values = run(evaluator.call(call));
    for (size_t i = 0; i < names.size(); ++i) moments[i].add(values.at(names[i]).aligned());
  });
  for (Moments& own : moments) own.flush();
  in_blocks(
      names.size(), INFINITY,
      [&](size_t i, size_t) { spreads.at(names[i]) = std::move(moments[i]).spread(); }, 1);
  return spreads;
}

}  // namespace burnish
