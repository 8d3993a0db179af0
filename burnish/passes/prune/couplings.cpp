#include "burnish/passes/prune/couplings.h"

#include <algorithm>
#include <map>
#include <set>

#include "burnish/passes/attention/attention.h"
#include "burnish/passes/prune/channels.h"

namespace burnish {
namespace {

// Whether the layer's sum is added, as it is or after constant factors, to a value of its shape.
bool ends_a_branch(const Layer& layer, const GraphIndex& index, const SymbolicShapes& shapes) {
  std::string value = layer.sum;
  while (const Node* reader = index.sole_reader(value)) {
    if (!reader->is("Add") && !reader->is("Mul")) return false;
    const std::string& other = reader->inputs[reader->inputs[0] == value ? 1 : 0];
    if (!index.constant(other)) {
      return reader->is("Add") && other != value && shapes.contains(other) &&
             shapes.contains(layer.sum) && shapes.at(other) == shapes.at(layer.sum);
    }
    value = reader->outputs[0];
  }
  return false;
}

// The layers that only this one needs, and itself.
std::vector<size_t> branch_of(const Layer& last, const std::vector<Layer>& layers, Graph graph) {
  graph.nodes[last.node].inputs.clear();
  graph.constants.clear();
  remove_unused(graph);
  const GraphIndex index(graph);
  std::vector<size_t> branch;
  for (size_t i = 0; i < layers.size(); ++i) {
    if (&layers[i] == &last || !index.producer(layers[i].sum)) branch.push_back(i);
  }
  return branch;
}

// By unit, the layers that have it.
std::map<Unit, std::vector<size_t>> owners(const std::vector<Units>& by_layer,
                                           const std::function<bool(size_t)>& counts) {
  std::map<Unit, std::vector<size_t>> found;
  for (size_t i = 0; i < by_layer.size(); ++i) {
    if (!counts(i)) continue;
    for (Unit unit : std::set(by_layer[i].begin(), by_layer[i].end())) found[unit].push_back(i);
  }
  found.erase(kStays);
  return found;
}

}  // namespace

Couplings find_couplings(const Model& model, const ValueShapes& observed) {
  const GraphIndex index(model.graph);
  const SymbolicShapes shapes = symbolic_shapes(model, observed);
  ChannelTracer tracer(model, index, shapes);
  Couplings found = std::move(tracer.found);
  const auto resolve = [&](Units& units) {
    for (Unit& unit : units) {
      unit = tracer.unit_of(unit);
      found.unit_count = std::max(found.unit_count, static_cast<size_t>(unit + 1));
    }
  };
  std::ranges::for_each(found.inputs, resolve);
  std::ranges::for_each(found.outputs, resolve);
  for (Slot& slot : found.slots) resolve(slot.units);
  for (auto& [node, units] : tracer.attentions) resolve(units);

  auto producers = owners(found.outputs, [](size_t) { return true; });
  std::map<std::pair<std::vector<size_t>, std::vector<size_t>>, Units> by_layers;
  for (const auto& [unit, consumers] :
       owners(found.inputs, [&](size_t i) { return !found.layers[i].is_depthwise; })) {
    by_layers[{consumers, producers[unit]}].push_back(unit);
  }
  for (const auto& [layers, units] : by_layers) {
    ChannelGroup group{units, 1, layers.second, layers.first};
    group.width =
        static_cast<size_t>(std::ranges::count(found.outputs[group.producers[0]], units[0]));
    for (const auto& [node, heads] : tracer.attentions) {
      if (std::ranges::count(heads, units[0]) == 0) continue;
      const Attention attention = as_attention(model.graph.nodes[node]).value_or(Attention());
      group.attention_products.insert(group.attention_products.end(),
                                      {attention.scores_name, attention.mix_name});
    }
    const Layer& consumer = found.layers[group.consumers[0]];
    const Units& read = found.inputs[group.consumers[0]];
    if (group.consumers.size() == 1 && std::set(read.begin(), read.end()).size() == units.size() &&
        ends_a_branch(consumer, index, shapes)) {
      group.branch = branch_of(consumer, found.layers, model.graph);
    }
    found.groups.push_back(std::move(group));
  }
  return found;
}

}  // namespace burnish
