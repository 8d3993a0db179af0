#pragma once

#include <vector>

#include "burnish/passes/analysis/layers.h"
#include "burnish/passes/fit/matrix.h"

// A layer as a linear regression: outputs = inputs * weights + bias, with a row for each position.
// A convolution's inputs have a column for each tap of each channel.

namespace burnish {

// Layers with more inputs to one output than this are not fitted.
inline constexpr size_t kMostFitColumns = 6144;

class Regression {
 public:
  Regression(const Graph& graph, const Layer& layer);

  const Layer& layer() const { return layer_; }
  size_t taps() const { return taps_; }
  // A grouped convolution is so many regressions side by side, each with `width` inputs.
  size_t groups() const { return groups_; }
  size_t width() const { return width_; }
  size_t outputs() const { return outputs_; }
  Positions inputs_of(size_t group) const;
  Positions outputs_of(size_t group) const;
  // How many rows are worth having from each of so many calls.
  size_t rows_per_call(size_t calls) const;

  // [width, outputs]
  Matrix weights() const;
  std::vector<float> bias() const;
  // Gives the layer new constants, and a bias if it had none.
  void store(Model& model, const Matrix& weights, const std::vector<float>& bias) const;

  // Append at most `most` rows. With the same `call` they pick the same positions.
  void sample_inputs(Matrix& rows, const Tensor& input, size_t most, size_t call) const;
  void sample_outputs(Matrix& rows, const Tensor& output, size_t most, size_t call) const;

 private:
  Node node_;
  Layer layer_;
  Tensor weight_;
  Tensor bias_;
  size_t outputs_;
  size_t width_;
  size_t groups_;
  size_t taps_;
};

// How some rows' columns were moved and scaled to a mean of 0 and a variance of about 1.
struct Standard {
  std::vector<float> means;
  std::vector<float> spreads;

  void apply(Matrix& rows) const;
};
Standard standardize(Matrix& rows);
std::vector<float> column_means(const Matrix& rows);
// Multiplies each row by its factor, or divides it.
void scale_rows(Matrix& matrix, const std::vector<float>& factors, bool divide = false);

// For standardized rows. The ridge grows where they are few for their width.
float ridge_for(size_t rows, size_t columns);
Matrix ridged_covariance(const Matrix& rows);

}  // namespace burnish
