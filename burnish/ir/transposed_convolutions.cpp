#include "burnish/ir/transposed_convolutions.h"

#include <algorithm>

namespace burnish {

std::optional<BlockConvolution> as_block_convolution(const Node& node, const GraphIndex& index,
                                                     Builder& build) {
  if (!node.is("ConvTranspose") || !node.has_input(1) || node.outputs.size() != 1)
    return std::nullopt;
  const Tensor* weights = index.constant(node.inputs[1]);
  const Tensor* bias = node.has_input(2) ? index.constant(node.inputs[2]) : nullptr;
  if (!weights || weights->dtype() != DType::f32 || weights->rank() != 4 || weights->size() == 0)
    return std::nullopt;
  const Shape shape = weights->shape();
  const Shape square(2, shape[2]);
  const auto is_all = [&](const char* attribute, int64_t value) {
    const auto listed = node.get<Shape>(attribute, {});
    return std::ranges::count(listed, value) == std::ssize(listed);
  };
  const auto padding = node.get<std::string>("auto_pad", "NOTSET");
  if (shape[3] != shape[2] || node.get<Shape>("strides", {1, 1}) != square ||
      node.get<Shape>("kernel_shape", square) != square || node.get<int64_t>("group", 1) != 1 ||
      !is_all("pads", 0) || !is_all("output_padding", 0) || !is_all("dilations", 1) ||
      node.attributes.contains("output_shape") || (padding != "NOTSET" && padding != "VALID") ||
      (node.has_input(2) &&
       (!bias || bias->dtype() != DType::f32 || bias->shape() != Shape{shape[1]}))) {
    return std::nullopt;
  }

  const int64_t taps = shape[2] * shape[3];
  const std::vector<float> old = weights->to_floats();
  std::vector<float> filters(old.size());
  auto next = old.begin();
  for (int64_t input = 0; input < shape[0]; ++input) {
    for (int64_t output = 0; output < shape[1]; ++output) {
      for (int64_t tap = 0; tap < taps; ++tap)
        filters[(tap * shape[1] + output) * shape[0] + input] = *next++;
    }
  }
  const std::vector<float> once = bias ? bias->to_floats() : std::vector<float>(shape[1]);
  std::vector<float> repeated;
  for (int64_t tap = 0; tap < taps; ++tap)
    repeated.insert(repeated.end(), once.begin(), once.end());
  const int64_t outputs = taps * shape[1];
  return BlockConvolution{
      {"Conv",
       {node.inputs[0],
        build.constant(node.inputs[1], Tensor::of({outputs, shape[0], 1, 1}, filters)),
        build.constant("bias", Tensor::of({outputs}, repeated))},
       node.outputs,
       {},
       node.name},
      shape[2]};
}

}  // namespace burnish
