#pragma once

#include <memory>
#include <string>
#include <vector>

#include "burnish/passes/attention/attention.h"

namespace burnish {

// Text for a block of width 16 with 4 heads, from `in` [batch, tokens, 16] to `out`, as PyTorch
// exports it. `mask` names what is added to the scores, if anything.
std::string block_text(const std::string& in, const std::string& out, const std::string& mask = "");

// Real ONNX Runtime on some calls, for models with lifted attention.
class Rig {
 public:
  explicit Rig(std::vector<TensorMap> calls);

  Evaluator& evaluator() { return lowering_; }
  // The text's model after `restructure`, which must change it.
  Model restructured(const std::string& text);
  // The largest relative error of an output over these calls, or else over its own.
  double error(const Model& got, const Model& want, std::vector<TensorMap> calls = {});
  double multiplications(const Model& model);

 private:
  std::vector<TensorMap> calls_;
  std::unique_ptr<Evaluator> plain_;
  LoweringEvaluator lowering_;
};

// So many calls with a normal `x` of this shape.
std::vector<TensorMap> normal_calls(const Shape& shape, size_t count = 1, uint64_t seed = 0);

size_t count_of(const Model& model, const std::string& op);

}  // namespace burnish
