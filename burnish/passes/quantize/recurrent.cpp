#include "burnish/passes/quantize/recurrent.h"

#include "burnish/passes/analysis/operands.h"
#include "burnish/passes/quantize/dynamic.h"
#include "burnish/passes/quantize/weights.h"

namespace burnish {
namespace {

constexpr size_t kSequence = 0;
constexpr size_t kLengths = 4;
constexpr size_t kFirstHidden = 5;
constexpr size_t kFirstCell = 6;
constexpr size_t kPlainInputs = 8;

void store_int8_weights(Builder& build, Node& lstm, const Graph& source, const std::string& name) {
  lstm.inputs.resize(kPlainInputs);
  for (const size_t input : {1, 2}) {
    // From [directions, gates, inputs] to [directions, inputs, gates].
    const Tensor& weight = source.constants.at(lstm.inputs[input]);
    const Shape shape = weight.shape();
    std::vector<Tensor> values;
    std::vector<Tensor> scales;
    for (int64_t direction = 0; direction < shape[0]; ++direction) {
      const Int8Weights own =
          quantize_weights({}, weight.rows(direction, 1).reshaped({shape[1], shape[2]}),
                           std::vector<double>(shape[2]));
      values.push_back(transposed(own.values));
      scales.push_back(Tensor::of({shape[1]}, own.scales));
    }
    const Tensor zeros = Tensor::of({shape[0], shape[1]}, std::vector<int8_t>(shape[0] * shape[1]));
    lstm.inputs[input] = build.constant(name + "weights", stack(values));
    lstm.inputs.push_back(build.constant(name + "scales", stack(scales)));
    lstm.inputs.push_back(build.constant(name + "zeros", zeros));
  }
}

// Steps beyond a sample's length may hold anything, and must not widen its range.
std::string without_unread_steps(Builder& build, const std::string& steps,
                                 const std::string& lengths) {
  const std::string count = build.node("Gather", {build.node("Shape", {steps}), build.integer(0)});
  const std::string times = build.node("Range", {build.integer(0), count, build.integer(1)});
  const std::string is_read =
      build.node("Less", {build.reshape(times, {-1, 1, 1}),
                          build.reshape(build.cast(lengths, DType::i64), {1, -1, 1})});
  return build.node("Where", {is_read, steps, build.scalar(0)});
}

}  // namespace

void write_int8_lstm(Builder& build, Node lstm, const Graph& source, const std::string& name) {
  store_int8_weights(build, lstm, source, name);
  lstm.op = "DynamicQuantizeLSTM";
  lstm.domain = "com.microsoft";
  lstm.name = name;
  lstm.attributes.erase("layout");
  if (lstm.has_input(kLengths))
    lstm.inputs[kSequence] =
        without_unread_steps(build, lstm.inputs[kSequence], lstm.inputs[kLengths]);
  // [1, batch, 1], which also broadcasts to the outputs of rank 4.
  std::string spoiled = nan_unless_finite(build, lstm.inputs[kSequence], {0, 2});
  if (lstm.has_input(kFirstHidden)) {
    spoiled =
        build.node("Add", {spoiled, nan_unless_finite(build, lstm.inputs[kFirstHidden], {0, 2})});
  }

  const size_t outside = build.node_count();
  Node scan{.op = "Scan", .name = name};
  Graph body{.name = name};
  Ints input_axes;
  for (const size_t i : {kSequence, kLengths, kFirstHidden, kFirstCell}) {
    if (!lstm.has_input(i)) continue;
    const bool is_length = i == kLengths;
    scan.inputs.push_back(lstm.inputs[i]);
    input_axes.push_back(is_length ? 0 : 1);
    body.inputs.push_back({build.fresh("sample"), is_length ? DType::i32 : DType::f32,
                           std::vector<Dim>(is_length ? 0 : 2)});
    lstm.inputs[i] = build.along("Unsqueeze", body.inputs.back().name, {input_axes.back()});
  }
  const std::vector<std::string> outputs = lstm.outputs;
  for (std::string& output : lstm.outputs) output = output.empty() ? "" : build.fresh(output);
  build.append(lstm);
  Ints output_axes;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].empty()) continue;
    output_axes.push_back(i == 0 ? 2 : 1);
    body.outputs.push_back({build.along("Squeeze", lstm.outputs[i], {output_axes.back()}),
                            DType::f32, std::vector<Dim>(i == 0 ? 3 : 2)});
    scan.outputs.push_back(build.fresh(outputs[i]));
  }
  body.nodes = build.take_nodes(outside);
  scan.attributes = {{"body", std::make_shared<const Graph>(std::move(body))},
                     {"num_scan_inputs", std::ssize(scan.inputs)},
                     {"scan_input_axes", input_axes},
                     {"scan_output_axes", output_axes}};
  build.append(scan);
  auto scanned = scan.outputs.begin();
  for (const std::string& output : outputs) {
    if (!output.empty()) build.node("Add", {*scanned++, spoiled}, {}, output);
  }
}

}  // namespace burnish
