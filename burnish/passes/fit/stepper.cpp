#include "burnish/passes/fit/stepper.h"

#include <algorithm>
#include <set>

namespace burnish {
namespace {

constexpr size_t kMostKeptBytes = size_t{192} << 20;

// What the nodes from `settled` on read of those before, unless it follows from constants alone.
std::vector<std::string> frontier_of(const Graph& graph, size_t settled) {
  std::set<std::string> varying;
  for (const ValueInfo& input : graph.inputs) varying.insert(input.name);
  const auto varies = [&](const std::string& value) { return varying.contains(value); };
  for (const Node& node : std::span(graph.nodes).first(settled)) {
    if (std::ranges::none_of(values_read(node), varies)) continue;
    varying.insert(node.outputs.begin(), node.outputs.end());
  }
  varying.erase("");
  for (const ValueInfo& input : graph.inputs) varying.erase(input.name);
  std::vector<std::string> frontier;
  for (const Node& node : std::span(graph.nodes).subspan(settled)) {
    for (const std::string& value : values_read(node)) {
      if (varying.erase(value) > 0) frontier.push_back(value);
    }
  }
  return frontier;
}

}  // namespace

// Its outputs are those of the values that have to be computed.
Model Stepper::part_of(const Model& model, const std::vector<std::string>& values) const {
  Model part = model;
  Graph& graph = part.graph;
  graph.value_infos.clear();
  graph.outputs.clear();
  for (const auto& [name, first] : kept_.front()) {
    std::vector<Dim> dims = fixed_dims(first.shape());
    for (const TensorMap& kept : kept_) {
      for (size_t axis = 0; axis < dims.size(); ++axis) {
        if (kept.at(name).shape().at(axis) != dims[axis].size) dims[axis] = {};
      }
    }
    graph.inputs.push_back({name, first.dtype(), dims});
  }
  const std::vector<std::string> given = names_of(graph.inputs);
  const auto is_given = [&](const std::string& value) {
    return std::ranges::count(given, value) > 0;
  };
  for (const std::string& value : std::set(values.begin(), values.end())) {
    if (!is_given(value)) graph.outputs.push_back({value});
  }
  for (Node& node : graph.nodes) {
    for (std::string& output : node.outputs) {
      if (is_given(output)) output += "/given";
    }
  }
  remove_unused(graph);
  std::set<std::string> read;
  for (const Node& node : graph.nodes) {
    for (std::string& value : values_read(node)) read.insert(std::move(value));
  }
  std::erase_if(graph.inputs, [&](const ValueInfo& input) { return !read.contains(input.name); });
  return part;
}

void Stepper::run(const Model& model, const Request& request, const Visit& visit) {
  const std::vector<std::string> frontier = frontier_of(model.graph, request.settled);
  std::vector<std::string> values = request.values;
  values.insert(values.end(), frontier.begin(), frontier.end());
  const Model part = part_of(model, values);
  const auto runner = part.graph.outputs.empty() ? Evaluator::Runner() : evaluator_.open(part);
  const auto is_kept = [&](const std::string& value) { return kept_.front().contains(value); };
  const bool reads_inputs = !std::ranges::all_of(names_of(part.graph.inputs), is_kept) ||
                            std::ranges::any_of(model.graph.inputs, [&](const ValueInfo& input) {
                              return std::ranges::count(values, input.name) > 0;
                            });

  std::vector<TensorMap> next(kept_.size());
  bool keeps = request.settled > 0;
  size_t bytes = 0;
  for (size_t call = 0; call < kept_.size(); ++call) {
    const bool wanted = !request.wants || request.wants(call);
    if (!wanted && !keeps) continue;
    TensorMap known = reads_inputs ? evaluator_.call(call) : TensorMap();
    known.insert(kept_[call].begin(), kept_[call].end());
    TensorMap inputs;
    for (const ValueInfo& input : part.graph.inputs) {
      if (known.contains(input.name)) inputs[input.name] = known.at(input.name);
    }
    if (runner) known.merge(runner(inputs));
    if (wanted) visit(call, known);
    if (!keeps) continue;
    for (const std::string& value : frontier) {
      bytes += (next[call][value] = known.at(value)).bytes().size();
    }
    keeps = bytes / (call + 1) * kept_.size() <= kMostKeptBytes;
  }
  if (keeps) kept_ = std::move(next);
}

TensorMap outputs_among(const TensorMap& values, const Model& model) {
  TensorMap outputs;
  for (const ValueInfo& output : model.graph.outputs) outputs[output.name] = values.at(output.name);
  return outputs;
}

}  // namespace burnish
