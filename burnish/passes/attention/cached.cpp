#include "burnish/passes/attention/cached.h"

#include "burnish/passes/attention/views.h"

namespace burnish {
namespace {

// The value of which the node gives each head several times in a row, or nothing.
std::string before_repeat(const Node& node, const GraphIndex& index, const SymbolicShapes& shapes) {
  const Node* expand = is_reshaping(node) ? index.producer(node.inputs[0]) : nullptr;
  const Node* split = expand && expand->is("Expand") ? index.producer(expand->inputs[0]) : nullptr;
  if (!split || !is_reshaping(*split) || !has_shapes(*split, shapes) ||
      !has_shapes(*expand, shapes))
    return "";
  const Sizes& from = shapes.at(split->inputs[0]);
  const Sizes& wide = shapes.at(expand->outputs[0]);
  if (from.size() != 4 || wide.size() != 5) return "";
  const bool repeats =
      shapes.at(split->outputs[0]) == Sizes{from[0], from[1], 1, from[2], from[3]} &&
      wide == Sizes{from[0], from[1], wide[2], from[2], from[3]} &&
      shapes.at(node.outputs[0]) == Sizes{from[0], from[1] * wide[2], from[2], from[3]};
  return repeats ? split->inputs[0] : "";
}

}  // namespace

std::optional<CacheOperand> cache_behind(const std::string& operand, bool swapped,
                                         const GraphIndex& index, const SymbolicShapes& shapes) {
  CacheOperand cache;
  std::string value = operand;
  const Node* node = index.producer(value);
  for (; node && !node->is("Concat"); node = index.producer(value)) {
    if (!has_shapes(*node, shapes) || shapes.at(value).size() != 4) return std::nullopt;
    if (swapped && node->is("Transpose") && perm_of(*node, 4) == Ints{0, 1, 3, 2}) {
      swapped = false;
      value = node->inputs[0];
    } else if (const auto scaling = scaling_by(*node, index)) {
      cache.scale *= scaling->first;
      value = scaling->second;
    } else if (value = swapped ? "" : before_repeat(*node, index, shapes); value.empty()) {
      return std::nullopt;
    }
  }
  cache.input = node ? node->inputs[0] : value;
  if (swapped || !index.is_input(cache.input) || !shapes.contains(cache.input)) return std::nullopt;
  const Sizes& shape = shapes.at(cache.input);
  if (shape.size() != 4) return std::nullopt;
  cache.heads = shape[1].fixed().value_or(0);
  if (cache.heads == 0) return std::nullopt;
  if (!node) return cache;
  if (node->inputs.size() != 2 || axis_of(*node, 4, 0) != 2 || !index.is_output(value) ||
      !has_shapes(*node, shapes)) {
    return std::nullopt;
  }
  cache.output = value;
  cache.fresh = node->inputs[1];
  return cache;
}

void write_cached(Builder& build, const Attention& attention, const CacheOperand& keys,
                  const CacheOperand& values) {
  const auto whole = [&](const CacheOperand& cache, const std::string& rows, int64_t size) {
    if (cache.output.empty()) return cache.input;
    return build.node("Concat", {cache.input, split_heads(build, rows, cache.heads, size)},
                      {{"axis", int64_t{2}}}, build.redefine(cache.output));
  };
  const auto in_heads = [&](const std::string& value, int64_t heads) {
    return keys.heads == attention.heads ? value : build.reshape(value, {0, heads, -1, 0});
  };
  const std::string query =
      split_heads(build, attention.query, attention.heads, attention.key_size);
  const std::string scores =
      build.matmul(attention.scores_name, in_heads(query, keys.heads),
                   build.transpose(whole(keys, attention.key, attention.key_size), {0, 1, 3, 2}));
  const std::string weights = write_weights(build, attention, in_heads(scores, attention.heads));
  const std::string mixed = build.matmul(attention.mix_name, in_heads(weights, keys.heads),
                                         whole(values, attention.value, attention.value_size));
  join_heads(build, attention, in_heads(mixed, attention.heads));
}

}  // namespace burnish
