#include "tests/cpp/engine/networks.h"

#include "burnish/cost/multiplications.h"
#include "burnish/ir/text.h"
#include "burnish/passes/quantize/smooth.h"
#include "tests/cpp/support/transformer.h"

namespace burnish::engine {

const char* const kImageNetwork = R"(
  x = input f32[n,3,height,width]
  w0 = random f32[16,3,3,3] scale=0.2; b0 = random f32[16] mean=0.5
  w1 = random f32[20,16,3,3] scale=0.1; w2 = random f32[16,20,3,3] scale=0.1
  w3 = random f32[40,16,1,1] scale=0.2; b3 = random f32[40] scale=2; w4 = random f32[40,1,3,3] scale=0.3
  w5 = random f32[8,40,1,1] scale=0.2; w6 = random f32[40,8,1,1] scale=0.5
  w7 = random f32[16,40,1,1] scale=0.2; w8 = random f32[5,32,1,1] scale=0.2; twice = const f32[4] [1,1,2,2]
  c0 = Conv(x, w0, b0) pads=[1,1,1,1]; a0 = Relu(c0); p = MaxPool(a0) kernel_shape=[2,2] strides=[2,2]
  c1 = Conv(p, w1) pads=[1,1,1,1]; s1 = Sigmoid(c1); a1 = Mul(c1, s1)
  c2 = Conv(a1, w2, b0) pads=[1,1,1,1]; r2 = Add(c2, p); a2 = Relu(r2)
  c3 = Conv(a2, w3, b3); a3 = HardSwish(c3); c4 = Conv(a3, w4) group=40 pads=[1,1,1,1]; a4 = Relu(c4)
  m = GlobalAveragePool(a4); c5 = Conv(m, w5); a5 = Relu(c5); c6 = Conv(a5, w6); g = HardSigmoid(c6)
  gated = Mul(a4, g); c7 = Conv(gated, w7); r7 = Add(a2, c7)
  up = Resize(r7, _, twice) mode="linear"; both = Concat(up, a0) axis=1; y = Conv(both, w8)
  output y f32[n,5,height,width]
)";

Model with_int8_maps(const std::string& text, const Tensor& samples, const Int8Form& form) {
  Rig rig({{{"x", samples}}});
  Evaluator& evaluator = rig.evaluator();
  const Model plain = parse_text(text);
  const Model model = smooth_outliers(plain, find_layers(plain.graph, {}), evaluator, 1, true);
  const ValueShapes shapes = product_shapes(model, evaluator);
  const std::vector<Layer> layers = find_layers(model.graph, shapes);
  return Quantizer(model, layers, calibrate(model, layers, shapes, evaluator, 1))
      .quantize({.layers = std::vector(layers.size(), Precision::static_int8),
                 .fused_maps = true,
                 .forms = std::vector(layers.size(), form)});
}

Tensor answer(const Program& program, const std::vector<Tensor>& inputs, size_t threads) {
  return program.run(inputs, ThreadPool(threads, std::chrono::microseconds(100)).team()).at(0);
}

size_t steps_of(const Program& program, const std::string& type) {
  return static_cast<size_t>(std::ranges::count(program.report({}), type, &StepReport::type));
}

}  // namespace burnish::engine
