#include "burnish/passes/quantize/recurrent.h"

#include "burnish/passes/operands.h"
#include "burnish/passes/quantize/weights.h"

namespace burnish {

void write_int8_lstm(Builder& build, Node lstm, const Graph& source, const std::string& name) {
  constexpr size_t kPlainInputs = 8;
  lstm.inputs.resize(kPlainInputs);
  for (const size_t input : {1, 2}) {
    // From [directions, gates, inputs] to [directions, inputs, gates].
    const Tensor& weight = source.constants.at(lstm.inputs[input]);
    const Shape shape = weight.shape();
    std::vector<Tensor> values;
    std::vector<Tensor> scales;
    for (int64_t direction = 0; direction < shape[0]; ++direction) {
      const Int8Weights own =
          quantize_weights({}, weight.rows(direction, 1).reshaped({shape[1], shape[2]}),
                           std::vector<double>(shape[2]));
      values.push_back(transposed(own.values));
      scales.push_back(Tensor::of({shape[1]}, own.scales));
    }
    const Tensor zeros = Tensor::of({shape[0], shape[1]}, std::vector<int8_t>(shape[0] * shape[1]));
    lstm.inputs[input] = build.constant(name + "weights", stack(values));
    lstm.inputs.push_back(build.constant(name + "scales", stack(scales)));
    lstm.inputs.push_back(build.constant(name + "zeros", zeros));
  }
  lstm.op = "DynamicQuantizeLSTM";
  lstm.domain = "com.microsoft";
  lstm.name = name;
  lstm.attributes.erase("layout");
  build.append(std::move(lstm));
}

}  // namespace burnish
