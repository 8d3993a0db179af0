#include "burnish/passes/quantize/float16.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "burnish/ir/builder.h"
#include "burnish/ir/operators.h"
#include "burnish/ir/validate.h"

namespace burnish {
namespace {

// float16 ends at 65504, and fresh inputs may go beyond those that were seen.
constexpr float kLargest = 65504.0F / 4;
// Its least normal number. A tensor that is all below it loses most of its digits.
constexpr float kSmallest = 6.1e-5F;

using Peaks = std::unordered_map<std::string, float>;

bool gains_from_half(const Node& node) {
  return has_trait(node, trait::product | trait::recurrent);
}

// These take float16 if that is what comes in.
bool follows_its_inputs(const Node& node) {
  // A norm's statistics are float32 outputs.
  return has_trait(node, trait::float16) &&
         !(node.is("LayerNormalization") && node.outputs.size() > 1);
}

// Calls without padding never show a mask's fill value, though these would carry it on.
bool carries_a_fill(const Node& node) {
  return has_trait(node, trait::reshape | trait::copy) ||
         is_one_of(node, {"Add", "Cast", "Identity", "Mul", "Neg", "Sub", "Sum", "Where"});
}

float peak_of(const std::vector<float>& values, float peak = 0) {
  for (const float value : values)
    peak = std::isnan(value) ? INFINITY : std::max(peak, std::abs(value));
  return peak;
}

// The greatest magnitude of each float32 value.
Peaks observe_peaks(const Model& model, Evaluator& evaluator, size_t calls) {
  Peaks peaks;
  Model probe = model;
  probe.graph.outputs.clear();
  Builder build(probe);
  std::map<std::string, std::string> probes;
  const GraphIndex index(model.graph);
  for (const auto& [name, type] : evaluator.infer(model)) {
    if (type.dtype != DType::f32) continue;
    if (const Tensor* constant = index.constant(name)) {
      peaks[name] = peak_of(constant->to_floats());
      continue;
    }
    // The zero stands for a value without elements.
    const std::string zero = build.constant("zero", Tensor::of<float>({1}, {0}));
    const std::string flat =
        build.node("Concat", {build.reshape(name, {-1}), zero}, {{"axis", int64_t{0}}});
    probes[name] = build.node("ReduceMax", {build.node("Abs", {flat})});
    probe.graph.outputs.push_back({probes[name]});
  }
  if (probes.empty()) return peaks;
  evaluator.observe(probe, calls, [&](const TensorMap& outputs) {
    for (const auto& [name, output] : probes)
      peaks[name] = peak_of(outputs.at(output).to_floats(), peaks[name]);
  });
  return peaks;
}

void spread_fills(const Graph& graph, Peaks& peaks) {
  std::set<std::string> filled;
  for (const auto& [name, tensor] : graph.constants) {
    if (peaks.contains(name) && peaks.at(name) > kLargest) filled.insert(name);
  }
  for (const Node& node : graph.nodes) {
    const auto is_filled = [&](const std::string& input) { return filled.contains(input); };
    if (!carries_a_fill(node) || std::ranges::none_of(node.inputs, is_filled)) continue;
    for (const std::string& output : node.outputs) {
      if (peaks.contains(output)) peaks[*filled.insert(output).first] = INFINITY;
    }
  }
}

}  // namespace

Halved to_half(const Model& model, Evaluator& evaluator, size_t calls) {
  Peaks peaks = observe_peaks(model, evaluator, calls);
  spread_fills(model.graph, peaks);
  const auto fits = [&](const std::string& value) {
    const auto peak = peaks.find(value);
    return peak == peaks.end() || peak->second == 0 ||
           (peak->second >= kSmallest && peak->second <= kLargest);
  };

  Halved halved{model};
  Builder build(halved.model);
  halved.model.graph.nodes.clear();
  const GraphIndex index(model.graph);
  std::unordered_map<std::string, std::string> halves;  // each value's float16 twin
  std::set<std::string> made_in_half;
  const auto half_of = [&](const std::string& value) {
    std::string& half = halves[value];
    if (!half.empty()) return half;
    const Tensor* constant = index.constant(value);
    return half = constant ? build.constant(value + "/f16", constant->cast(DType::f16))
                           : build.cast(value, DType::f16);
  };

  for (Node node : model.graph.nodes) {
    const bool looks_up = node.is("Gather") && index.constant(node.inputs[0]) &&
                          index.constant(node.inputs[0])->rank() > 1;
    const auto is_half = [&](const std::string& input) { return made_in_half.contains(input); };
    const auto is_float = [&](const std::string& value) { return peaks.contains(value); };
    const bool wanted = std::ranges::any_of(node.outputs, is_float) &&
                        (gains_from_half(node) || looks_up ||
                         (follows_its_inputs(node) && std::ranges::any_of(node.inputs, is_half)));
    if (!wanted || !std::ranges::all_of(node.inputs, fits) ||
        !std::ranges::all_of(node.outputs, fits)) {
      if (wanted && gains_from_half(node))
        halved.float_layers.push_back(node.name.empty() ? node.outputs[0] : node.name);
      build.append(std::move(node));
      continue;
    }
    const std::vector<std::string> outputs = node.outputs;
    for (std::string& input : node.inputs) {
      if (is_float(input)) input = half_of(input);
    }
    for (std::string& output : node.outputs) {
      if (!is_float(output)) continue;
      made_in_half.insert(output);
      output = halves[output] = build.fresh(output + "/f16");
    }
    build.append(std::move(node));
    ++halved.nodes;
    // The float32 names stay defined, for whatever still reads them.
    for (const std::string& output : outputs) {
      if (!is_float(output)) continue;
      build.node("Cast", {halves.at(output)}, {{"to", static_cast<int64_t>(DType::f32)}}, output);
    }
  }
  halved.model.graph.value_infos.clear();
  remove_unused(halved.model.graph);
  validate(halved.model);
  return halved;
}

}  // namespace burnish
