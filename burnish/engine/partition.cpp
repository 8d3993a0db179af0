#include "burnish/engine/partition.h"

#include <algorithm>
#include <set>

#include "burnish/engine/ops/operator.h"
#include "burnish/ir/index.h"
#include "burnish/ir/operators.h"
#include "burnish/ir/validate.h"

namespace burnish::engine {
namespace {

void lift_constants(Model& model) {
  Graph& graph = model.graph;
  std::erase_if(graph.inputs,
                [&](const ValueInfo& input) { return graph.constants.contains(input.name); });
  lift_constant_nodes(graph);
  // Before this version, every constant had to be among the inputs.
  model.ir_version = std::max<int64_t>(model.ir_version, 4);
}

// Returns whether the engine takes each node, and adds the types of their outputs.
std::vector<bool> find_taken(const Model& model, ValueTypes& types) {
  const Graph& graph = model.graph;
  for (const ValueInfo& input : graph.inputs) types[input.name] = input.dtype;
  for (const auto& [name, tensor] : graph.constants) types[name] = tensor.dtype();
  const Surroundings surroundings{
      model.opset(),
      [&](const std::string& value) {
        return types.contains(value) ? types.at(value) : DType::undefined;
      },
      [&](const std::string& value) {
        return graph.constants.contains(value) ? &graph.constants.at(value) : nullptr;
      }};
  std::vector<bool> taken;
  for (const Node& node : graph.nodes) {
    const auto prepared = prepare_node(node, surroundings);
    taken.push_back(prepared.has_value());
    for (size_t i = 0; prepared && i < node.outputs.size(); ++i)
      types[node.outputs[i]] = prepared->outputs[i];
  }
  return taken;
}

// Nodes of an even level are the rest's, and those of an odd one are a region. Each is at the
// earliest level that its inputs allow.
std::vector<std::vector<Node>> by_level(const Graph& graph, const std::vector<bool>& taken) {
  std::unordered_map<std::string, size_t> level_of;
  std::vector<std::vector<Node>> levels;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    size_t level = 0;
    for (const std::string& value : values_read(graph.nodes[i]))
      level = std::max(level, level_of[value]);
    if ((level % 2 == 1) != taken[i]) ++level;
    for (const std::string& value : graph.nodes[i].outputs)
      level_of[value] = value.empty() ? 0 : level;
    levels.resize(std::max(levels.size(), level + 1));
    levels[level].push_back(graph.nodes[i]);
  }
  return levels;
}

bool is_worth_a_region(const Node& node) {
  return node.domain == kFusedDomain || node.is("MatMul") || node.is("Gemm");
}

Model region_of(const Model& model, const GraphIndex& index, const ValueTypes& types,
                std::vector<Node> nodes) {
  Model region{{"region"}, model.ir_version, {{"", model.opset()}, {kFusedDomain, 1}}};
  Graph& graph = region.graph;
  std::set<std::string> known = {""};
  std::unordered_map<std::string, size_t> readers;
  for (const Node& node : nodes) {
    for (const std::string& value : std::set(node.inputs.begin(), node.inputs.end()))
      ++readers[value];
    for (const std::string& value : node.inputs) {
      if (!known.insert(value).second) continue;
      if (const Tensor* constant = index.constant(value)) {
        graph.constants[value] = *constant;
      } else {
        graph.inputs.push_back({value, types.at(value)});
      }
    }
    known.insert(node.outputs.begin(), node.outputs.end());
  }
  for (const Node& node : nodes) {
    for (const std::string& value : node.outputs) {
      if (!value.empty() &&
          (index.is_output(value) || index.readers(value).size() > readers[value]))
        graph.outputs.push_back({value, types.at(value)});
    }
  }
  graph.nodes = std::move(nodes);
  return region;
}

Partition cut(const Model& model, const std::vector<bool>& taken, const ValueTypes& types) {
  const GraphIndex index(model.graph);
  Model rest = model;
  Graph& graph = rest.graph;
  graph.nodes.clear();
  graph.value_infos.clear();
  std::vector<Model> regions;
  auto levels = by_level(model.graph, taken);
  for (size_t level = 0; level < levels.size(); ++level) {
    if (level % 2 == 0 || std::ranges::none_of(levels[level], is_worth_a_region)) {
      std::ranges::move(levels[level], std::back_inserter(graph.nodes));
      continue;
    }
    const Graph& own =
        regions.emplace_back(region_of(model, index, types, std::move(levels[level]))).graph;
    graph.nodes.push_back(
        {kRegionOp, names_of(own.inputs), names_of(own.outputs), {}, "", kFusedDomain});
    std::ranges::copy_if(own.outputs, std::back_inserter(graph.value_infos),
                         [&](const ValueInfo& output) { return !index.is_output(output.name); });
  }
  // The runtime around cannot infer what a region gives.
  for (ValueInfo& output : graph.outputs) {
    if (output.dtype == DType::undefined && types.contains(output.name))
      output.dtype = types.at(output.name);
  }
  rest.opsets[kFusedDomain] = 1;
  remove_unused(graph);
  return {std::move(regions), std::move(rest)};
}

}  // namespace

Partition partition(Model model, const InferTypes& infer) {
  validate<InputError>(model, "the model is not valid", "Export it again.");
  lift_constants(model);
  fuse_int8_products(model);
  fuse_rotations_and_shortlists(model);
  ValueTypes types;
  const auto origins = turn_channels_last(model, types);
  std::vector<bool> taken = find_taken(model, types);
  std::set<std::string> unknown;
  for (size_t i = 0; i < taken.size(); ++i) {
    const Node& node = model.graph.nodes[i];
    if (taken[i] || node.op == "QuantizeRows") continue;
    for (const std::string& output : node.outputs) {
      if (!output.empty() && origins.contains(output)) unknown.insert(origins.at(output));
    }
  }
  if (!unknown.empty()) {
    const ValueTypes inferred = infer({unknown.begin(), unknown.end()});
    for (const auto& [value, origin] : origins) {
      if (inferred.contains(origin)) types.try_emplace(value, inferred.at(origin));
    }
    find_taken(model, types);
  }
  fuse_attention(model, types);
  taken = find_taken(model, types);
  const auto is_known = [&](const ValueInfo& own) { return element_bytes(types[own.name]) > 0; };
  if (std::ranges::count(taken, false) > 0 || !std::ranges::all_of(model.graph.inputs, is_known) ||
      !std::ranges::all_of(model.graph.outputs, is_known)) {
    return cut(model, taken, types);
  }
  for (ValueInfo& output : model.graph.outputs) output.dtype = types.at(output.name);
  return {{std::move(model)}};
}

uint64_t bytes_saved_by_packing(Model model) {
  lift_constants(model);
  fuse_int8_products(model);
  const GraphIndex index(model.graph);
  uint64_t bytes = 0;
  for (const Node& node : model.graph.nodes) {
    const Tensor* weights =
        node.op == "Int8MatMul" && node.has_input(1) ? index.constant(node.inputs[1]) : nullptr;
    if (!weights || weights->dtype() != DType::i8 || weights->rank() != 2) continue;
    const int bits = packed_bits(*weights, node.get<int64_t>("transposed", 0) != 0);
    bytes += weights->size() * (8 - bits) / 8;
  }
  return bytes;
}

bool suits_engine(const Model& model) {
  if (!knows_opset(model.opset())) return false;
  Model lifted = model;
  lift_constants(lifted);
  const GraphIndex index(lifted.graph);
  size_t own = 0;
  size_t others = 0;
  for (const Node& node : lifted.graph.nodes) {
    const bool multiplies = node.is("MatMul") || node.is("Gemm");
    const bool is_layer =
        has_trait(node, trait::product | trait::recurrent) || node.is("ConvInteger");
    for (size_t i = 1; is_layer && i < node.inputs.size(); ++i) {
      // An export may turn a weight on its way.
      const Node* turn = index.producer(node.inputs[i]);
      const bool is_turned = turn && turn->is("Transpose") && turn->has_input(0);
      const Tensor* weight = index.constant(is_turned ? turn->inputs[0] : node.inputs[i]);
      if (!weight || weight->rank() < 2) continue;
      const bool is_own =
          weight->dtype() == DType::f32 && (multiplies || (node.is("Conv") && weight->rank() <= 4));
      (is_own ? own : others) += weight->size();
    }
  }
  return own > others;
}

}  // namespace burnish::engine
