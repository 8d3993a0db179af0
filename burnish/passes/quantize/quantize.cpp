#include "burnish/passes/quantize/quantize.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "burnish/ir/validate.h"
#include "burnish/passes/analysis/operands.h"
#include "burnish/passes/quantize/dynamic.h"
#include "burnish/passes/quantize/nan_guard.h"
#include "burnish/passes/quantize/placement.h"
#include "burnish/passes/quantize/recurrent.h"

namespace burnish {
namespace {

// Half of int32's range is left for the sum of the products.
constexpr double kLargestBias = 1 << 30;
constexpr size_t kLeastTableSize = 1 << 14;

Tensor vector_of(const std::vector<float>& values) {
  return Tensor::of<float>({std::ssize(values)}, values);
}

bool looks_up_rows(const Node& node) {
  return node.is("Gather") && node.get<int64_t>("axis", 0) == 0;
}

}  // namespace

// One pass over the nodes, which writes them again with the plan's layers in int8.
class Quantizer::Rewrite {
 public:
  Rewrite(Quantizer& quantizer, const QuantizePlan& plan)
      : quantizer_(quantizer),
        plan_(plan),
        source_(quantizer.model_.graph),
        index_(source_),
        result_(quantizer.model_),
        build_(result_),
        placements_(place_quantizers(source_, quantizer.layers_, quantizer.calibration_, plan)) {}

  Model run() && {
    result_.graph.nodes.clear();
    std::map<size_t, size_t> layer_at;
    std::set<std::string> sums;
    for (size_t i = 0; i < plan_.layers.size(); ++i) {
      if (plan_.layers[i] == Precision::f32) continue;
      layer_at[quantizer_.layers_[i].node] = i;
      sums.insert(quantizer_.layers_[i].sum);
    }
    store_tables(layer_at);

    for (size_t i = 0; i < source_.nodes.size(); ++i) {
      const Node& node = source_.nodes[i];
      if (const auto layer = layer_at.find(i); layer != layer_at.end()) {
        write_layer(node, layer->second);
      } else if (looks_up_rows(node) && tables_.contains(node.inputs[0])) {
        write_lookup(node);
      } else if (!node.is("Add") || !sums.contains(node.outputs[0])) {
        write_node(node);
      }
    }
    remove_unused(result_.graph);
    if (plan_.keeps_nan) guard_against_nan(result_);
    validate(result_);
    return std::move(result_);
  }

 private:
  struct Table {
    std::string values;
    std::string scales;  // a column
  };

  const Int8Weights& weights_of(size_t i) {
    return quantizer_.weights_of(i, plan_.form_of(i).span);
  }

  Int8Weights requantize(size_t i, std::span<const float> least_scales) const {
    const Layer& layer = quantizer_.layers_[i];
    return quantize_weights(layer, source_.constants.at(layer.weight),
                            quantizer_.calibration_.input_means[i], least_scales);
  }

  // Layers that share a weight share its int8 form.
  std::string store(const Layer& layer, const Tensor& values) {
    auto& copies = stored_[layer.weight];
    for (const std::string& name : copies) {
      if (result_.graph.constants.at(name) == values) return name;
    }
    return copies.emplace_back(build_.constant(layer.weight + "/int8", values));
  }

  // An embedding that is also a layer's weight is looked up in the int8 copy, and the float one
  // goes.
  void store_tables(const std::map<size_t, size_t>& layer_at) {
    std::set<std::string> looked_up;
    for (const Node& node : source_.nodes) {
      if (looks_up_rows(node)) looked_up.insert(node.inputs[0]);
    }
    for (const auto& [node, i] : layer_at) {
      const Layer& layer = quantizer_.layers_[i];
      if (layer.is_conv || !layer.outputs_first || !looked_up.contains(layer.weight)) continue;
      store_table(layer, weights_of(i));
    }
    for (const std::string& name : looked_up) {
      const Tensor* table =
          plan_.tables && !tables_.contains(name) ? index_.constant(name) : nullptr;
      const auto only_looks_up = [](const Node* node) { return looks_up_rows(*node); };
      if (!table || table->dtype() != DType::f32 || table->rank() != 2 ||
          table->size() < kLeastTableSize ||
          !std::ranges::all_of(index_.readers(name), only_looks_up)) {
        continue;
      }
      const Layer rows{.weight = name};
      store_table(rows, quantize_weights(rows, *table, std::vector<double>(table->shape()[1])));
    }
  }

  void store_table(const Layer& layer, const Int8Weights& weights) {
    const Tensor column = vector_of(weights.scales).reshaped({std::ssize(weights.scales), 1});
    tables_[layer.weight] = {store(layer, weights.values),
                             build_.constant(layer.weight + "/scales", column)};
  }

  void write_lookup(const Node& node) {
    const Table& table = tables_.at(node.inputs[0]);
    const std::string rows = build_.node("Gather", {table.values, node.inputs[1]});
    const std::string floats = build_.cast(rows, DType::f32);
    write_node(
        {"Mul", {floats, build_.node("Gather", {table.scales, node.inputs[1]})}, node.outputs});
  }

  std::string round_trip(const std::string& value, const Grid& grid, const std::string& output) {
    const auto steps = static_cast<float>(std::max<int>(grid.zero_point, 255 - grid.zero_point));
    const std::string scale = build_.constant(
        value + "/scale", Tensor::scalar(plan_.symmetric ? grid.scale * steps / 127 : grid.scale));
    const std::string zero =
        build_.constant(value + "/zero", plan_.symmetric ? Tensor::scalar<int8_t>(0)
                                                         : Tensor::scalar(grid.zero_point));
    const std::string bytes =
        build_.node("QuantizeLinear", {value, scale, zero}, {}, build_.fresh(value + "/u8"));
    return build_.node("DequantizeLinear", {bytes, scale, zero}, {}, output);
  }

  std::string rounded(const std::string& value) {
    const Placement& placement = placements_.at(value);
    if (placement.for_all) return value;
    std::string& name = rounded_[value];
    if (name.empty()) name = round_trip(value, placement.grid, build_.fresh(value + "/rounded"));
    return name;
  }

  void write_node(Node node) {
    for (std::string& input : node.inputs) {
      const auto placed = placements_.find(input);
      const bool may_round = node.is("Add") || (plan_.fused_maps && node.is("Mul"));
      if (may_round && placed != placements_.end() && placed->second.for_residuals) {
        input = rounded(input);
      }
    }
    std::map<std::string, std::string> renamed;
    for (std::string& output : node.outputs) {
      const auto placed = placements_.find(output);
      if (placed == placements_.end() || !placed->second.for_all) continue;
      output = renamed[placed->first] = build_.fresh(output + "/float");
    }
    build_.append(std::move(node));
    for (const auto& [value, exact] : renamed) round_trip(exact, placements_.at(value).grid, value);
  }

  std::vector<float> bias_of(size_t i, const Int8Weights& weights) const {
    const Layer& layer = quantizer_.layers_[i];
    std::vector<float> bias(weights.scales.size());
    if (!layer.bias.empty()) bias = source_.constants.at(layer.bias).to_floats();
    for (size_t k = 0; k < bias.size(); ++k) bias[k] += static_cast<float>(weights.correction[k]);
    const std::vector<double>& shifts = quantizer_.shifts_[i][plan_.form_of(i).span];
    for (size_t k = 0; k < shifts.size(); ++k) bias[k] += static_cast<float>(shifts[k]);
    return bias;
  }

  std::string dequantize(const Layer& layer, const std::string& values,
                         const std::vector<float>& scales, DType dtype, int64_t axis) {
    const Tensor zeros = vector_of(std::vector<float>(scales.size())).cast(dtype);
    return build_.node("DequantizeLinear",
                       {values, build_.constant(layer.tag + "scales", vector_of(scales)),
                        build_.constant(layer.tag + "zeros", zeros)},
                       {{"axis", axis}});
  }

  void write_layer(const Node& node, size_t i) {
    const Layer& layer = quantizer_.layers_[i];
    if (layer.is_recurrent) {
      write_int8_lstm(build_, node, source_, name_for(layer));
      result_.opsets.try_emplace("com.microsoft", 1);
      return;
    }
    if (plan_.as_convolutions && plan_.layers[i] == Precision::static_int8 && !layer.is_conv &&
        (layer.input_rank == 3 || layer.input_rank == 4) && !tables_.contains(layer.weight)) {
      write_as_convolution(i);
      return;
    }
    if (layer.is_conv && (plan_.symmetric || plan_.fused_maps)) {
      write_with_float_bias(node, i);
      return;
    }
    if (layer.is_conv) {
      write_with_integer_bias(node, i);
      return;
    }
    // ONNX Runtime would join the product and a float bias into a Gemm that it runs in float.
    if (plan_.layers[i] == Precision::static_int8 && layer.input_rank == 2 && !plan_.symmetric) {
      const auto transposes = static_cast<int64_t>(layer.outputs_first);
      write_with_integer_bias({"Gemm", {}, {layer.sum}, {{"transB", transposes}}}, i);
      return;
    }
    const Int8Weights& weights = weights_of(i);
    std::string matrix;
    if (layer.outputs_first && tables_.contains(layer.weight)) {
      matrix = build_.node("Transpose", {tables_.at(layer.weight).values});
    } else {
      matrix = store(layer, layer.outputs_first ? transposed(weights.values) : weights.values);
    }
    Tensor bias = vector_of(bias_of(i, weights));
    if (plan_.layers[i] == Precision::dynamic_int8) {
      QuantizedRows& rows = rows_[layer.input];
      if (rows.bytes.empty()) rows = quantize_rows(build_, layer.input, index_);
      write_node(write_dynamic_product(
          build_, rows,
          {name_for(layer), layer.tag, matrix, vector_of(weights.scales), bias, layer.sum}));
      return;
    }
    const std::string product = build_.fresh(layer.tag + "product");
    const std::string floats = dequantize(layer, matrix, weights.scales, DType::i8, 1);
    build_.append({"MatMul", {rounded(layer.input), floats}, {product}, {}, name_for(layer)});
    // With fixed shapes it does the same at any rank, unless the bias has more than two axes.
    if (layer.input_rank > 2) bias = bias.reshaped({1, 1, std::ssize(weights.scales)});
    write_node({"Add", {product, build_.constant(layer.tag + "bias", bias)}, {layer.sum}});
  }

  // Integer convolutions keep their channels last, so the transposes move no data.
  void write_as_convolution(size_t i) {
    const Layer& layer = quantizer_.layers_[i];
    const Int8Weights& weights = weights_of(i);
    const Tensor matrix = layer.outputs_first ? weights.values : transposed(weights.values);
    const Tensor filters = matrix.reshaped({matrix.shape()[0], matrix.shape()[1], 1, 1});
    std::string& image = images_[layer.input];
    if (image.empty()) {
      image = rounded(layer.input);
      if (layer.input_rank == 3) image = build_.along("Unsqueeze", image, {1});
      image = build_.transpose(image, {0, 3, 1, 2});
    }
    const std::string product = build_.fresh(layer.tag + "product");
    build_.append({"Conv",
                   {image, dequantize(layer, store(layer, filters), weights.scales, DType::i8, 0),
                    build_.constant(layer.tag + "bias", vector_of(bias_of(i, weights)))},
                   {product},
                   {},
                   name_for(layer)});
    const std::string sum = build_.transpose(product, {0, 2, 3, 1});
    write_node({"Identity",
                {layer.input_rank == 3 ? build_.along("Squeeze", sum, {1}) : sum},
                {layer.sum}});
  }

  // The bias is an int32 on the grid of the products. Where it would not fit, the weights' scale
  // widens: such weights are too small to matter beside it.
  void write_with_integer_bias(Node node, size_t i) {
    const Layer& layer = quantizer_.layers_[i];
    const float input_scale = placements_.at(layer.input).grid.scale;
    Int8Weights weights = weights_of(i);
    std::vector<float> least_scales = bias_of(i, weights);
    for (float& scale : least_scales) {
      scale = static_cast<float>(std::abs(scale) / (kLargestBias * input_scale));
    }
    if (!std::ranges::equal(least_scales, weights.scales, std::less_equal())) {
      weights = requantize(i, least_scales);
    }

    std::vector<float> scales = weights.scales;
    std::vector<float> steps = bias_of(i, weights);
    for (size_t k = 0; k < scales.size(); ++k) {
      scales[k] *= input_scale;
      steps[k] = std::rint(steps[k] / scales[k]);
    }
    const std::string bias = build_.constant(layer.tag + "bias", vector_of(steps).cast(DType::i32));
    node.inputs = {rounded(layer.input),
                   dequantize(layer, store(layer, weights.values), weights.scales, DType::i8,
                              layer.outputs_first ? 0 : 1),
                   dequantize(layer, bias, scales, DType::i32, 0)};
    node.name = name_for(layer);
    write_node(std::move(node));
  }

  void write_with_float_bias(Node node, size_t i) {
    const Layer& layer = quantizer_.layers_[i];
    const Int8Weights& weights = weights_of(i);
    node.inputs = {rounded(layer.input),
                   dequantize(layer, store(layer, weights.values), weights.scales, DType::i8, 0),
                   build_.constant(layer.tag + "bias", vector_of(bias_of(i, weights)))};
    node.name = name_for(layer);
    node.method = plan_.form_of(i).method;
    write_node(std::move(node));
  }

  std::string name_for(const Layer& layer) { return build_.fresh(layer.name + layer.tag); }

  Quantizer& quantizer_;
  const QuantizePlan& plan_;
  const Graph& source_;
  const GraphIndex index_;
  Model result_;
  Builder build_;
  std::map<std::string, Placement> placements_;
  std::map<std::string, std::string> rounded_;              // by activation
  std::map<std::string, std::string> images_;               // likewise, with the channels second
  std::map<std::string, QuantizedRows> rows_;               // likewise, for dynamic layers
  std::map<std::string, std::vector<std::string>> stored_;  // by float weight
  std::map<std::string, Table> tables_;                     // likewise
};

Model Quantizer::quantize(const QuantizePlan& plan) { return Rewrite(*this, plan).run(); }

}  // namespace burnish
