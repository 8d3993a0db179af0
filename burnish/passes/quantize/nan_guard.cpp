#include "burnish/passes/quantize/nan_guard.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "burnish/passes/analysis/operands.h"
#include "burnish/passes/analysis/symbolic_shapes.h"

namespace burnish {
namespace {

// What a value was made from. An origin is a float input, or a part that was cut from one.
struct Ancestry {
  std::set<std::string> in_float;  // the origins that reach it without being quantized
  std::set<std::string> watched;   // those that a checked value on the way holds
  std::set<std::string> checked;   // those values
};

using Ancestries = std::unordered_map<std::string, Ancestry>;

bool rounds_statically(const Node& node, const GraphIndex& index) {
  return node.is("QuantizeLinear") &&
         std::ranges::any_of(index.readers(node.outputs[0]),
                             [](const Node* reader) { return reader->is("DequantizeLinear"); });
}

// One check for each origin is enough, so a residual stream is not checked at every layer.
Ancestries trace_ancestries(const Graph& graph) {
  const GraphIndex index(graph);
  Ancestries all;
  for (const ValueInfo& input : graph.inputs) {
    if (is_float(input.dtype)) all[input.name].in_float = {input.name};
  }
  for (const Node& node : graph.nodes) {
    if (has_trait(node, trait::reads_shape)) continue;
    Ancestry own;
    for (const std::string& value : values_read(node)) {
      const auto found = all.find(value);
      if (found == all.end()) continue;
      for (const auto member : {&Ancestry::in_float, &Ancestry::watched, &Ancestry::checked})
        (own.*member).insert((found->second.*member).begin(), (found->second.*member).end());
    }
    const bool has_unwatched = !std::ranges::includes(own.watched, own.in_float);
    if (rounds_statically(node, index)) {
      if (has_unwatched) own.checked.insert(node.inputs[0]);
      own.watched.merge(own.in_float);
      own.in_float.clear();
    }
    const bool cuts = node.is("Slice") || node.is("Split") || node.op.starts_with("Gather");
    for (const std::string& output : node.outputs) {
      if (output.empty()) continue;
      all[output] = own;
      if (cuts && has_unwatched) all[output].in_float = {output};
    }
  }
  return all;
}

// Any of them may count the samples. A value's last axis holds features.
size_t shared_leading_axes(const Sizes& value, const Sizes& output) {
  size_t count = 0;
  while (count + 1 < value.size() && count < output.size() && value[count] == output[count])
    ++count;
  return count;
}

// [kept axes, 1, ...]: 0 where all is finite, and NaN elsewhere. A mean cannot overflow 16 bits.
std::string flag_samples(Builder& build, const std::string& value, size_t rank, size_t kept,
                         size_t wanted) {
  std::string flags =
      build.node("Mul", {build.along("ReduceMean", value, axes_from(kept, rank)), build.scalar(0)});
  if (rank == wanted) return flags;
  Ints shape(wanted, 1);
  std::fill_n(shape.begin(), kept, 0);
  return build.reshape(flags, shape);
}

}  // namespace

void guard_against_nan(Model& model) {
  const Graph source = model.graph;
  Ancestries ancestries = trace_ancestries(source);
  const auto is_checked = [&](const ValueInfo& output) {
    return !ancestries[output.name].checked.empty();
  };
  if (std::ranges::none_of(source.outputs, is_checked)) return;
  SymbolicShapes shapes = symbolic_shapes(model);
  const GraphIndex index(source);
  Builder build(model);
  std::map<std::tuple<std::string, size_t, size_t>, std::string> flags;
  for (const ValueInfo& output : source.outputs) {
    const Sizes& shape = shapes[output.name];
    const auto captures = [](const Node* node) { return !subgraphs(*node).empty(); };
    if (output.dtype != DType::f32 || shape.empty() ||
        std::ranges::any_of(index.readers(output.name), captures)) {
      continue;
    }
    for (const std::string& value : ancestries[output.name].checked) {
      const Sizes& own = shapes[value];
      const size_t kept = shared_leading_axes(own, shape);
      if (kept == 0) continue;
      std::string& flag = flags[{value, kept, shape.size()}];
      if (flag.empty()) flag = flag_samples(build, value, own.size(), kept, shape.size());
      const std::string plain = build.fresh(output.name + "/unguarded");
      for (Node& node : model.graph.nodes) {
        std::ranges::replace(node.inputs, output.name, plain);
        std::ranges::replace(node.outputs, output.name, plain);
      }
      build.node("Add", {plain, flag}, {}, output.name);
    }
  }
}

}  // namespace burnish
