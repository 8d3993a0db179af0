// Low-rank factors of large matrix products. A product has a knob, whose options keep fewer and
// fewer of the directions in which its outputs vary on the calibration set:
//
//   x W + b  ~  (x W U) U' + b + mean(x) W (I - U U')
//
// where U holds the leading eigenvectors of W' cov(x) W. No other factors of that rank have less
// squared error.

#include <algorithm>
#include <array>

#include "burnish/base/format.h"
#include "burnish/passes/analysis/operands.h"
#include "burnish/passes/fit/regression.h"
#include "burnish/techniques/plain_tuner.h"

namespace burnish {
namespace {

// Of the multiplications of the products that can be factored.
constexpr double kUsualFactorSaving = 0.1;
// The factors' multiplications, as shares of the product's.
constexpr std::array kFactorShares = {0.75, 0.6, 0.45, 0.33, 0.22, 0.14, 0.08};
constexpr size_t kRankBlock = 16;
constexpr size_t kLeastFactoredSide = 128;
constexpr size_t kMostFactoredSide = 1024;  // of the shorter one, which is decomposed
constexpr size_t kLowRankCheckRows = 768;
// The outputs are measured at the first rank with this error, or else at the last.
constexpr double kProbedRankError = 0.05;

struct Basis {
  Matrix directions;        // a row each, from the strongest on
  std::vector<float> mean;  // of x W
};

Basis fit_basis(Matrix inputs, const Matrix& weights) {
  const Standard standard = standardize(inputs);
  Matrix mean(1, weights.rows);
  mean.values = standard.means;
  Matrix scaled = weights;
  scale_rows(scaled, standard.spreads);
  // Rows with the outputs' covariance: one for each input if those are the fewer.
  const Matrix rows = weights.rows <= weights.columns
                          ? cross_product(cholesky(ridged_covariance(inputs)), scaled)
                          : cross_product(transposed(inputs), scaled);
  return {principal_directions(rows), product(mean, weights).values};
}

void write_factors(Model& model, const Regression& layer, const Basis& basis, size_t rank) {
  const Matrix second = select_rows(basis.directions, run_of(0, rank));
  const Matrix first = product(layer.weights(), transposed(second));
  Matrix mean(1, second.columns);
  mean.values = basis.mean;
  add_product(mean, -1, product(mean, transposed(second)), second);
  std::vector<float> bias = layer.bias();
  std::ranges::transform(bias, mean.values, bias.begin(), std::plus());

  const auto tensor = [](const Matrix& matrix) {
    return Tensor::of({static_cast<int64_t>(matrix.rows), static_cast<int64_t>(matrix.columns)},
                      matrix.values);
  };
  const Layer& own = layer.layer();
  Builder build(model);
  const auto multiply = [&](const std::string& name, const std::string& input, const Matrix& by) {
    const std::string output = build.fresh(name + "/product");
    return build.matmul(name, input, build.constant(own.weight, tensor(by)), output);
  };
  const std::string narrow = multiply(added_layer(own.name, "factor"), own.input, first);
  build.node("Add",
             {multiply(own.name, narrow, second),
              build.constant("bias", Tensor::of({std::ssize(bias)}, bias))},
             {}, build.redefine(own.sum));
  build.finish();
}

class LowRankTuner final : public Tuner {
 public:
  explicit LowRankTuner(Study& study) : study_(study), structure_(study.shared<Structure>()) {
    for (const Layer& layer : find_layers(study.model.graph, structure_.shapes)) {
      all_multiplications_ += layer.multiplications;
      if (!is_matrix_product(layer) || structure_.calls.fit == 0) continue;
      const Shape& shape = study.model.graph.constants.at(layer.weight).shape();
      const auto side = static_cast<size_t>(std::ranges::min(shape));
      if (side >= kLeastFactoredSide && side <= kMostFactoredSide &&
          static_cast<size_t>(std::ranges::max(shape)) <= kMostFitColumns)
        layers_.push_back(layer);
    }
  }

  double usual_gain() const override {
    const double share = sum_of(multiplication_counts(layers_)) / all_multiplications_;
    return structure_.is_worth_reducing && share > kUsualFactorSaving
               ? 1 + kUsualFactorSaving * share
               : 1;
  }

  std::optional<double> measure_seconds() const override {
    return static_cast<double>(layers_.size()) *
           (study_.load_seconds() +
            static_cast<double>(structure_.calls.check) * study_.call_seconds / 4);
  }

  // Where time is short, the early layers are skipped.
  std::vector<Knob> measure(const Worth& worth, double seconds) override {
    const double affordable = static_cast<double>(layers_.size()) * seconds / *measure_seconds();
    if (affordable < static_cast<double>(layers_.size())) {
      layers_.erase(layers_.begin(), layers_.end() - static_cast<ptrdiff_t>(affordable));
      study_.lacks_time_to("try factoring every layer");
    }
    Stepper stepper(*study_.evaluator, structure_.calls.fit + structure_.calls.check);
    std::vector<Knob> knobs;
    study_.watch.each("Measuring what ranks matter", layers_.size(), [&](size_t i) {
      knobs.push_back(knob_for(layers_[i], worth_of(worth.layers, layers_[i].name), stepper));
    });
    return knobs;
  }

  // Each layer is fitted to what the changed model feeds it.
  std::string apply(Draft& draft, const Choice& choice) override {
    Stepper stepper(*study_.evaluator, structure_.calls.fit);
    size_t factored = 0;
    study_.watch.each("Factoring", choice.size(), [&](size_t i) {
      const std::vector<Layer> now = find_layers(draft.model.graph, {});
      const auto found = std::ranges::find(now, layers_[i].name, &Layer::name);
      if (choice[i] == 0 || found == now.end()) return;
      const Regression layer(draft.model.graph, *found);
      const Basis basis = fit_basis(inputs_of(draft.model, layer, stepper).first, layer.weights());
      write_factors(draft.model, layer, basis,
                    std::min(rank_for(layer, kFactorShares[choice[i] - 1]), basis.directions.rows));
      draft.changed = draft.refitted = ++factored > 0;
    });
    return factored > 0 ? strf("{} low-rank", factored) : "";
  }

 private:
  static double cost_of_rank(const Regression& layer) {
    return 1 / static_cast<double>(layer.width()) + 1 / static_cast<double>(layer.outputs());
  }

  static size_t rank_for(const Regression& layer, double share) {
    return std::max(kRankBlock,
                    static_cast<size_t>(share / cost_of_rank(layer)) / kRankBlock * kRankBlock);
  }

  // On the calls that fit, and on those that check.
  std::pair<Matrix, Matrix> inputs_of(const Model& model, const Regression& layer,
                                      Stepper& stepper) const {
    const FitCalls calls = structure_.calls;
    std::pair<Matrix, Matrix> rows;
    const std::string& input = layer.layer().input;
    stepper.run(model, {{input}, layer.layer().node}, [&](size_t call, const TensorMap& values) {
      const bool fits = call < calls.fit;
      layer.sample_inputs(
          fits ? rows.first : rows.second, values.at(input),
          fits ? layer.rows_per_call(calls.fit) : 1 + kLowRankCheckRows / calls.check, call);
    });
    return rows;
  }

  // A rank's damage is the share of the variance that it loses on the calls that check, times what
  // such error does to the model's outputs at one rank.
  Knob knob_for(const Layer& own, double worth, Stepper& stepper) const {
    const Regression layer(study_.model.graph, own);
    auto [fit, check] = inputs_of(study_.model, layer, stepper);
    const Basis basis = fit_basis(std::move(fit), layer.weights());
    Matrix outputs = cross_product(transposed(check), layer.weights());
    Standard{basis.mean, std::vector(outputs.columns, 1.0F)}.apply(outputs);
    const Matrix along = cross_product(transposed(basis.directions), transposed(outputs));

    Knob knob = {{}};
    size_t probed_rank = 0;
    double probed_error = 0;
    for (double share : kFactorShares) {
      const size_t rank = std::min(rank_for(layer, share), along.rows);
      const Matrix kept = select_rows(along, run_of(0, rank));
      const double error = std::max(1e-6, 1 - dot(kept, kept) / (dot(outputs, outputs) + 1e-30));
      knob.push_back({worth * (1 - static_cast<double>(rank) * cost_of_rank(layer)), error});
      if (probed_error < kProbedRankError)
        std::tie(probed_rank, probed_error) = std::pair(rank, error);
    }
    Model probe = study_.model;
    write_factors(probe, layer, basis, probed_rank);
    const size_t first = structure_.calls.fit;
    std::vector<TensorMap> answers;
    stepper.run(
        probe, {names_of(probe.graph.outputs), 0, [&](size_t call) { return call >= first; }},
        [&](size_t, const TensorMap& values) { answers.push_back(outputs_among(values, probe)); });
    const double sensitivity = study_.damage(first, answers) / probed_error;
    for (Option& option : std::span(knob).subspan(1)) option.damage *= sensitivity;
    return knob;
  }

  Study& study_;
  const Structure& structure_;
  std::vector<Layer> layers_;  // one for each knob
  double all_multiplications_ = 0;
};

}  // namespace

std::shared_ptr<Tuner> low_rank(Study& study, const Target& /*target*/) {
  require(!study.generates, "the products of a graph with a cache are not factored.");
  return std::make_shared<LowRankTuner>(study);
}

}  // namespace burnish
