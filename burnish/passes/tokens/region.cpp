#include "burnish/passes/tokens/region.h"

#include <algorithm>
#include <set>
#include <utility>

#include "burnish/passes/analysis/operands.h"
#include "burnish/passes/analysis/symbolic_shapes.h"
#include "burnish/passes/attention/attention.h"

namespace burnish {
namespace {

class RegionFinder {
 public:
  RegionFinder(const Model& model, const ValueShapes& shapes)
      : model_(model), index_(model.graph), shapes_(symbolic_shapes(model, shapes)) {}

  std::optional<TokenRegion> around(const Attention& attention) const {
    TokenRegion region{entry_of(attention)};
    if (region.entry.empty()) return std::nullopt;
    region.values = {region.entry};
    const auto inside = [&](const std::string& value) { return region.values.contains(value); };
    for (size_t i = 0; i < model_.graph.nodes.size(); ++i) {
      const Node& node = model_.graph.nodes[i];
      const std::vector<std::string> read = values_read(node);
      if (std::ranges::none_of(read, inside)) continue;
      const auto own = as_attention(node);
      const bool attends = own && inside(own->key) && inside(own->value) && !inside(own->mask);
      const auto operands = token_operands(node);
      if (attends) region.attentions.push_back(i);
      if (attends ? inside(own->query) : operands && std::ranges::all_of(*operands, inside)) {
        region.nodes.push_back(i);
        region.values.insert(node.outputs.begin(), node.outputs.end());
        if (const std::string table = table_of(node); !table.empty()) region.tables.insert(table);
      } else if (!attends) {
        for (const std::string& value : read) {
          if (inside(value) && value != region.entry) add_exit(region, i, value);
        }
      }
    }
    for (const ValueInfo& output : model_.graph.outputs) {
      region.exposed |= inside(output.name) && output.name != region.entry;
    }
    return region;
  }

 private:
  bool has_rank(const std::string& value, size_t rank) const {
    return shapes_.contains(value) && shapes_.at(value).size() == rank;
  }

  // The factors of a Mul as rotary positions are written: tiled over the heads, or that folded.
  std::string table_of(const Node& node) const {
    if (!node.is("Mul") || !has_rank(node.inputs[1], 3) || !has_rank(node.inputs[0], 3) ||
        !has_rank(node.outputs[0], 3) || index_.constant(node.inputs[0]) ||
        shapes_.at(node.inputs[0]) != shapes_.at(node.outputs[0])) {
      return "";
    }
    const std::string& table = node.inputs[1];
    const Node* maker = index_.producer(table);
    const bool is_table = maker ? maker->is("Tile") && weights_beside(node, node.inputs[0]).empty()
                                : index_.constant(table) && shapes_.at(table)[1] != 1;
    return is_table ? table : "";
  }

  // Whether it is a Reshape or a Gather that only moves features within each token.
  bool shuffles_features(const Node& node) const {
    if (!node.is("Reshape") && !node.is("Gather")) return false;
    const Tensor* list = index_.constant(node.inputs[1]);
    if (!list || list->rank() != 1 || !shapes_.contains(node.inputs[0])) return false;
    const size_t rank = shapes_.at(node.inputs[0]).size();
    if (rank < 3 || index_.constant(node.inputs[0])) return false;
    if (node.is("Gather")) return axis_of(node, rank, 0) >= 2;
    const Ints shape = list->to_ints();
    return shape.size() >= 3 && shape[0] == 0 && shape[1] == 0 &&
           node.get<int64_t>("allowzero", 0) == 0;
  }

  // If the node treats each token alone, its inputs that are neither constants nor tables.
  std::optional<std::vector<std::string>> token_operands(const Node& node) const {
    if (shuffles_features(node) || !table_of(node).empty()) return std::vector{node.inputs[0]};
    std::vector<std::string> operands;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const Tensor* constant = index_.constant(node.inputs[i]);
      if (!constant) {
        if (node.has_input(i)) operands.push_back(node.inputs[i]);
      } else if (node.is("MatMul")) {
        if (i != 1 || constant->rank() != 2) return std::nullopt;
      } else if (constant->rank() > 3 ||
                 (constant->rank() > 0 &&
                  std::cmp_not_equal(constant->size(), constant->shape().back()))) {
        return std::nullopt;
      }
    }
    const auto is_rows = [&](const std::string& value) { return has_rank(value, 3); };
    if (operands.empty() || !std::ranges::all_of(operands, is_rows)) return std::nullopt;
    if (is_elementwise(node)) return operands;
    if (operands.size() != 1) return std::nullopt;
    const auto span = node.is("Slice") ? span_read(node, 3, index_) : std::nullopt;
    const bool within_a_token =
        node.is("MatMul") || (span && span->axis == 2) ||
        (node.is("Split") && axis_of(node, 3, 0) == 2) ||
        (axes_across(node, 3, index_, model_.opset()) == Ints{2} && keeps_axes(node));
    return within_a_token ? std::optional(operands) : std::nullopt;
  }

  // The earliest value from which alone the three operands are made, token by token.
  std::string entry_of(const Attention& attention) const {
    std::set<std::pair<const Node*, std::string>> open;
    const auto add = [&](const std::string& value) { open.emplace(index_.producer(value), value); };
    for (const auto* value : {&attention.query, &attention.key, &attention.value}) add(*value);
    std::string entry;
    while (true) {
      const auto [node, value] = *open.rbegin();
      if (open.size() == 1 && has_rank(value, 3)) entry = value;
      const auto operands = node ? token_operands(*node) : std::nullopt;
      if (!operands) return entry;
      open.erase({node, value});
      std::ranges::for_each(*operands, add);
    }
  }

  std::string weights_beside(const Node& product, const std::string& value) const {
    std::string weights = product.inputs[product.inputs[0] == value ? 1 : 0];
    for (const Node* node = nullptr; (node = index_.producer(weights));) {
      if (!node->is("Expand") && !node->is("Cast")) break;
      weights = node->inputs[0];
    }
    return has_rank(weights, 3) && shapes_.at(weights)[2] == 1 ? weights : "";
  }

  void add_exit(TokenRegion& region, size_t i, const std::string& value) const {
    using Kind = TokenExit::Kind;
    const Node& node = model_.graph.nodes[i];
    if (!has_rank(value, 3)) {
      region.exposed = true;
      return;
    }
    const auto span = span_read(node, 3, index_);
    const std::string weights = node.is("Mul") ? weights_beside(node, value) : "";
    if (span && span->axis == 1 && span->is_first()) {
      region.exits.push_back({Kind::first, i, value});
    } else if (node.is("ReduceMean") && axes_across(node, 3, index_, model_.opset()) == Ints{1}) {
      region.exits.push_back({Kind::mean, i, value});
    } else if (node.is("Shape")) {
      const bool is_entrys = shapes_.at(value) == shapes_.at(region.entry);
      region.exits.push_back({is_entrys ? Kind::entry_shape : Kind::shape, i, value});
    } else if (!weights.empty()) {
      region.exits.push_back({Kind::weighed, i, value, weights});
    } else {
      region.exposed = true;
    }
  }

  const Model& model_;
  const GraphIndex index_;
  const SymbolicShapes shapes_;
};

}  // namespace

std::vector<TokenRegion> find_token_regions(const Model& model, const ValueShapes& shapes) {
  const RegionFinder finder(model, shapes);
  std::vector<TokenRegion> regions;
  std::set<size_t> covered;
  for (size_t i = 0; i < model.graph.nodes.size(); ++i) {
    const auto attention = as_attention(model.graph.nodes[i]);
    if (!attention || covered.contains(i)) continue;
    auto region = finder.around(*attention);
    if (!region || region->attentions.empty()) continue;
    const bool overlaps = std::ranges::any_of(region->attentions,
                                              [&](size_t node) { return covered.contains(node); });
    covered.insert(region->attentions.begin(), region->attentions.end());
    if (!overlaps) regions.push_back(std::move(*region));
  }
  return regions;
}

}  // namespace burnish
