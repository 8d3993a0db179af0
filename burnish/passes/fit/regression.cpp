#include "burnish/passes/fit/regression.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "burnish/base/random.h"
#include "burnish/passes/analysis/operands.h"

namespace burnish {
namespace {

constexpr size_t kMostRows = 16384;
constexpr size_t kMostElements = size_t{40} << 20;
constexpr float kLeastRidge = 0.003F;
constexpr float kRidgePerColumn = 0.3F;  // times columns over rows
// A channel that was all but silent here may speak on other samples.
constexpr double kLeastVarianceShare = 0.01;

// One from each of `most` equal stretches.
Positions pick(size_t available, size_t most, size_t call) {
  if (available <= most) return run_of(0, available);
  Random random(call);
  Positions picked(most);
  for (size_t i = 0; i < most; ++i) {
    const size_t first = i * available / most;
    picked[i] = first + random.below((i + 1) * available / most - first);
  }
  return picked;
}

// A convolution along one axis of its input.
struct Sweep {
  int64_t size;
  int64_t kernel;
  int64_t stride;
  int64_t dilation;
  int64_t before = 0;
  int64_t steps = 0;
};

std::vector<Sweep> sweeps_of(const Node& conv, const Shape& input, const Shape& weight) {
  const size_t axes = input.size() - 2;
  const Ints strides = conv.get<Ints>("strides", Ints(axes, 1));
  const Ints dilations = conv.get<Ints>("dilations", Ints(axes, 1));
  const Ints pads = conv.get<Ints>("pads", Ints(2 * axes));
  const std::string mode = conv.get<std::string>("auto_pad", "");
  std::vector<Sweep> sweeps;
  for (size_t i = 0; i < axes; ++i) {
    Sweep sweep{input[i + 2], weight[i + 2], strides[i], dilations[i], pads[i]};
    const int64_t reach = (sweep.kernel - 1) * sweep.dilation + 1;
    sweep.steps = (sweep.size + pads[i] + pads[i + axes] - reach) / sweep.stride + 1;
    if (mode.starts_with("SAME")) {
      sweep.steps = (sweep.size + sweep.stride - 1) / sweep.stride;
      const int64_t all =
          std::max<int64_t>(0, (sweep.steps - 1) * sweep.stride + reach - sweep.size);
      sweep.before = mode == "SAME_UPPER" ? all / 2 : all - all / 2;
    }
    sweeps.push_back(sweep);
  }
  return sweeps;
}

// Where a tap reads within one channel at that output position; negative on padding.
int64_t offset_of(const std::vector<Sweep>& sweeps, int64_t position, int64_t tap) {
  int64_t offset = 0;
  int64_t stride = 1;
  for (size_t i = sweeps.size(); i-- > 0;) {
    const Sweep& sweep = sweeps[i];
    const int64_t at =
        position % sweep.steps * sweep.stride - sweep.before + tap % sweep.kernel * sweep.dilation;
    if (at < 0 || at >= sweep.size) return -1;
    offset += at * stride;
    stride *= sweep.size;
    position /= sweep.steps;
    tap /= sweep.kernel;
  }
  return offset;
}

// For a tensor [samples, columns, positions].
void sample(Matrix& rows, const Tensor& tensor, size_t positions, size_t most, size_t call) {
  if (tensor.size() == 0) return;
  const auto values = tensor.values<float>();
  for (size_t picked : pick(values.size() / rows.columns, most, call)) {
    size_t at = picked / positions * positions * rows.columns + picked % positions;
    for (float& value : rows.add_row()) value = values[std::exchange(at, at + positions)];
  }
}

size_t positions_of(const Shape& shape) {
  return static_cast<size_t>(element_count({shape.begin() + 2, shape.end()}));
}

}  // namespace

Regression::Regression(const Graph& graph, const Layer& layer)
    : node_(graph.nodes[layer.node]),
      layer_(layer),
      weight_(graph.constants.at(layer.weight)),
      bias_(layer.bias.empty() ? Tensor() : graph.constants.at(layer.bias)),
      outputs_(static_cast<size_t>(weight_.shape()[layer.outputs_first ? 0 : 1])),
      width_(weight_.size() / outputs_),
      groups_(static_cast<size_t>(node_.get<int64_t>("group", 1))),
      taps_(positions_of(weight_.shape())) {}

Positions Regression::inputs_of(size_t group) const { return run_of(group * width_, width_); }

Positions Regression::outputs_of(size_t group) const {
  return run_of(group * outputs_ / groups_, outputs_ / groups_);
}

size_t Regression::rows_per_call(size_t calls) const {
  const size_t widest = std::max(width_ * groups_, outputs_);
  const size_t rows = std::min(kMostRows, kMostElements / widest);
  return std::max<size_t>(1, rows / calls);
}

Matrix Regression::weights() const {
  const Matrix stored(weight_);
  return layer_.outputs_first ? transposed(stored) : stored;
}

std::vector<float> Regression::bias() const {
  return layer_.bias.empty() ? std::vector<float>(outputs_) : bias_.to_floats();
}

void Regression::store(Model& model, const Matrix& weights, const std::vector<float>& bias) const {
  Builder build(model);
  auto& nodes = model.graph.nodes;
  const auto own = making(model.graph, node_.outputs[0]);
  const bool outputs_first = layer_.is_conv || node_.get<int64_t>("transB", 0) != 0;
  Shape shape = weight_.shape();
  if (outputs_first != layer_.outputs_first) std::swap(shape[0], shape[1]);
  own->inputs[1] = build.constant(
      layer_.weight, Tensor::of(shape, (outputs_first ? transposed(weights) : weights).values));
  const std::string added = build.constant("bias", Tensor::of<float>({std::ssize(bias)}, bias));
  if (layer_.sum != node_.outputs[0]) {
    making(model.graph, layer_.sum)->inputs = {node_.outputs[0], added};
  } else if (!node_.is("MatMul")) {
    own->inputs.resize(2);
    own->inputs.push_back(added);
  } else {
    own->outputs[0] = build.fresh(layer_.sum);
    nodes.insert(own + 1, {"Add", {own->outputs[0], added}, {layer_.sum}});
  }
}

void Regression::sample_inputs(Matrix& rows, const Tensor& input, size_t most, size_t call) const {
  rows.columns = width_ * groups_;
  if (!layer_.is_conv) return sample(rows, input.aligned(), 1, most, call);
  const Tensor aligned = input.aligned();
  const auto values = aligned.values<float>();
  const std::vector<Sweep> sweeps = sweeps_of(node_, input.shape(), weight_.shape());
  size_t positions = 1;
  for (const Sweep& sweep : sweeps) positions *= static_cast<size_t>(sweep.steps);
  const size_t plane = positions_of(input.shape());
  const size_t channels = rows.columns / taps_;
  for (size_t picked : pick(static_cast<size_t>(input.shape()[0]) * positions, most, call)) {
    const auto row = rows.add_row();
    const float* image = values.data() + picked / positions * channels * plane;
    for (size_t tap = 0; tap < taps_; ++tap) {
      const int64_t offset =
          offset_of(sweeps, static_cast<int64_t>(picked % positions), static_cast<int64_t>(tap));
      for (size_t k = 0; offset >= 0 && k < channels; ++k)
        row[k * taps_ + tap] = image[k * plane + offset];
    }
  }
}

void Regression::sample_outputs(Matrix& rows, const Tensor& output, size_t most,
                                size_t call) const {
  rows.columns = static_cast<size_t>(layer_.is_conv ? output.shape()[1] : output.shape().back());
  sample(rows, output.aligned(), layer_.is_conv ? positions_of(output.shape()) : 1, most, call);
}

std::vector<float> column_means(const Matrix& rows) {
  std::vector<double> sums(rows.columns);
  for (size_t i = 0; i < rows.rows; ++i) {
    for (size_t k = 0; k < rows.columns; ++k) sums[k] += rows(i, k);
  }
  std::vector<float> means(rows.columns);
  for (size_t k = 0; k < rows.columns; ++k) {
    means[k] = static_cast<float>(sums[k] / static_cast<double>(std::max<size_t>(rows.rows, 1)));
  }
  return means;
}

void Standard::apply(Matrix& rows) const {
  for (size_t i = 0; i < rows.rows; ++i) {
    for (size_t k = 0; k < rows.columns; ++k) rows(i, k) = (rows(i, k) - means[k]) / spreads[k];
  }
}

Standard standardize(Matrix& rows) {
  Standard standard{column_means(rows)};
  std::vector<double> squares(rows.columns);
  for (size_t i = 0; i < rows.rows; ++i) {
    for (size_t k = 0; k < rows.columns; ++k) {
      const double away = rows(i, k) - standard.means[k];
      squares[k] += away * away;
    }
  }
  std::vector<double> sorted = squares;
  std::erase_if(sorted, [](double square) { return !(square > 0); });
  std::ranges::sort(sorted);
  const double floor = sorted.empty() ? 1 : kLeastVarianceShare * sorted[sorted.size() / 2];
  for (double square : squares) {
    const double variance = (square + floor) / static_cast<double>(std::max<size_t>(rows.rows, 1));
    standard.spreads.push_back(std::max(static_cast<float>(std::sqrt(variance)), 1e-18F));
  }
  standard.apply(rows);
  return standard;
}

void scale_rows(Matrix& matrix, const std::vector<float>& factors, bool divide) {
  for (size_t i = 0; i < matrix.rows; ++i) {
    const float factor = divide ? 1 / factors[i] : factors[i];
    for (float& value : matrix.row(i)) value *= factor;
  }
}

float ridge_for(size_t rows, size_t columns) {
  return kLeastRidge + kRidgePerColumn * static_cast<float>(columns) /
                           static_cast<float>(std::max<size_t>(rows, 1));
}

Matrix ridged_covariance(const Matrix& rows) {
  Matrix covariance = cross_product(rows, rows);
  const auto count = static_cast<float>(std::max<size_t>(rows.rows, 1));
  for (float& value : covariance.values) value /= count;
  const float ridge = ridge_for(rows.rows, rows.columns);
  for (size_t i = 0; i < rows.columns; ++i) covariance(i, i) += ridge;
  return covariance;
}

}  // namespace burnish
