#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "burnish/formats/xla/curves.h"

namespace burnish::xla {

// Adds elementwise nodes, and puts back together what JAX took apart: ReLU, means, average pools,
// softmax, layer norms and activations. Each is found when its last node arrives.
class Idioms {
 public:
  explicit Idioms(Builder& builder) : builder_(builder), curves_(builder) {}

  // `dtype` is that of the last input, and `result` that of the output.
  std::string add(const std::string& op, const Inputs& inputs, DType dtype, DType result);
  // Tells how many elements a ReduceSum adds up.
  void note_sum(const std::string& name, int64_t count) { counts_[name] = count; }

 private:
  using Found = std::optional<std::string>;

  Found folded(const std::string& op, const Inputs& inputs, DType dtype, DType result);
  Found clamp(const std::string& op, const std::string& x, const std::string& bound);
  Found mean(const std::string& sum, const std::string& count);
  Found softmax(const std::string& op, const Inputs& inputs);
  Found layer_norm(const std::string& op, const Inputs& inputs);
  Found affine_norm(const std::string& op, const std::string& norm, const std::string& vector);
  Found float_idiom(const std::string& op, const Inputs& inputs);

  Builder& builder_;
  Curves curves_;
  std::unordered_map<std::string, int64_t> counts_;  // of sums and means, and widths of norms
};

}  // namespace burnish::xla
