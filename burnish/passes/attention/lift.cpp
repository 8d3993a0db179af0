#include <algorithm>
#include <array>
#include <cmath>

#include "burnish/passes/attention/attention.h"
#include "burnish/passes/attention/cached.h"
#include "burnish/passes/attention/masks.h"
#include "burnish/passes/attention/shape_reads.h"
#include "burnish/passes/attention/views.h"

namespace burnish {
namespace {

// Adding a fill this low gives the same as putting it in the score's place.
constexpr float kHighestFill = -1e30F;
constexpr int kLongestChain = 8;

Ints swapped_rows() { return {1, 0, 2}; }

struct Match {
  const Node* softmax = nullptr;
  const Node* scores = nullptr;
  const Node* mix = nullptr;
  bool turned = false;  // the mix is that of the transposes, with the values first
  float scale = 1;
  std::vector<MaskTerm> terms;
  std::vector<Sizes> masked_shapes;  // of the scores, at each term
  bool guarded = false;

  std::array<Rows, 3> operands;      // a cache that does not grow has none
  std::vector<CacheOperand> caches;  // of the keys and the values, if they have them
  Rows result;
  int64_t heads = 0;
  int64_t key_size = 0;
  int64_t value_size = 0;
};

class Matcher {
 public:
  Matcher(const Model& model, const GraphIndex& index, const SymbolicShapes& shapes, bool is_cached)
      : opset_(model.opset()), index_(index), shapes_(shapes), is_cached_(is_cached) {}

  std::optional<Match> match(const Node& softmax) const {
    if (!softmax.is("Softmax") || !is_known(softmax)) return std::nullopt;
    const Sizes& shape = shapes_.at(softmax.inputs[0]);
    if (shape.size() < 3 || shape.size() > 4 || product_of(shape) == 0) return std::nullopt;
    if (axes_across(softmax, shape.size(), index_, opset_) != Ints{std::ssize(shape) - 1}) {
      return std::nullopt;
    }
    Match found{&softmax};
    if (!find_scores(found, softmax.inputs[0], 0) || !find_mix(found) || !find_rows(found)) {
      return std::nullopt;
    }
    return found;
  }

 private:
  bool is_known(const Node& node) const { return has_shapes(node, shapes_); }

  // Whether the node's output has the elements of that input, in the same last two axes.
  bool passes(const Node& node, const std::string& input) const {
    const Sizes& from = shapes_.at(input);
    const Sizes& to = shapes_.at(node.outputs[0]);
    return from.size() > 2 && to.size() > 2 &&
           exact_quotient(product_of(from), product_of(to)) == 1 &&
           std::equal(from.end() - 2, from.end(), to.end() - 2);
  }

  // Whether they differ in nothing but the batch. A mask may have its own, as the scores' may be 1.
  bool widens(const Node& node, const std::string& input) const {
    const Sizes& from = shapes_.at(input);
    const Sizes& to = shapes_.at(node.outputs[0]);
    return from.size() == 4 && to.size() == 4 && from[0] != to[0] &&
           std::equal(from.begin() + 1, from.end(), to.begin() + 1);
  }

  bool find_scores(Match& match, const std::string& value, int depth) const {
    const Node* node = index_.producer(value);
    if (!node || depth == kLongestChain || !is_known(*node)) return false;
    if (node->is("MatMul")) {
      match.scores = node;
      return true;
    }
    const auto through = [&](const std::string& input) {
      return passes(*node, input) && find_scores(match, input, depth + 1);
    };
    if (is_reshaping(*node)) return through(node->inputs[0]);
    if (const auto scaling = scaling_by(*node, index_)) {
      if (!through(scaling->second)) return false;
      match.scale *= scaling->first;
      return match.terms.empty();
    }
    if (!node->is("Add") && !node->is("Where")) return false;
    const size_t last = node->inputs.size() - 1;
    for (const auto& [own, other] : {std::pair(last - 1, last), std::pair(last, last - 1)}) {
      MaskTerm term{node->inputs[other], "", false, shapes_.at(value).size()};
      if (node->is("Where")) {
        if (!(scalar_of(term.value, index_).value_or(0) <= kHighestFill)) continue;
        term = {node->inputs[0], term.value, other == 1, term.scores_rank};
      }
      const Match before = match;
      term.may_widen = widens(*node, node->inputs[own]);
      if (term.may_widen ? find_scores(match, node->inputs[own], depth + 1)
                         : through(node->inputs[own])) {
        match.terms.push_back(term);
        match.masked_shapes.push_back(shapes_.at(value));
        return true;
      }
      match = before;
    }
    return false;
  }

  bool is_guard(const Node& node, const std::string& weights) const {
    const Node* test = node.is("Where") ? index_.producer(node.inputs[0]) : nullptr;
    return test && test->is("IsNaN") && test->inputs[0] == weights && node.inputs[2] == weights &&
           scalar_of(node.inputs[1], index_) == 0.0F;
  }

  // The product whose second operand is the node's output, if the node swaps the last two axes.
  const Node* turned_mix(const Node& node) const {
    if (!node.is("Transpose")) return nullptr;
    const size_t rank = shapes_.at(node.inputs[0]).size();
    Ints perm = perm_of(node, rank);
    std::swap(perm[rank - 2], perm[rank - 1]);
    const Node* mix = index_.sole_reader(node.outputs[0]);
    return std::ranges::is_sorted(perm) && mix && mix->is("MatMul") && is_known(*mix) &&
                   mix->inputs[1] == node.outputs[0]
               ? mix
               : nullptr;
  }

  bool find_mix(Match& match) const {
    for (std::string weights = match.softmax->outputs[0];;) {
      const auto& readers = index_.readers(weights);
      const auto next = std::ranges::find_if(readers, [&](const Node* node) {
        if (!is_known(*node)) return false;
        if (is_reshaping(*node)) return passes(*node, weights);
        return is_guard(*node, weights) || turned_mix(*node) ||
               (node->is("MatMul") && node->inputs[0] == weights);
      });
      if (next == readers.end()) return false;
      match.turned = (*next)->is("Transpose");
      match.mix = match.turned ? turned_mix(**next) : *next;
      if (match.mix->is("MatMul")) return true;
      match.guarded |= match.mix->is("Where");
      weights = match.mix->outputs[0];
    }
  }

  // A mask must meet scores whose first axis is the batch. One that may widen the batch is taken
  // only where the heads have an axis of their own throughout.
  bool masks_fit(const Match& match) const {
    const Size& batch = match.operands[0].batch;
    const bool widened = std::ranges::any_of(match.terms, &MaskTerm::may_widen);
    const auto has_heads = [&](const Sizes& at) { return at.size() == 4 && at[1] == match.heads; };
    for (size_t i = 0; i < match.terms.size(); ++i) {
      const Sizes& at = match.masked_shapes[i];
      const bool per_sample = shapes_.at(match.terms[i].value).size() > 2;
      if (widened ? !has_heads(at) : at.size() > 4 || (per_sample && at[0] != batch)) return false;
    }
    return !widened || (has_heads(shapes_.at(match.mix->inputs[0])) &&
                        has_heads(shapes_.at(match.mix->inputs[1])));
  }

  std::optional<HeadSizes> head_sizes(const std::string& value, bool swapped) const {
    const Sizes& shape = shapes_.at(value);
    if (shape.size() < 3) return std::nullopt;
    const auto matrix = std::span(shape).last(2);
    const auto size = matrix[swapped ? 0 : 1].fixed();
    if (!size || *size == 0) return std::nullopt;
    return HeadSizes{product_of(std::span(shape).first(shape.size() - 2)), matrix[swapped ? 1 : 0],
                     *size};
  }

  // Adds the operand's cache to the match, and returns the rows that it gains.
  std::optional<Rows> rows_of_cache(Match& match, const std::string& value, bool swapped) const {
    auto cache = cache_behind(value, swapped, index_, shapes_);
    if (!cache || match.operands[0].heads % cache->heads != 0) return std::nullopt;
    std::optional rows = Rows{.batch = shapes_.at(cache->input)[0]};
    if (!cache->fresh.empty()) {
      const auto sizes = head_sizes(cache->fresh, false);
      rows = sizes && sizes->tokens == shapes_.at(match.scores->inputs[0]).end()[-2]
                 ? rows_behind(cache->fresh, false, *sizes, index_, shapes_)
                 : std::nullopt;
      // A factor on their way would be part of what the cache keeps.
      if (!rows || rows->scale != 1) return std::nullopt;
    }
    rows->heads = cache->heads;
    rows->scale = cache->scale;
    match.caches.push_back(std::move(*cache));
    const CacheOperand& keys = match.caches.front();
    return keys.heads == rows->heads && keys.fresh.empty() == rows->value.empty() ? rows
                                                                                  : std::nullopt;
  }

  bool find_rows(Match& match) const {
    const Sizes& scores = shapes_.at(match.scores->outputs[0]);
    const Size all_heads = product_of(std::span(scores).first(scores.size() - 2));
    const std::array values = {match.scores->inputs[0], match.scores->inputs[1],
                               match.mix->inputs[match.turned ? 0 : 1]};
    for (size_t i = 0; i < values.size(); ++i) {
      const bool swapped = i == 1 || (i == 2 && match.turned);
      const auto sizes = head_sizes(values[i], swapped);
      if (!sizes || sizes->all_heads != all_heads) return false;
      (i < 2 ? match.key_size : match.value_size) = sizes->size;
      const auto rows = is_cached_ && i > 0
                            ? rows_of_cache(match, values[i], swapped)
                            : rows_behind(values[i], swapped, *sizes, index_, shapes_);
      if (!rows || (i > 0 && rows->batch != match.operands[0].batch)) return false;
      match.operands[i] = *rows;
    }
    match.heads = match.operands[0].heads;
    match.scale *= match.operands[0].scale * match.operands[1].scale;
    const auto weights = std::span(shapes_.at(match.mix->inputs[match.turned ? 1 : 0]));
    const auto mixed = head_sizes(match.mix->outputs[0], match.turned);
    if (!masks_fit(match) || !mixed ||
        mixed->all_heads != product_of(weights.first(weights.size() - 2))) {
      return false;
    }
    const auto batch = exact_quotient(mixed->all_heads, match.heads);
    const auto result =
        batch ? rows_ahead(match.mix->outputs[0], match.turned, *batch, *mixed, index_, shapes_)
              : std::nullopt;
    if (!result) return false;
    match.result = *result;
    return match.operands[2].scale == 1 && std::isnormal(match.scale);
  }

  int64_t opset_;
  const GraphIndex& index_;
  const SymbolicShapes& shapes_;
  bool is_cached_;
};

class Writer {
 public:
  Writer(Builder& build, const GraphIndex& index, const SymbolicShapes& shapes)
      : build_(build),
        index_(index),
        shapes_(shapes),
        masks_(build, index, shapes),
        rotations_(build, shapes) {}

  void write(const Match& match) {
    const Mask mask = masks_.write(match.terms);
    Attention attention{
        operand(match.operands[0], match.key_size, "/query"),
        operand(match.operands[1], match.key_size, "/key"),
        operand(match.operands[2], match.value_size, "/value"),
        mask.value,
        match.result.tokens_first ? build_.fresh("attended") : build_.redefine(match.result.value),
        match.heads,
        match.key_size,
        match.value_size,
        match.scale,
        match.guarded && !mask.finite,
        match.scores->name,
        match.mix->name};
    if (match.caches.empty()) {
      build_.append(node_of(attention));
    } else {
      attention.scores_name = build_.fresh(attention.scores_name);
      attention.mix_name = build_.fresh(attention.mix_name);
      write_cached(build_, attention, match.caches[0], match.caches[1]);
    }
    if (match.result.tokens_first) swap_back(attention.output, match.result.value);
  }

 private:
  static bool swaps_rows(const Node* node) {
    return node && node->is("Transpose") && perm_of(*node, 3) == swapped_rows();
  }

  std::string batch_first(const std::string& value, const Rows& rows) {
    if (!rows.tokens_first) return value;
    const Node* node = index_.producer(value);
    return swaps_rows(node) ? node->inputs[0] : build_.transpose(value, swapped_rows());
  }

  std::string operand(const Rows& rows, int64_t size, const char* role) {
    if (rows.value.empty()) return "";
    const std::string value = unrotated(rows, rows.heads * size, role);
    return rows.rotation ? rotations_.write(*rows.rotation, value, rows.heads) : value;
  }

  std::string unrotated(const Rows& rows, int64_t width, const char* role) {
    const bool whole = shapes_.at(rows.value)[2] == width;
    if (whole && !rows.tokens_first) return rows.value;
    const auto linear = linear_making(rows.value, index_);
    if (!linear) {
      const std::string value = batch_first(rows.value, rows);
      return whole ? value : build_.slice(value, 2, rows.offset, rows.offset + width);
    }
    const auto columns = run_of(static_cast<size_t>(rows.offset), static_cast<size_t>(width));
    const Tensor bias = linear->bias ? take(*linear->bias, 0, columns) : Tensor();
    return write_linear(build_, linear->product->name + role,
                        batch_first(linear->product->inputs[0], rows),
                        take(*linear->weight, 1, columns), linear->bias ? &bias : nullptr);
  }

  // If a linear layer follows and its result is swapped again, neither swap is needed.
  void swap_back(const std::string& attended, const std::string& result) {
    const Node* last = index_.sole_reader(result);
    const Node* next = last ? index_.sole_reader(last->outputs[0]) : nullptr;
    if (next && next->is("Add")) {
      last = next;
      next = index_.sole_reader(last->outputs[0]);
    }
    const auto linear = swaps_rows(next) ? linear_making(last->outputs[0], index_) : std::nullopt;
    if (!linear || linear->product->inputs[0] != result) {
      build_.node("Transpose", {attended}, {{"perm", swapped_rows()}}, build_.redefine(result));
      return;
    }
    const std::string sum = write_linear(build_, linear->product->name + "/out", attended,
                                         *linear->weight, linear->bias);
    build_.node("Identity", {sum}, {}, build_.redefine(next->outputs[0]));
  }

  Builder& build_;
  const GraphIndex& index_;
  const SymbolicShapes& shapes_;
  MaskWriter masks_;
  RotationWriter rotations_;
};

int rewrite_attention(Model& model, ValueShapes& shapes, Evaluator& evaluator, bool is_cached) {
  const auto is_softmax = [](const Node& node) { return node.is("Softmax"); };
  if (std::ranges::none_of(model.graph.nodes, is_softmax)) return 0;
  Model source = model;
  SymbolicShapes own = symbolic_shapes(source, shapes);
  unflatten_softmaxes(source, own);
  const bool unflattened = unflatten_products(source, own);
  if (flatten_biases(source, own) || unflattened)
    own = symbolic_shapes(source, observed_shapes(source, evaluator));
  const GraphIndex index(source.graph);
  const Matcher matcher(source, index, own, is_cached);
  std::vector<Match> matches;
  for (const Node& node : source.graph.nodes) {
    if (auto match = matcher.match(node)) matches.push_back(std::move(*match));
  }
  while (!matches.empty()) {
    Model result = source;
    Builder build(result);
    Writer writer(build, index, own);
    for (const Match& match : matches) writer.write(match);
    build.finish();
    // Where something else reads the scores or the weights, they would be computed twice.
    const GraphIndex after(result.graph);
    const auto remains = [&](const Match& match) {
      return after.producer(match.scores->outputs[0]);
    };
    if (std::erase_if(matches, remains) > 0) continue;
    drop_views_kept_for_their_shape(result, own);
    model = std::move(result);
    shapes = observed_shapes(model, evaluator);
    break;
  }
  return static_cast<int>(matches.size());
}

}  // namespace

int lift_attention(Model& model, ValueShapes& shapes, Evaluator& evaluator) {
  return rewrite_attention(model, shapes, evaluator, false);
}

int respell_cached_attention(Model& model, ValueShapes& shapes, Evaluator& evaluator) {
  return rewrite_attention(model, shapes, evaluator, true);
}

}  // namespace burnish
