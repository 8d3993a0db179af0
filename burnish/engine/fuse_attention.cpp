#include "burnish/engine/fusion.h"
#include "burnish/engine/matching.h"
#include "burnish/engine/ops/operator.h"

namespace burnish::engine {
namespace {

// Tokens that are split into heads.
struct HeadOperand {
  std::string rows;
  std::string places;  // if the rows are gathered
  int64_t heads;
  int64_t size;
};

// What lies between attention's two products.
struct Weighing {
  std::string scores;
  std::string mask;
  float scale;
  bool zeroes_nan;
};

// The keys or values of a cache, with the rows that a step adds.
struct CacheOperand {
  std::string input;
  std::string output;
  std::string rows;
  int64_t heads;
  int64_t size;
};

Shape by_head() { return {0, 2, 1, 3}; }

class AttentionFusion {
 public:
  AttentionFusion(const Graph& graph, const ValueTypes& types) : graph_(graph), types_(types) {}

  // The node that stands for this one, if attention ends here.
  std::optional<Node> fuse(const Node& last) const {
    if (last.outputs.size() != 1) return std::nullopt;
    const Node* gather = gather_of(last.outputs[0]);
    if (!gather) return attention_making(last.outputs[0]);
    const Node* flat = graph_.made_by(gather->inputs[0], "Flatten", 1);
    if (!flat || flat->get<int64_t>("axis", 1) != 2 ||
        graph_.sole_reader(flat->inputs[0]) != flat ||
        graph_.sole_reader(flat->outputs[0]) != gather) {
      return std::nullopt;
    }
    auto attention = attention_making(flat->inputs[0]);
    if (!attention) return std::nullopt;
    attention->inputs.back() = gather->inputs[1];
    attention->outputs = last.outputs;
    return attention;
  }

  // Likewise for attention over a cache, which is added to the list.
  std::optional<Node> fuse_cached(const Node& last, StepCaches& caches) const {
    const Node* join =
        last.outputs.size() == 1 ? graph_.made_by(last.outputs[0], "Reshape", 2) : nullptr;
    if (!join) return std::nullopt;
    Shape groups;
    const Node* mix = graph_.made_by(
        ungrouped(before_transpose(join->inputs[0], by_head()), groups), "MatMul", 2);
    const auto weighing = mix ? weighing_of(ungrouped(mix->inputs[0], groups)) : std::nullopt;
    const Node* scores =
        weighing ? graph_.made_by(ungrouped(weighing->scores, groups), "MatMul", 2) : nullptr;
    if (!scores) return std::nullopt;
    const auto query = whole_operand_of(ungrouped(scores->inputs[0], groups), by_head());
    const auto key = cache_of(before_transpose(scores->inputs[1], {0, 1, 3, 2}));
    const auto value = cache_of(mix->inputs[1]);
    if (!query || !key || !value || key->heads != value->heads || key->size != query->size ||
        key->rows.empty() != value->rows.empty() || std::cmp_greater(value->size, kMostDepth) ||
        sizes_after_tokens(join) != Shape{query->heads * value->size} ||
        groups != (key->heads == query->heads
                       ? Shape()
                       : Shape{query->heads, key->heads, query->heads, key->heads})) {
      return std::nullopt;
    }
    std::vector<CacheInputs>& layers = key->rows.empty() ? caches.encoded : caches.own;
    layers.push_back({{static_cast<size_t>(key->heads), static_cast<size_t>(key->size),
                       static_cast<size_t>(value->size)},
                      {key->input, value->input},
                      {key->output, value->output}});
    return Node{"CachedAttention",
                {query->rows, key->rows, value->rows, weighing->mask},
                last.outputs,
                {{"layer", std::ssize(layers) - 1},
                 {"heads", query->heads},
                 {"key_heads", key->heads},
                 {"key_size", key->size},
                 {"value_size", value->size},
                 {"scale", weighing->scale},
                 {"zeroes_nan", int64_t{weighing->zeroes_nan}}},
                scores->name,
                kFusedDomain};
  }

 private:
  bool has_type(const std::string& value, DType dtype) const {
    return types_.contains(value) && types_.at(value) == dtype;
  }

  const Node* gather_of(const std::string& value) const {
    const Node* node = graph_.made_by(value, "Gather", 2);
    return node && node->get<int64_t>("axis", 0) == 0 && has_type(node->inputs[1], DType::i64)
               ? node
               : nullptr;
  }

  // What is transposed so, or nothing.
  std::string before_transpose(const std::string& value, const Shape& perm) const {
    const Node* node = graph_.made_by(value, "Transpose", 1);
    return node && node->get<Shape>("perm", {}) == perm ? node->inputs[0] : "";
  }

  // The sizes after the batch and the tokens, which a Reshape keeps.
  Shape sizes_after_tokens(const Node* reshape) const {
    if (!reshape || reshape->get<int64_t>("allowzero", 0) != 0) return {};
    const Shape shape = graph_.integers(reshape->inputs[1]);
    if (shape.size() < 3 || shape[0] != 0 || shape[1] != 0) return {};
    const auto is_usual = [](int64_t size) {
      return size > 0 && std::cmp_less_equal(size, kMostDepth);
    };
    return std::all_of(shape.begin() + 2, shape.end(), is_usual)
               ? Shape(shape.begin() + 2, shape.end())
               : Shape();
  }

  std::optional<HeadOperand> whole_operand_of(const std::string& value, const Shape& perm) const {
    const Node* split = graph_.made_by(before_transpose(value, perm), "Reshape", 2);
    const Shape sizes = sizes_after_tokens(split);
    if (sizes.size() != 2) return std::nullopt;
    return HeadOperand{split->inputs[0], "", sizes[0], sizes[1]};
  }

  std::optional<HeadOperand> operand_of(const std::string& value, const Shape& perm) const {
    auto whole = whole_operand_of(value, perm);
    if (!whole || !has_type(whole->rows, DType::f32)) return std::nullopt;
    const Node* gather = gather_of(whole->rows);
    if (gather && has_type(gather->inputs[0], DType::f32))
      return HeadOperand{gather->inputs[0], gather->inputs[1], whole->heads, whole->size};
    return whole;
  }

  // The weights before the guard that makes NaN zero, if there is one.
  std::string unguarded(const std::string& weights) const {
    const Node* guard = graph_.made_by(weights, "Where", 3);
    const Node* test = guard ? graph_.made_by(guard->inputs[0], "IsNaN", 1) : nullptr;
    const bool zeroes =
        test && test->inputs[0] == guard->inputs[2] && graph_.scalar(guard->inputs[1]) == 0.0F;
    return zeroes ? guard->inputs[2] : weights;
  }

  std::optional<Weighing> weighing_of(const std::string& guarded) const {
    const std::string weights = unguarded(guarded);
    const Node* softmax = graph_.made_by(weights, "Softmax", 1);
    if (!softmax || softmax->get<int64_t>("axis", 0) != 3) return std::nullopt;
    const Node* masked = graph_.made_by(softmax->inputs[0], "Add", 2);
    const std::string& unmasked = (masked ? masked : softmax)->inputs[0];
    const Node* scaled = graph_.made_by(unmasked, "Mul", 2);
    const std::optional<float> scale = scaled ? graph_.scalar(scaled->inputs[1]) : 1;
    if (!scale) return std::nullopt;
    return Weighing{scaled ? scaled->inputs[0] : unmasked, masked ? masked->inputs[1] : "", *scale,
                    weights != guarded};
  }

  // The value itself, or what a Reshape puts into so many heads, which is then added to `groups`.
  std::string ungrouped(const std::string& value, Shape& groups) const {
    const Node* node = graph_.made_by(value, "Reshape", 2);
    const Shape shape =
        node && node->attributes.empty() ? graph_.integers(node->inputs[1]) : Shape();
    if (shape.size() != 4 || shape != Shape{0, shape[1], -1, 0}) return value;
    groups.push_back(shape[1]);
    return node->inputs[0];
  }

  std::optional<CacheOperand> cache_of(const std::string& value) const {
    const Node* join = graph_.made_by(value, "Concat", 2);
    const std::vector<ValueInfo>& inputs = graph_.graph().inputs;
    const auto input = std::ranges::find(inputs, join ? join->inputs[0] : value, &ValueInfo::name);
    if (input == inputs.end() || input->dtype != DType::f32 || !input->shape ||
        input->shape->size() != 4) {
      return std::nullopt;
    }
    CacheOperand cache{input->name, "", "", (*input->shape)[1].size, (*input->shape)[3].size};
    if (!join) return cache;
    const auto fresh = whole_operand_of(join->inputs[1], by_head());
    if (join->get<int64_t>("axis", 0) != 2 || !fresh || fresh->heads != cache.heads ||
        fresh->size != cache.size) {
      return std::nullopt;
    }
    cache.output = value;
    cache.rows = fresh->rows;
    return cache;
  }

  std::optional<Node> attention_making(const std::string& output) const {
    const Node* join = graph_.made_by(output, "Reshape", 2);
    const Node* mix =
        join ? graph_.made_by(before_transpose(join->inputs[0], by_head()), "MatMul", 2) : nullptr;
    const auto weighing = mix ? weighing_of(mix->inputs[0]) : std::nullopt;
    const Node* scores = weighing ? graph_.made_by(weighing->scores, "MatMul", 2) : nullptr;
    if (!scores || (!weighing->mask.empty() && !has_type(weighing->mask, DType::f32)))
      return std::nullopt;

    const auto query = operand_of(scores->inputs[0], by_head());
    const auto key = operand_of(scores->inputs[1], {0, 2, 3, 1});
    const auto value = operand_of(mix->inputs[1], by_head());
    if (!query || !key || !value || key->heads != query->heads || value->heads != query->heads ||
        key->size != query->size || sizes_after_tokens(join) != Shape{value->heads * value->size}) {
      return std::nullopt;
    }
    return Node{"Attention",
                {query->rows, key->rows, value->rows, weighing->mask, query->places, key->places,
                 value->places, ""},
                {output},
                {{"heads", query->heads},
                 {"key_size", key->size},
                 {"value_size", value->size},
                 {"scale", weighing->scale},
                 {"zeroes_nan", int64_t{weighing->zeroes_nan}}},
                scores->name,
                kFusedDomain};
  }

  Matcher graph_;
  const ValueTypes& types_;
};

}  // namespace

void fuse_attention(Model& model, const ValueTypes& types) {
  const AttentionFusion fusion(model.graph, types);
  replace_nodes(model.graph, [&](const Node& node) { return fusion.fuse(node); });
}

std::optional<StepCaches> fuse_cached_attention(Model& model) {
  Graph& graph = model.graph;
  StepCaches caches;
  std::vector<Node> nodes;
  const ValueTypes no_types;
  const AttentionFusion fusion(graph, no_types);
  for (const Node& node : graph.nodes)
    nodes.push_back(fusion.fuse_cached(node, caches).value_or(node));
  graph.nodes = std::move(nodes);
  for (const CacheInputs& layer : caches.own) {
    std::erase_if(graph.outputs, [&](const ValueInfo& output) {
      return std::ranges::count(layer.outputs, output.name) > 0;
    });
  }
  remove_unused(graph);
  const GraphIndex index(graph);
  const auto is_spared = [&](const std::string& input) {
    return !index.is_output(input) &&
           std::ranges::all_of(index.readers(input), [](auto* node) { return node->is("Shape"); });
  };
  for (const auto* layers : {&caches.own, &caches.encoded}) {
    for (const CacheInputs& layer : *layers) {
      if (!std::ranges::all_of(layer.inputs, is_spared)) return std::nullopt;
    }
  }
  return caches;
}

}  // namespace burnish::engine
