#include "burnish/passes/tokens/merge.h"

#include <algorithm>
#include <cmath>

#include "burnish/ir/builder.h"
#include "burnish/passes/attention/attention.h"
#include "burnish/passes/tokens/region.h"

namespace burnish {
namespace {

constexpr int64_t kLeastTokens = 32;
constexpr int64_t kLeastKept = 2;
constexpr int64_t kMergeOpset = 13;

struct Cut {
  std::string value;
  size_t node;       // that makes it
  size_t attention;  // the last one before it
};

bool is_exposed(const TokenRegion& region) {
  return region.exposed || std::ranges::any_of(region.exits, [](const TokenExit& exit) {
           return exit.kind != TokenExit::Kind::first && exit.kind != TokenExit::Kind::mean;
         });
}

std::vector<Cut> cuts_of(const Graph& graph, const TokenRegion& region) {
  std::map<std::string, size_t> last_reads;
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const std::string& value : graph.nodes[i].inputs) {
      if (region.values.contains(value)) last_reads[value] = i;
    }
  }
  std::vector<Cut> cuts;
  constexpr size_t kNone = SIZE_MAX;
  size_t attention = kNone;
  size_t horizon = last_reads[region.entry];
  for (size_t i : region.nodes) {
    const Node& node = graph.nodes[i];
    if (as_attention(node)) attention = i;
    const bool may_change_rank = node.is("Reshape") || node.is("Gather");
    if (attention != kNone && horizon <= i && node.outputs.size() == 1 && !may_change_rank) {
      cuts.push_back({node.outputs[0], i, attention});
      attention = kNone;
    }
    for (const std::string& value : node.outputs) horizon = std::max(horizon, last_reads[value]);
  }
  return cuts;
}

// Of those without a mask or a table, the one with the most blocks.
std::optional<TokenRegion> main_region(const Model& model, const ValueShapes& shapes) {
  std::vector<TokenRegion> regions = find_token_regions(model, shapes);
  std::erase_if(regions, [&](const TokenRegion& region) {
    return !region.tables.empty() || std::ranges::any_of(region.attentions, [&](size_t i) {
      return model.graph.nodes[i].has_input(3);
    });
  });
  if (regions.empty() || model.opset() < kMergeOpset) return std::nullopt;
  return std::ranges::max(regions, {}, [](const auto& region) { return region.attentions.size(); });
}

class TokenMerge {
 public:
  TokenMerge(Model& model, const TokenRegion& region, int64_t tokens, bool fixed)
      : graph_(model.graph),
        build_(model),
        region_(region),
        tokens_(tokens),
        fixed_(fixed),
        by_first_(std::ranges::count(region.exits, TokenExit::Kind::first, &TokenExit::kind) > 0) {}

  void run(const std::map<std::string, double>& shares) {
    const size_t end = graph_.nodes.size();
    int64_t left = tokens_;
    for (const Cut& cut : cuts_of(graph_, region_)) {
      const auto share = shares.find(cut.value);
      if (share == shares.end()) continue;
      const int64_t kept =
          std::max<int64_t>(kLeastKept, std::llround(share->second * static_cast<double>(tokens_)));
      if (kept >= left) continue;
      const std::string merged = merge(cut, count_of(left), count_of(kept));
      left = kept;
      const std::string mask = build_.reshape(build_.node("Log", {sizes_}), {0, 1, 1, -1});
      for (size_t i = cut.node + 1; i < end; ++i) {
        std::ranges::replace(graph_.nodes[i].inputs, cut.value, merged);
        if (std::ranges::count(region_.attentions, i) > 0) graph_.nodes[i].inputs[3] = mask;
      }
      for (const TokenExit& exit : region_.exits) {
        if (exit.kind == TokenExit::Kind::mean && exit.node > cut.node)
          sizes_at_[exit.node] = sizes_;
      }
    }
    for (const auto& [node, sizes] : sizes_at_) {
      const std::string weights =
          build_.node("Div", {sizes, build_.along("ReduceMean", sizes, {1})});
      const std::string weighed = build_.node("Mul", {graph_.nodes[node].inputs[0], weights});
      graph_.nodes[node].inputs[0] = weighed;
    }
    build_.finish();
  }

 private:
  // [1]: so many for each `tokens_` that the call began with, rounded up.
  std::string count_of(int64_t count) {
    if (fixed_) return build_.ints({count});
    const std::string all = build_.slice(build_.node("Shape", {region_.entry}), 0, 1, 2);
    const std::string scaled = build_.node("Mul", {all, build_.ints({count})});
    return build_.node(
        "Div", {build_.node("Add", {scaled, build_.ints({tokens_ - 1})}), build_.ints({tokens_})});
  }

  // Puts this number in the first token's place along axis 1 of a value of that rank.
  std::string with_first(const std::string& value, size_t rank, float number) {
    if (!by_first_) return value;
    Ints pads(2 * rank);
    pads[1] = 1;
    return build_.node(
        "Pad", {build_.slice(value, 1, 1, INT64_MAX), build_.ints(pads), build_.scalar(number)});
  }

  // [batch, tokens]
  std::string attention_received(const Attention& attention) {
    const std::string query = by_first_ ? build_.slice(attention.query, 1, 0, 1)
                                        : build_.along("ReduceMean", attention.query, {1});
    const std::string scaled = build_.node("Mul", {query, build_.scalar(attention.scale)});
    const std::string terms = build_.reshape(build_.node("Mul", {attention.key, scaled}),
                                             {0, 0, attention.heads, attention.key_size});
    std::string scores = build_.transpose(build_.collapse("ReduceSum", terms, {3}), {0, 2, 1});
    if (!sizes_.empty()) {
      scores =
          build_.node("Add", {scores, build_.reshape(build_.node("Log", {sizes_}), {0, 1, -1})});
    }
    return build_.collapse("ReduceMean", build_.node("Softmax", {scores}), {1});
  }

  // [batch, tokens, tokens]: the cosines between their keys.
  std::string likeness_of(const Attention& attention) {
    const std::string lengths =
        build_.node("Add", {build_.along("ReduceL2", attention.key, {2}), build_.scalar(1e-12F)});
    const std::string unit = build_.node("Div", {attention.key, lengths});
    return build_.node("MatMul", {unit, build_.transpose(unit, {0, 2, 1})});
  }

  // [batch, tokens]: the attention that each gets, times how unlike it is to the likest token that
  // gets more.
  std::string loss_if_merged(const std::string& received, const std::string& likeness) {
    const std::string own = with_first(received, 2, 2);
    const std::string above = build_.node(
        "Greater",
        {build_.reshape(with_first(received, 2, -1), {0, 1, -1}), build_.reshape(own, {0, -1, 1})});
    const std::string likest = build_.collapse(
        "ReduceMax", build_.node("Where", {above, likeness, build_.scalar(-1)}), {2});
    return build_.node("Mul", {own, build_.node("Sub", {build_.scalar(1), likest})});
  }

  std::string merge(const Cut& cut, const std::string& all, const std::string& kept_count) {
    const Attention attention = as_attention(graph_.nodes[cut.attention]).value_or(Attention());
    const std::string order = build_.fresh("order");
    const std::string likeness = likeness_of(attention);
    const std::string losses = loss_if_merged(attention_received(attention), likeness);
    build_.append({"TopK", {losses, all}, {build_.fresh("losses"), order}});
    const std::string ranks = build_.along("Unsqueeze", order, {2});
    const auto part = [&](const std::string& from, const std::string& to) {
      return build_.node("Slice", {ranks, from, to, build_.ints({1})});
    };
    const std::string kept_places = part(build_.ints({0}), kept_count);
    const std::string other_places = part(kept_count, all);
    const auto at = [&](const std::string& value, const std::string& places) {
      return build_.node("GatherND", {value, places}, {{"batch_dims", int64_t{1}}});
    };
    const std::string kept = at(cut.value, kept_places);
    const std::string others = at(cut.value, other_places);

    // [batch, kept, others]: 1 where the other token goes.
    const std::string pairs =
        at(build_.transpose(at(likeness, other_places), {0, 2, 1}), kept_places);
    const std::string targets =
        build_.node("ArgMax", {with_first(pairs, 3, -2)}, {{"axis", int64_t{1}}});
    const std::string numbers = build_.node(
        "Range", {build_.integer(0), build_.along("Squeeze", kept_count, {0}), build_.integer(1)});
    std::string goes = build_.cast(
        build_.node("Equal", {build_.reshape(numbers, {1, -1, 1}), targets}), DType::f32);

    std::string own = build_.scalar(1);
    if (!sizes_.empty()) {
      own = at(sizes_, kept_places);
      goes = build_.node("Mul", {goes, build_.reshape(at(sizes_, other_places), {0, 1, -1})});
    }
    sizes_ = build_.node("Add", {own, build_.along("ReduceSum", goes, {2})});
    const std::string added = build_.node("MatMul", {build_.node("Div", {goes, sizes_}), others});
    return build_.node("Add",
                       {build_.node("Mul", {kept, build_.node("Div", {own, sizes_})}), added});
  }

  Graph& graph_;
  Builder build_;
  const TokenRegion& region_;
  int64_t tokens_;
  bool fixed_;
  bool by_first_;
  std::string sizes_;  // [batch, tokens, 1]: how many each stands for; empty before any merge
  std::map<size_t, std::string> sizes_at_;  // by the node that takes a mean
};

}  // namespace

TokenCuts find_token_cuts(const Model& model, const ValueShapes& shapes) {
  const auto region = main_region(model, shapes);
  if (!region || shapes.at(region->entry)[1] < kLeastTokens) return {};
  TokenCuts found{{}, is_exposed(*region)};
  if (found.exposed) return found;
  const std::vector<Cut> cuts = cuts_of(model.graph, *region);
  for (size_t k = 0; k < cuts.size(); ++k) {
    TokenCut cut{cuts[k].value};
    for (size_t i : region->nodes) {
      if (i <= cuts[k].node || (k + 1 < cuts.size() && i > cuts[k + 1].node)) continue;
      const Node& node = model.graph.nodes[i];
      if (const auto attention = as_attention(node)) {
        cut.layers.insert(cut.layers.end(), {attention->scores_name, attention->mix_name});
      } else if (node.is("MatMul")) {
        cut.layers.push_back(node.name);
      }
    }
    if (!cut.layers.empty()) found.cuts.push_back(std::move(cut));
  }
  return found;
}

Model merge_tokens(const Model& model, const ValueShapes& shapes,
                   const std::map<std::string, double>& shares, bool fixed) {
  Model result = model;
  const auto region = main_region(model, shapes);
  if (!region || is_exposed(*region)) return result;
  TokenMerge(result, *region, shapes.at(region->entry)[1], fixed).run(shares);
  return result;
}

}  // namespace burnish
