#include "tests/cpp/engine/encoder.h"

#include "burnish/cost/multiplications.h"
#include "burnish/engine/partition.h"
#include "burnish/passes/analysis/operands.h"
#include "burnish/passes/quantize/quantize.h"
#include "burnish/passes/tokens/padding.h"
#include "tests/cpp/support/models.h"
#include "tests/cpp/support/transformer.h"

namespace burnish::engine {
namespace {

Encoders build_encoders() {
  const std::vector<Tensor> inputs = encoder_inputs({5, 3}, 6);
  Rig rig({{{"x", inputs[0]}, {"heard", inputs[1]}}});
  Evaluator& evaluator = rig.evaluator();
  const Model floats = rig.restructured(R"(
    x = input f32[batch,tokens,16]; heard = input f32[batch,tokens]
    one = const f32[] 1; least = const f32[] -3.4028235e38
    middle = const i64[2] [1,2]; last = const i64[1] [2]; across = const i64[1] [1]
    unheard = Sub(one, heard); row = Mul(unheard, least); mask = Unsqueeze(row, middle)
  )" + block_text("x", "a", "mask") + block_text("a", "b", "mask") +
                                        R"(
    weights = Unsqueeze(heard, last); weighed = Mul(b, weights)
    sum = ReduceSum(weighed, across) keepdims=0; count = ReduceSum(weights, across) keepdims=0
    y = Div(sum, count); output y f32[batch,16]
  )");
  const Model packed =
      skip_padding(floats, observed_shapes(floats, evaluator), true, evaluator).value().model;
  const ValueShapes shapes = product_shapes(lowered(packed), evaluator);
  const std::vector<Layer> layers = find_layers(packed.graph, shapes);
  Quantizer quantizer(packed, layers, calibrate(packed, layers, shapes, evaluator, 1));
  const Model int8 =
      quantizer.quantize({.layers = std::vector(layers.size(), Precision::dynamic_int8),
                          .forms = std::vector(layers.size(), Int8Form{8})});
  return {lowered(floats), lowered(packed), lowered(int8)};
}

}  // namespace

const Encoders& encoders() {
  static const Encoders kEncoders = build_encoders();
  return kEncoders;
}

std::vector<Tensor> encoder_inputs(const std::vector<int64_t>& lengths, int64_t tokens,
                                   bool pads_in_front) {
  std::vector<float> x(lengths.size() * tokens * 16, 7);
  std::vector<float> heard(lengths.size() * tokens);
  for (int64_t i = 0; i < std::ssize(lengths); ++i) {
    const int64_t first = i * tokens + (pads_in_front ? tokens - lengths[i] : 0);
    std::ranges::copy(normal_tensor({lengths[i], 16}, lengths[i]).to_floats(),
                      x.begin() + first * 16);
    std::fill_n(heard.begin() + first, lengths[i], 1);
  }
  return {Tensor::of({std::ssize(lengths), tokens, 16}, x),
          Tensor::of({std::ssize(lengths), tokens}, heard)};
}

std::unique_ptr<Program> program_of(const Model& model, const KernelSet& kernels) {
  const auto refuse = [](const std::vector<std::string>& values) -> ValueTypes {
    throw Unsupported("the engine does not make " + quoted_list(values));
  };
  return std::make_unique<Program>(partition(model, refuse).regions.at(0), kernels);
}

}  // namespace burnish::engine
