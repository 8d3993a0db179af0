#include "burnish/passes/quantize/centre_inputs.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include "burnish/base/random.h"
#include "burnish/engine/kernels/table.h"
#include "burnish/passes/analysis/layers.h"
#include "burnish/passes/analysis/operands.h"
#include "burnish/passes/tokens/positions.h"

namespace burnish {
namespace {

// A channel that was quiet in calibration may not stay so. This is a share of the median.
constexpr double kLeastSpread = 0.1;
// A row that all share is worth its own small product from this share of the weights' energy.
constexpr double kLeastCommon = 0.5;
constexpr double kLeastOutputs = 16;
constexpr size_t kLeastRotated = 16;
constexpr size_t kMostRotated = 128;

// The products that read one value.
struct Group {
  std::vector<Layer> layers;
  size_t channels = 0;
  size_t block = 0;  // of its rotation, if it has one
  std::vector<double> sums;
  std::vector<double> squares;
  double rows = 0;
};
using Groups = std::map<std::string, Group>;

// Visits a weight's elements in order, with their input and output.
template <typename Visit>
void each_weight(const Layer& layer, const Shape& shape, const Visit& visit) {
  size_t at = 0;
  for (size_t row = 0; std::cmp_less(row, shape[0]); ++row) {
    for (size_t column = 0; std::cmp_less(column, shape[1]); ++column, ++at) {
      visit(at, layer.outputs_first ? column : row, layer.outputs_first ? row : column);
    }
  }
}

// Takes out what all outputs' weights have in common, and returns it by input. If that is little,
// the weights stay, and it is empty.
std::vector<float> take_common(const Layer& layer, Tensor& weight) {
  auto* values = static_cast<float*>(weight.mutable_data());
  std::vector<double> means(static_cast<size_t>(weight.shape()[layer.outputs_first ? 1 : 0]));
  const auto outputs = static_cast<double>(weight.shape()[layer.outputs_first ? 0 : 1]);
  double energy = 0;
  each_weight(layer, weight.shape(), [&](size_t at, size_t in, size_t) {
    means[in] += values[at] / outputs;
    energy += static_cast<double>(values[at]) * values[at];
  });
  const double common =
      outputs * std::inner_product(means.begin(), means.end(), means.begin(), 0.0);
  if (outputs < kLeastOutputs || !(common > kLeastCommon * energy)) return {};
  const std::vector<float> row(means.begin(), means.end());
  each_weight(layer, weight.shape(), [&](size_t at, size_t in, size_t) { values[at] -= row[in]; });
  return row;
}

std::string vector_of(Builder& build, const std::string& hint, const std::vector<float>& values) {
  return build.constant(hint, Tensor::of<float>({std::ssize(values)}, values));
}

void centre_tables(Builder& build, const Graph& graph) {
  for (const Node& node : graph.nodes) {
    if (!node.is("Gather") || node.get<int64_t>("axis", 0) != 0) continue;
    const auto found = graph.constants.find(node.inputs[0]);
    if (found == graph.constants.end() || found->second.dtype() != DType::f32 ||
        found->second.rank() != 2)
      continue;
    const auto reads_it = [&](const Node& other) {
      return other.is("Gather") && other.inputs[0] == node.inputs[0];
    };
    if (std::ranges::count_if(graph.nodes, reads_it) > 1) continue;
    Tensor table = Tensor::copy(DType::f32, found->second.shape(), found->second.data());
    const std::vector<float> common = take_common({.outputs_first = true}, table);
    if (common.empty()) continue;
    const std::string rows =
        build.node("Gather", {build.constant(node.inputs[0] + "/centred", table), node.inputs[1]});
    build.node("Add", {rows, vector_of(build, "common", common)}, {},
               build.redefine(node.outputs[0]));
  }
}

void observe(const Model& model, Groups& groups, Evaluator& evaluator, size_t calls) {
  Model probe = with_last_positions(model);
  probe.graph.outputs.clear();
  Builder build(probe);
  for (const auto& [input, group] : groups) {
    const std::string rows = build.rows(input, static_cast<int64_t>(group.channels));
    const std::string energy =
        build.node("Add", {build.along("ReduceSumSquare", rows, {1}), build.scalar(1e-30F)});
    const std::string usual =
        build.node("Exp", {build.along("ReduceMean", build.node("Log", {energy}), {0})});
    const std::string most = build.node("Mul", {usual, build.scalar(kMostRowEnergy)});
    const std::string shares =
        build.node("Min", {build.node("Div", {most, energy}), build.scalar(1)});
    const std::string weighted = build.node("Mul", {rows, shares});
    for (const std::string& value : {weighted, build.node("Mul", {weighted, rows}), shares})
      probe.graph.outputs.push_back({build.collapse("ReduceSum", value, {0})});
  }
  remove_unused(probe.graph);
  evaluator.observe(probe, calls, [&](const TensorMap& outputs) {
    auto output = probe.graph.outputs.begin();
    for (auto& [input, group] : groups) {
      const auto sums = outputs.at((output++)->name).values<float>();
      const auto squares = outputs.at((output++)->name).values<float>();
      const double rows = outputs.at((output++)->name).to_doubles().at(0);
      if (!std::ranges::all_of(squares, [](float sum) { return std::isfinite(sum); })) continue;
      group.rows += rows;
      for (size_t k = 0; k < group.channels; ++k) {
        group.sums[k] += sums[k];
        group.squares[k] += squares[k];
      }
    }
  });
}

std::vector<double> floored(std::vector<double> values) {
  std::vector<double> sorted = values;
  const auto middle = sorted.begin() + std::ssize(sorted) / 2;
  std::ranges::nth_element(sorted, middle);
  const double least = *middle > 0 ? kLeastSpread * *middle : 1;
  for (double& value : values) value = std::max(value, least);
  return values;
}

// The inputs and the weights each take half of the unevenness.
std::vector<float> scales_for(const Group& group, const std::vector<float>& means,
                              const Graph& graph) {
  std::vector<double> spreads(group.channels);
  std::vector<double> norms(group.channels);
  for (const Layer& layer : group.layers) {
    const Tensor weight = graph.constants.at(layer.weight).aligned();
    const auto values = weight.values<float>();
    each_weight(layer, weight.shape(),
                [&](size_t at, size_t in, size_t) { norms[in] += values[at] * values[at]; });
  }
  for (size_t k = 0; k < group.channels; ++k) {
    const double mean = means[k];
    spreads[k] = std::sqrt(std::max(0.0, group.squares[k] / group.rows - mean * mean));
    norms[k] = std::sqrt(norms[k]);
  }
  spreads = floored(std::move(spreads));
  norms = floored(std::move(norms));
  std::vector<float> scales(group.channels);
  // With signs at random, no pattern in the channels matches a row of the rotation.
  Random random(group.channels);
  for (size_t k = 0; k < scales.size(); ++k) {
    const double sign = group.block > 0 && random.uniform() < 0.5 ? -1 : 1;
    scales[k] = static_cast<float>(sign * std::sqrt(spreads[k] / norms[k]));
  }
  return scales;
}

float rotation_factor(size_t block) { return 1 / std::sqrt(static_cast<float>(block)); }

// `matrices` has the constant for each size of block.
std::string write_rotation(Builder& build, const std::string& value, size_t block,
                           std::map<size_t, std::string>& matrices) {
  const auto side = static_cast<int64_t>(block);
  if (!matrices.contains(block)) {
    std::vector<float> signs(block * block);
    for (size_t i = 0; i < signs.size(); ++i)
      signs[i] = std::popcount(i / block & i % block) % 2 == 0 ? 1 : -1;
    matrices[block] = build.constant("hadamard", Tensor::of({side, side}, signs));
  }
  const std::string mixed = build.node("Gemm", {build.rows(value, side), matrices.at(block)},
                                       {{"alpha", rotation_factor(block)}});
  return build.node("Reshape", {mixed, build.node("Shape", {value})});
}

Tensor rotated_weights(const Layer& layer, Tensor weight, size_t block) {
  if (!layer.outputs_first) weight = transposed(weight);
  const auto inputs = static_cast<size_t>(weight.shape()[1]);
  auto* values = static_cast<float*>(weight.mutable_data());
  const auto rotate = engine::best_kernel_set().floats->rotate;
  for (float* row = values; row < values + weight.size(); row += inputs)
    rotate(row, block, rotation_factor(block), row, inputs);
  return layer.outputs_first ? weight : transposed(weight);
}

void rewrite(Builder& build, const Graph& graph, const std::string& input, const Group& group,
             std::map<size_t, std::string>& rotations) {
  std::vector<float> means(group.channels);
  for (size_t k = 0; k < means.size(); ++k)
    means[k] = static_cast<float>(group.sums[k] / group.rows);
  const std::vector<float> scales = scales_for(group, means, graph);
  std::vector<float> inverses = scales;
  for (float& inverse : inverses) inverse = 1 / inverse;
  std::string centred =
      build.node("Mul", {build.node("Sub", {input, vector_of(build, "means", means)}),
                         vector_of(build, "scales", inverses)});
  if (group.block > 0) centred = write_rotation(build, centred, group.block, rotations);

  for (const Layer& layer : group.layers) {
    const Tensor& old = graph.constants.at(layer.weight);
    Tensor weight = Tensor::copy(DType::f32, old.shape(), old.data());
    auto* values = static_cast<float*>(weight.mutable_data());
    std::vector<double> bias(weight.size() / group.channels);
    if (!layer.bias.empty()) bias = graph.constants.at(layer.bias).to_doubles();
    each_weight(layer, weight.shape(), [&](size_t at, size_t in, size_t out) {
      bias[out] += static_cast<double>(means[in]) * values[at];
      values[at] *= scales[in];
    });
    if (group.block > 0) weight = rotated_weights(layer, weight, group.block);
    const std::vector<float> common = take_common(layer, weight);
    std::string matrix = build.constant(layer.weight + "/scaled", std::move(weight));
    if (layer.outputs_first) matrix = build.transpose(matrix, {1, 0});
    const std::string product = build.matmul(build.fresh(layer.name), centred, matrix,
                                             build.fresh(layer.name + "/product"));
    std::vector<std::string> terms = {product,
                                      vector_of(build, "bias", {bias.begin(), bias.end()})};
    if (!common.empty()) {
      const std::string weighted = build.node("Mul", {centred, vector_of(build, "common", common)});
      terms = {build.node("Add", terms), build.along("ReduceSum", weighted, {-1})};
    }
    build.node("Add", terms, {}, build.redefine(layer.sum));
  }
}

}  // namespace

Model centre_inputs(const Model& model, Evaluator& evaluator, size_t calls, bool rotates) {
  Groups groups;
  for (const Layer& layer : find_layers(model.graph, {})) {
    if (!is_matrix_product(layer)) continue;
    Group& group = groups[layer.input];
    group.layers.push_back(layer);
    const Shape& shape = model.graph.constants.at(layer.weight).shape();
    group.channels = static_cast<size_t>(shape[layer.outputs_first ? 1 : 0]);
    const size_t block = std::min(size_t{1} << std::countr_zero(group.channels), kMostRotated);
    group.block = rotates && block >= kLeastRotated ? block : 0;
    group.sums = group.squares = std::vector<double>(group.channels);
  }
  if (groups.empty()) return model;
  observe(model, groups, evaluator, calls);
  Model centred = model;
  Builder build(centred);
  std::map<size_t, std::string> rotations;
  for (const auto& [input, group] : groups) {
    if (group.rows > 0) rewrite(build, model.graph, input, group, rotations);
  }
  centre_tables(build, model.graph);
  build.finish();
  return centred;
}

}  // namespace burnish
