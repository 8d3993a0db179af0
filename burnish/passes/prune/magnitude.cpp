#include <bit>
#include <cmath>
#include <set>

#include "burnish/passes/prune/prune.h"

namespace burnish {
namespace {

constexpr int kHalfBits = 16;

// Orders as the magnitude does.
uint32_t key_of(float weight) { return std::bit_cast<uint32_t>(std::abs(weight)); }

}  // namespace

Model prune_by_magnitude(const Model& model, double ratio) {
  const GraphIndex index(model.graph);
  std::set<std::string> names;
  for (const Layer& layer : find_layers(model.graph, {})) {
    names.insert(layer.weight);
    if (layer.is_recurrent) names.insert(model.graph.nodes[layer.node].inputs.at(2));
  }
  double total = 0;
  for (const std::string& name : names) total += static_cast<double>(index.constant(name)->size());

  // Two counts, of the keys' high half and then of the low one, find the cut without a copy of all.
  auto left = static_cast<uint64_t>(std::llround(ratio * total));
  uint32_t cut = 0;
  for (const int shift : {kHalfBits, 0}) {
    std::vector<uint64_t> counts(size_t{1} << kHalfBits);
    for (const std::string& name : names) {
      for (float weight : index.constant(name)->to_floats()) {
        const uint32_t key = key_of(weight);
        if (shift > 0 || key >> kHalfBits == cut >> kHalfBits) ++counts[key >> shift & 0xffffU];
      }
    }
    uint32_t bin = 0;
    for (; bin + 1 < counts.size() && counts[bin] < left; ++bin) left -= counts[bin];
    cut |= bin << shift;
  }

  Model result = model;
  for (const std::string& name : names) {
    std::vector<float> weights = index.constant(name)->to_floats();
    for (float& weight : weights) {
      const bool tied = key_of(weight) == cut && left > 0;
      if (key_of(weight) < cut || tied) weight = 0;
      left -= tied ? 1 : 0;
    }
    result.graph.constants[name] = Tensor::of(index.constant(name)->shape(), weights);
  }
  return result;
}

}  // namespace burnish
