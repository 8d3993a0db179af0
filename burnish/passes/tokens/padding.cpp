#include "burnish/passes/tokens/padding.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "burnish/ir/builder.h"
#include "burnish/passes/attention/attention.h"
#include "burnish/passes/tokens/region.h"

namespace burnish {
namespace {

// A key whose mask is this far below the best of its row gets a weight of exactly zero.
constexpr float kMaskedOut = 1000;
constexpr size_t kCalls = 32;

Attention attention_at(const Graph& graph, size_t node) {
  return as_attention(graph.nodes[node]).value_or(Attention());
}

// Masks are often made from such a shape, and must not depend on the region.
void read_shapes_at_entry(Graph& graph, TokenRegion& region) {
  std::erase_if(region.exits, [&](const TokenExit& exit) {
    if (exit.kind == TokenExit::Kind::entry_shape) graph.nodes[exit.node].inputs[0] = region.entry;
    return exit.kind == TokenExit::Kind::entry_shape;
  });
}

bool can_skip(const Graph& graph, const TokenRegion& region) {
  std::unordered_set<std::string> dependent = region.values;
  dependent.erase(region.entry);
  const auto depends = [&](const std::string& value) { return dependent.contains(value); };
  for (const Node& node : graph.nodes) {
    if (std::ranges::none_of(values_read(node), depends)) continue;
    dependent.insert(node.outputs.begin(), node.outputs.end());
  }
  const auto is_masked = [&](size_t node) {
    const std::string mask = attention_at(graph, node).mask;
    return !mask.empty() && !depends(mask);
  };
  const auto needs_all = [&](const TokenExit& exit) {
    return exit.kind == TokenExit::Kind::mean || (!exit.weights.empty() && depends(exit.weights));
  };
  return !region.exposed && std::ranges::all_of(region.attentions, is_masked) &&
         std::ranges::none_of(region.exits, needs_all) &&
         std::ranges::none_of(region.tables, depends);
}

class PaddingSkip {
 public:
  PaddingSkip(Graph& graph, Builder& build, const TokenRegion& region, const ValueShapes& shapes,
              bool pack)
      : graph_(graph), build_(build), region_(region), shapes_(shapes), pack_(pack) {}

  // Returns a value [batch, tokens] that is 1 where a token is needed, and 0 elsewhere.
  std::string run() {
    find_needed();
    const std::string ends =
        build_.node("Mul", {needed_, build_.node("Add", {positions_, build_.scalar(1)})});
    length_ = build_.cast(build_.along("ReduceMax", build_.reshape(ends, {-1}), {0}), DType::i64);
    if (pack_) number_tokens();

    const std::string list = pack_ ? listed(needed_) : "";
    const std::string entry = pack_ ? packed(region_.entry, list) : trimmed(region_.entry, 1);
    for (const auto* nodes : {&region_.nodes, &region_.attentions}) {
      for (size_t i : *nodes) std::ranges::replace(graph_.nodes[i].inputs, region_.entry, entry);
    }
    for (const std::string& table : region_.tables) {
      const std::string rows = pack_ ? packed(for_every_token(table), list) : trimmed(table, 1);
      for (size_t i : region_.nodes) std::ranges::replace(graph_.nodes[i].inputs, table, rows);
    }
    const std::string listed_trimmed = pack_ ? listed(trimmed(needed_, 1)) : "";
    for (size_t i : region_.attentions) rewrite_attention(i, listed_trimmed);
    for (const TokenExit& exit : region_.exits) {
      const std::string restored = restore(exit);
      std::ranges::replace(graph_.nodes[exit.node].inputs, exit.value, restored);
    }
    return needed_;
  }

 private:
  std::string unless(const std::string& condition) {
    return build_.cast(build_.node("Not", {condition}), DType::f32);
  }

  void find_needed() {
    const std::string sizes = build_.slice(build_.node("Shape", {region_.entry}), 0, 0, 2);
    const std::string count =
        build_.cast(build_.node("Gather", {sizes, build_.integer(1)}), DType::f32);
    positions_ = build_.node("Range", {build_.scalar(0), count, build_.scalar(1)});
    std::vector<std::string> reasons = {
        unless(build_.node("Greater", {positions_, build_.scalar(0)}))};
    std::set<std::pair<std::string, bool>> masks;  // and whether the queries are the region's
    for (size_t i : region_.attentions) {
      const Attention attention = attention_at(graph_, i);
      masks.emplace(attention.mask, region_.values.contains(attention.output));
    }
    std::vector<std::string> deaf;  // [batch, tokens]: queries with all keys masked alike
    for (const auto& [name, own_queries] : masks) {
      const std::string mask = build_.cast(name, DType::f32);
      const std::string best = build_.along("ReduceMax", mask, {3});
      const std::string floor = build_.node("Sub", {best, build_.scalar(kMaskedOut)});
      std::string unheard = build_.node("Less", {mask, floor});
      if (own_queries && shapes_.contains(name) && shapes_.at(name).at(2) > 1) {
        const std::string alike =
            build_.node("Equal", {best, build_.along("ReduceMin", mask, {3})});
        const std::string is_deaf =
            build_.node("And", {alike, build_.node("Less", {best, build_.scalar(-kMaskedOut)})});
        unheard = build_.node("Or", {unheard, is_deaf});
        deaf.push_back(build_.collapse("ReduceMax", build_.cast(is_deaf, DType::f32), {1, 3}));
      }
      const std::string heard = unless(unheard);
      reasons.push_back(build_.collapse("ReduceMax", heard, {1, 2}));
    }
    for (const TokenExit& exit : region_.exits) {
      if (exit.weights.empty()) continue;
      const std::string weights =
          build_.cast(build_.along("Squeeze", exit.weights, {2}), DType::f32);
      reasons.push_back(unless(build_.node("Equal", {weights, build_.scalar(0)})));
    }
    needed_ = build_.node("Expand", {build_.node("Max", reasons), sizes});
    if (deaf.empty()) return;
    // Such a query averages all values, which matters only if it is needed itself.
    const std::string both = build_.node("Mul", {needed_, build_.node("Max", deaf)});
    needed_ = build_.node("Max", {needed_, build_.along("ReduceMax", both, {1})});
  }

  // A token that is not needed takes the place of the last one before it that is.
  void number_tokens() {
    const std::string counts = build_.node(
        "CumSum", {build_.cast(build_.reshape(needed_, {-1}), DType::i64), build_.integer(0)});
    places_ = build_.node("Reshape", {build_.node("Sub", {counts, build_.integer(1)}),
                                      build_.node("Shape", {needed_})});
  }

  std::string trimmed(const std::string& value, int64_t axis) {
    std::string& name = trimmed_[{value, axis}];
    if (name.empty())
      name = build_.node("Slice", {value, build_.ints({0}), length_, build_.ints({axis})});
    return name;
  }

  std::string for_every_token(const std::string& table) {
    return build_.node("Expand",
                       {table, build_.node("Shape", {build_.along("Unsqueeze", needed_, {2})})});
  }

  std::string listed(const std::string& flags) {
    return build_.node("NonZero", {build_.reshape(flags, {-1})});
  }

  std::string packed(const std::string& value, const std::string& list,
                     const std::string& name = "") {
    return build_.node("Gather", {build_.node("Flatten", {value}, {{"axis", int64_t{2}}}), list},
                       {}, name);
  }

  std::string unpacked(const std::string& value, const std::string& places) {
    return build_.node("Gather", {build_.along("Squeeze", value, {0}), places});
  }

  void rewrite_attention(size_t i, const std::string& list) {
    Attention attention = attention_at(graph_, i);
    const bool own_queries = region_.values.contains(attention.output);
    attention.mask = trimmed(own_queries ? trimmed(attention.mask, 2) : attention.mask, 3);
    if (pack_) {
      attention.key = unpacked(attention.key, trimmed(places_, 1));
      attention.value = unpacked(attention.value, trimmed(places_, 1));
    }
    if (pack_ && own_queries) {
      attention.query = unpacked(attention.query, trimmed(places_, 1));
      const std::string output = std::exchange(attention.output, build_.fresh("attended"));
      packed(attention.output, list, output);
    }
    graph_.nodes[i] = node_of(attention);
  }

  // Positions that the exit ignores get some other token's values.
  std::string restore(const TokenExit& exit) {
    if (exit.kind == TokenExit::Kind::first) {
      return pack_ ? unpacked(exit.value, build_.slice(places_, 1, 0, 1)) : exit.value;
    }
    if (pack_) return unpacked(exit.value, places_);
    const std::string last =
        build_.node("Sub", {build_.cast(length_, DType::f32), build_.scalar(1)});
    const std::string places = build_.cast(build_.node("Min", {positions_, last}), DType::i64);
    return build_.node("Gather", {exit.value, places}, {{"axis", int64_t{1}}});
  }

  Graph& graph_;
  Builder& build_;
  const TokenRegion& region_;
  const ValueShapes& shapes_;
  bool pack_;
  std::string positions_;  // [tokens]
  std::string needed_;     // [batch, tokens]
  std::string length_;     // [1]
  std::string places_;     // [batch, tokens], in the packed sequence
  std::map<std::pair<std::string, int64_t>, std::string> trimmed_;
};

double share_of_zeros(Model probe, const std::vector<std::string>& values, Evaluator& evaluator) {
  probe.graph.outputs.clear();
  for (const std::string& value : values) probe.graph.outputs.push_back({value});
  remove_unused(probe.graph);
  double zeros = 0;
  double all = 0;
  evaluator.observe(probe, kCalls, [&](const TensorMap& outputs) {
    for (const auto& [name, flags] : outputs) {
      zeros += static_cast<double>(std::ranges::count(flags.values<float>(), 0.0F));
      all += static_cast<double>(flags.size());
    }
  });
  return zeros / std::max(all, 1.0);
}

}  // namespace

std::optional<Unpadded> skip_padding(const Model& model, const ValueShapes& shapes, bool pack,
                                     Evaluator& evaluator) {
  Model source = model;
  std::vector<TokenRegion> regions = find_token_regions(model, shapes);
  for (TokenRegion& region : regions) read_shapes_at_entry(source.graph, region);
  Unpadded result{source};
  Builder build(result.model);
  std::vector<std::string> needed;
  for (const TokenRegion& region : regions) {
    if (!can_skip(source.graph, region)) continue;
    needed.push_back(PaddingSkip(result.model.graph, build, region, shapes, pack).run());
  }
  if (needed.empty()) return std::nullopt;
  build.finish();
  result.padding = share_of_zeros(result.model, needed, evaluator);
  return result;
}

}  // namespace burnish
