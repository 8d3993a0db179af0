#include "burnish/cost/tally.h"

#include <algorithm>
#include <map>
#include <utility>

#include "burnish/base/checked.h"
#include "burnish/cost/trace.h"

namespace burnish {
namespace {

// A double holds every whole number below it.
constexpr int64_t kMostMultiplications = int64_t{1} << 53;

// An input that starts as the first output does is the surest sign. A lone axis may be features.
int64_t batch_of(const std::vector<Shape>& inputs, const Graph& graph) {
  const auto output = graph.outputs.empty() ? std::nullopt : fixed_shape(graph.outputs[0]);
  for (const Shape& shape : inputs) {
    if (!output || shape.empty() || output->empty() || shape[0] != (*output)[0]) continue;
    if (shape.size() > 1 || output->size() > 1) return shape[0];
  }
  for (const Shape& shape : inputs) {
    if (shape.size() > 1) return shape[0];
  }
  return 1;
}

// "DFT (3 times)", in the order of their first use.
std::vector<std::string> without_repeats(const std::vector<std::string>& items, bool with_counts) {
  std::map<std::string, int> counts;
  for (const std::string& item : items) ++counts[item];
  std::vector<std::string> distinct;
  for (const std::string& item : items) {
    const int count = std::exchange(counts[item], 0);
    if (count == 0) continue;
    distinct.push_back(count > 1 && with_counts ? strf("{} ({} times)", item, count) : item);
  }
  return distinct;
}

}  // namespace

ModelCost tally(const Graph& graph, const std::set<std::string>& weights,
                std::optional<int64_t> batch) {
  const CostTrace trace = trace_of(graph, weights);
  ModelCost cost{.uncounted = without_repeats(trace.uncounted, true),
                 .notes = without_repeats(trace.notes, false)};
  std::vector<Shape> shapes;
  for (const ValueInfo& input : graph.inputs) {
    const auto shape = fixed_shape(input);
    if (shape && !weights.contains(input.name)) {
      shapes.push_back(cost.input_shapes[input.name] = *shape);
    }
  }
  cost.batch = std::max<int64_t>(batch ? *batch : batch_of(shapes, graph), 1);
  const auto per_sample = [&](int64_t count) {
    return count / cost.batch + (count % cost.batch != 0 ? 1 : 0);
  };

  int64_t all_bytes = 0;
  int64_t all_parameters = 0;
  for (const Stored& stored : trace.stored) {
    all_bytes = checked_add(all_bytes, stored.bytes);
    if (stored.is_parameter) all_parameters = checked_add(all_parameters, stored.elements);
  }
  cost.weight_bytes = static_cast<uint64_t>(all_bytes);
  cost.parameters = static_cast<uint64_t>(all_parameters);
  cost.peak_activation_bytes = static_cast<uint64_t>(per_sample(trace.peak_bytes));

  std::set<size_t> seen_weights;
  std::set<size_t> seen_sources;
  std::vector<std::string> uneven;
  for (const TracedLayer& traced : trace.layers) {
    LayerCost& layer = cost.layers.emplace_back(traced.layer);
    const int64_t count =
        traced.of_weights ? traced.multiplications : per_sample(traced.multiplications);
    if (!traced.of_weights && traced.multiplications % cost.batch != 0)
      uneven.push_back(layer.name);
    cost.multiplications = checked_add(cost.multiplications, count);
    layer.multiplications = static_cast<double>(count);
    layer.activation_bytes = static_cast<uint64_t>(per_sample(traced.activation_bytes));
    for (const size_t weight : traced.weights) {
      if (!seen_weights.insert(weight).second) continue;
      layer.weight_elements += static_cast<uint64_t>(trace.stored[weight].elements);
    }
    for (const size_t source : traced.sources) {
      if (!seen_sources.insert(source).second) continue;
      const Stored& stored = trace.stored[source];
      layer.weight_bytes += static_cast<uint64_t>(stored.bytes);
      if (stored.is_parameter) layer.parameters += static_cast<uint64_t>(stored.elements);
    }
  }
  if (cost.multiplications > kMostMultiplications) {
    throw Unsupported(
        strf("a sample takes {} multiplications, and at most {} can be counted.\n"
             "Count the model's parts one by one.",
             cost.multiplications, kMostMultiplications));
  }
  if (!uneven.empty()) {
    cost.notes.push_back(
        strf("The work of {} does not divide among {} samples, and is rounded up. "
             "If that is not the batch, give --batch.",
             quoted_list(uneven), cost.batch));
  }
  return cost;
}

}  // namespace burnish
