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

  std::optional<HeadOperand> operand_of(const std::string& value, const Shape& perm) const {
    const Node* split = graph_.made_by(before_transpose(value, perm), "Reshape", 2);
    const Shape sizes = sizes_after_tokens(split);
    if (sizes.size() != 2 || !has_type(split->inputs[0], DType::f32)) return std::nullopt;
    const Node* gather = gather_of(split->inputs[0]);
    if (gather && has_type(gather->inputs[0], DType::f32))
      return HeadOperand{gather->inputs[0], gather->inputs[1], sizes[0], sizes[1]};
    return HeadOperand{split->inputs[0], "", sizes[0], sizes[1]};
  }

  // The weights before the guard that makes NaN zero, if there is one.
  std::string unguarded(const std::string& weights) const {
    const Node* guard = graph_.made_by(weights, "Where", 3);
    const Node* test = guard ? graph_.made_by(guard->inputs[0], "IsNaN", 1) : nullptr;
    const bool zeroes =
        test && test->inputs[0] == guard->inputs[2] && graph_.scalar(guard->inputs[1]) == 0.0F;
    return zeroes ? guard->inputs[2] : weights;
  }

  std::optional<Node> attention_making(const std::string& output) const {
    const Shape by_head = {0, 2, 1, 3};
    const Node* join = graph_.made_by(output, "Reshape", 2);
    const Node* mix =
        join ? graph_.made_by(before_transpose(join->inputs[0], by_head), "MatMul", 2) : nullptr;
    if (!mix) return std::nullopt;
    const std::string weights = unguarded(mix->inputs[0]);
    const Node* softmax = graph_.made_by(weights, "Softmax", 1);
    if (!softmax || softmax->get<int64_t>("axis", 0) != 3) return std::nullopt;
    const Node* masked = graph_.made_by(softmax->inputs[0], "Add", 2);
    const std::string& unmasked = (masked ? masked : softmax)->inputs[0];
    const Node* scaled = graph_.made_by(unmasked, "Mul", 2);
    const Node* scores = graph_.made_by(scaled ? scaled->inputs[0] : unmasked, "MatMul", 2);
    const std::optional<float> scale = scaled ? graph_.scalar(scaled->inputs[1]) : 1;
    if (!scores || !scale || (masked && !has_type(masked->inputs[1], DType::f32)))
      return std::nullopt;

    const auto query = operand_of(scores->inputs[0], by_head);
    const auto key = operand_of(scores->inputs[1], {0, 2, 3, 1});
    const auto value = operand_of(mix->inputs[1], by_head);
    if (!query || !key || !value || key->heads != query->heads || value->heads != query->heads ||
        key->size != query->size || sizes_after_tokens(join) != Shape{value->heads * value->size}) {
      return std::nullopt;
    }
    return Node{"Attention",
                {query->rows, key->rows, value->rows, masked ? masked->inputs[1] : "",
                 query->places, key->places, value->places, ""},
                {output},
                {{"heads", query->heads},
                 {"key_size", key->size},
                 {"value_size", value->size},
                 {"scale", *scale},
                 {"zeroes_nan", int64_t{weights != mix->inputs[0]}}},
                scores->name,
                kFusedDomain};
  }

  Matcher graph_;
  const ValueTypes& types_;
};

}  // namespace

void fuse_attention(Model& model, const ValueTypes& types) {
  std::vector<Node> nodes;
  const AttentionFusion fusion(model.graph, types);
  for (const Node& node : model.graph.nodes) nodes.push_back(fusion.fuse(node).value_or(node));
  model.graph.nodes = std::move(nodes);
  remove_unused(model.graph);
}

}  // namespace burnish::engine
