#pragma once

#include <optional>
#include <string>

#include "burnish/ir/builder.h"
#include "burnish/ir/evaluator.h"

// While the passes work on a model, its attention is one node of Burnish's own domain:
//
//   out[b,q,h*e] = Attention(query[b,q,h*d], key[b,k,h*d], value[b,k,h*e], mask[b,h,q,k])
//
// The mask is optional, is added to the scaled scores, and may have a size of 1 on any axis. No
// runtime knows this node, so a model is lowered before it is run or stored.

namespace burnish {

struct Attention {
  std::string query;
  std::string key;
  std::string value;
  std::string mask;
  std::string output;

  int64_t heads = 1;
  int64_t key_size = 0;  // of one head
  int64_t value_size = 0;
  float scale = 1;
  bool zeroes_nan = false;  // a query whose keys are all at minus infinity gives zeros

  std::string scores_name;  // of the two products
  std::string mix_name;
};

std::optional<Attention> as_attention(const Node& node);
Node node_of(const Attention& attention);

// Finds attention however it was exported, by where the elements of its operands come from. It
// splits a joint projection into three, and moves rotary positions before the split into heads. It
// must be that attention at every size. `shapes` is kept up to date, by an evaluator that lowers.
// Returns how many were found.
int lift_attention(Model& model, ValueShapes& shapes, Evaluator& evaluator);
// Likewise for a text model's step: it finds attention over a cache, and writes it as in cached.h.
int respell_cached_attention(Model& model, ValueShapes& shapes, Evaluator& evaluator);

// The parts of the plain form. From [batch, tokens, heads * size] to the axes in that order:
std::string split_heads(Builder& build, const std::string& rows, int64_t heads, int64_t size,
                        const Ints& perm = {0, 2, 1, 3});
// From the products of queries and keys to their weights.
std::string write_weights(Builder& build, const Attention& attention, std::string scores);
// From [batch, heads, tokens, size] to the attention's output.
void join_heads(Builder& build, const Attention& attention, const std::string& mixed);

enum class AttentionForm {
  plain,  // ONNX's own operators
  fused,  // ONNX Runtime's MultiHeadAttention, where that can stand for it
};

Model lowered(Model model, AttentionForm form = AttentionForm::plain);

// Lowers each model that it is given.
class LoweringEvaluator final : public Evaluator {
 public:
  explicit LoweringEvaluator(Evaluator& inner) : inner_(inner) {}

  Types infer(const Model& model) override { return inner_.infer(lowered(model)); }
  TensorMap compute(const Model& model) override { return inner_.compute(lowered(model)); }
  Runner open(const Model& model) override { return inner_.open(lowered(model)); }
  size_t call_count() const override { return inner_.call_count(); }
  TensorMap call(size_t index) override { return inner_.call(index); }

 private:
  Evaluator& inner_;
};

}  // namespace burnish
