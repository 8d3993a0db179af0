#pragma once

#include <vector>

#include "burnish/passes/fit/regression.h"
#include "burnish/passes/prune/couplings.h"

namespace burnish {

// Removes units from the inputs of some layers, those of least optimal-brain-surgeon saliency
// first, and keeps the remaining weights at their least-squares best.
class Surgeon {
 public:
  // `fit` and `check` are rows of the layer's inputs, and `units` those of its input channels.
  void add(const Regression& regression, const Units& units, Matrix fit, const Matrix& check);

  // Removes so many of these units, and returns them in that order.
  Units remove(const Units& among, size_t count);
  // On the check rows: each layer's squared error over its outputs' variance, summed.
  double error() const;
  // Gives the layers their present weights, with zeros for what was removed.
  void store(Model& model) const;

  // One layer, or one group of a convolution. Its inputs are standardized.
  struct Problem {
    Units units;  // by remaining column
    Positions columns;
    Matrix inverse;  // of their covariance
    Matrix weights;
    Matrix check;
    Matrix errors;
    double importance = 1;
  };

 private:
  struct Origin {
    size_t regression;
    size_t group;
    Standard standard;
  };

  std::vector<Regression> regressions_;
  std::vector<Problem> problems_;
  std::vector<Origin> origins_;  // by problem
};

}  // namespace burnish
