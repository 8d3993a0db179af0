#include "burnish/measure/tracing.h"

#include <algorithm>
#include <charconv>
#include <deque>
#include <set>
#include <unordered_map>

#include "burnish/base/format.h"

namespace burnish {
namespace {

constexpr std::string_view kMark = "@node";

std::string mark_of(size_t node) { return strf("{}{}@", kMark, node); }

bool multiplies(const Kernel& kernel) {
  const std::string_view op = std::string_view(kernel.type).substr(0, kernel.type.find(' '));
  if (op.starts_with("Convert")) return false;
  return std::ranges::any_of(
      std::initializer_list<const char*>{"Conv", "Deconv", "MatMul", "Gemm", "FullyConnected",
                                         "Attention", "Einsum", "LSTM", "GRU", "RNN"},
      [&](const char* word) { return op.find(word) != std::string::npos; });
}

// OpenVINO compiles runs of operators, attention among them, into kernels of this type.
bool may_multiply(const Kernel& kernel) { return kernel.type.starts_with("Subgraph"); }

std::vector<std::optional<size_t>> owners_of(const Graph& graph,
                                             const std::vector<std::string>& layers) {
  std::unordered_map<std::string, std::deque<size_t>> places;
  for (size_t i = 0; i < layers.size(); ++i) places[layers[i]].push_back(i);
  std::unordered_map<std::string, std::optional<size_t>> by_value;
  std::vector<std::optional<size_t>> owners;
  for (const Node& node : graph.nodes) {
    std::optional<size_t> owner;
    for (const std::string& input : node.inputs) owner = std::max(owner, by_value[input]);
    auto& own = places[node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name];
    if (!own.empty()) {
      owner = own.front();
      own.pop_front();
    }
    for (const std::string& output : node.outputs) {
      if (!output.empty()) by_value[output] = owner;
    }
    owners.push_back(owner);
  }
  return owners;
}

// Values that a subgraph captures keep their names.
void mark(Graph& graph) {
  std::set<std::string> kept = {""};
  for (const Node& node : graph.nodes) {
    if (subgraphs(node).empty()) continue;
    for (std::string& value : values_read(node)) kept.insert(std::move(value));
  }
  std::unordered_map<std::string, std::string> renamed;
  const auto rename = [&](std::string& value) {
    if (const auto found = renamed.find(value); found != renamed.end()) value = found->second;
  };
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    Node& node = graph.nodes[i];
    node.name = mark_of(i);
    std::ranges::for_each(node.inputs, rename);
    for (size_t k = 0; k < node.outputs.size(); ++k) {
      if (!kept.contains(node.outputs[k])) renamed[node.outputs[k]] = strf("{}{}", node.name, k);
      rename(node.outputs[k]);
    }
  }
  for (ValueInfo& output : graph.outputs) rename(output.name);
  for (ValueInfo& info : graph.value_infos) rename(info.name);
}

}  // namespace

Tracer::Tracer(Model model, const std::vector<std::string>& layers)
    : model_(std::move(model)),
      layer_count_(layers.size()),
      owners_(owners_of(model_.graph, layers)) {
  for (size_t i = 0; i < owners_.size(); ++i) {
    const Node& node = model_.graph.nodes[i];
    const auto& owner = owners_[i];
    if (node.is("Scan") && owner && layers[*owner] == node.name) scans_[mark_of(i)] = *owner;
  }
  mark(model_.graph);
}

std::optional<size_t> Tracer::layer_of(const Kernel& kernel) const {
  for (const std::string& name : kernel.names) {
    const size_t at = name.find(kMark);
    if (at == std::string::npos) continue;
    size_t node = owners_.size();
    std::from_chars(name.data() + at + kMark.size(), name.data() + name.size(), node);
    if (node < owners_.size() && owners_[node]) return owners_[node];
  }
  return std::nullopt;
}

std::optional<size_t> Tracer::scanned_layer(const Kernel& kernel) const {
  const auto found = kernel.type == "Scan" ? scans_.find(kernel.names.at(0)) : scans_.end();
  return found == scans_.end() ? std::nullopt : std::optional(found->second);
}

Trace Tracer::trace(const std::vector<Kernel>& kernels) const {
  Trace trace{std::vector<std::vector<const Kernel*>>(layer_count_)};
  std::vector<const Kernel*> rest;
  for (const Kernel& kernel : kernels) {
    const auto layer = multiplies(kernel) ? layer_of(kernel) : scanned_layer(kernel);
    (layer ? trace.by_layer[*layer] : rest).push_back(&kernel);
  }
  std::ranges::stable_sort(rest, std::greater(), &Kernel::seconds);
  for (const Kernel* kernel : rest) {
    const auto layer = may_multiply(*kernel) ? layer_of(*kernel) : std::nullopt;
    (layer && trace.by_layer[*layer].empty() ? trace.by_layer[*layer] : trace.others)
        .push_back(kernel);
  }
  return trace;
}

}  // namespace burnish
