#include "tests/cpp/support/transformer.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "burnish/backends/backends.h"
#include "burnish/base/format.h"
#include "burnish/cost/multiplications.h"
#include "burnish/ir/text.h"
#include "burnish/measure/evaluator.h"
#include "burnish/passes/analysis/layers.h"
#include "burnish/passes/pipeline.h"
#include "tests/cpp/support/models.h"

namespace burnish {

std::string block_text(const std::string& in, const std::string& out, const std::string& mask) {
  std::string text = strf(R"(
    {1}g = random f32[16] mean=1 scale=0.1; {1}b = random f32[16] scale=0.1
    {1}split = const i64[4] [0,0,4,4]; {1}join = const i64[3] [0,0,16]; {1}half = const f32[] 0.5
    {1}n = LayerNormalization({0}, {1}g, {1}b)
  )",
                          in, out);
  for (const char* role : {"q", "k", "v"}) {
    text += strf(R"(
      {0}w{1} = random f32[16,16] scale=0.3; {0}b{1} = random f32[16] scale=0.1
      {0}p{1} = MatMul({0}n, {0}w{1}); {0}s{1} = Add({0}p{1}, {0}b{1})
      {0}r{1} = Reshape({0}s{1}, {0}split); {0}{1} = Transpose({0}r{1}) perm=[0,2,1,3]
    )",
                 out, role);
  }
  return text + strf(R"(
    {1}kt = Transpose({1}k) perm=[0,1,3,2]; {1}qs = Mul({1}q, {1}half)
    {1}scores = MatMul({1}qs, {1}kt); {1}masked = {2}
    {1}weights = Softmax({1}masked) axis=-1; {1}mixed = MatMul({1}weights, {1}v)
    {1}t = Transpose({1}mixed) perm=[0,2,1,3]; {1}joined = Reshape({1}t, {1}join)
    {1}wo = random f32[16,16] scale=0.2; {1}o = MatMul({1}joined, {1}wo); {1}mid = Add({1}o, {0})
    {1}w1 = random f32[16,64] scale=0.2; {1}w2 = random f32[64,16] scale=0.1
    {1}up = MatMul({1}mid, {1}w1); {1}act = Relu({1}up); {1}down = MatMul({1}act, {1}w2)
    {1} = Add({1}mid, {1}down)
  )",
                     in, out,
                     mask.empty() ? strf("Identity({}scores)", out)
                                  : strf("Add({}scores, {})", out, mask));
}

Rig::Rig(std::vector<TensorMap> calls)
    : calls_(std::move(calls)),
      plain_(make_evaluator(make_runtime("onnxruntime"), 1,
                            {calls_.size(), [this](size_t i) { return calls_[i]; }})),
      lowering_(*plain_) {}

Model Rig::restructured(const std::string& text) {
  Model model = simplify(parse_text(text), lowering_).model;
  name_products(model.graph);
  EXPECT_TRUE(restructure(model, lowering_));
  return model;
}

double Rig::error(const Model& got, const Model& want, std::vector<TensorMap> calls) {
  if (calls.empty()) calls = calls_;
  const auto run = lowering_.open(got);
  const auto reference = lowering_.open(want);
  double worst = 0;
  for (const TensorMap& call : calls) {
    const TensorMap outputs = run(call);
    for (const auto& [name, expected] : reference(call)) {
      if (outputs.at(name).shape() != expected.shape()) return INFINITY;
      if (outputs.at(name).to_floats() == expected.to_floats()) continue;
      const double own = relative_error(outputs.at(name), expected);
      worst = std::isnan(own) ? INFINITY : std::max(worst, own);
    }
  }
  return worst;
}

double Rig::multiplications(const Model& model) {
  const Model plain = lowered(model);
  return count_products(plain, product_shapes(plain, *plain_), *plain_).multiplications;
}

std::vector<TensorMap> normal_calls(const Shape& shape, size_t count, uint64_t seed) {
  std::vector<TensorMap> calls(count);
  for (TensorMap& call : calls) call = {{"x", normal_tensor(shape, ++seed)}};
  return calls;
}

size_t count_of(const Model& model, const std::string& op) {
  return static_cast<size_t>(std::ranges::count(model.graph.nodes, op, &Node::op));
}

}  // namespace burnish
