#include "tests/cpp/support/models.h"

#include <cmath>

#include "burnish/base/random.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/ir/text.h"

namespace burnish {

fs::path write_model(ScratchFolder& scratch, const std::string& text) {
  return write_onnx(parse_text(text), scratch.new_path(".onnx")).front();
}

Tensor normal_tensor(const Shape& shape, uint64_t seed, double scale) {
  Random random(seed);
  std::vector<float> values(static_cast<size_t>(element_count(shape)));
  for (float& value : values) value = static_cast<float>(scale * random.normal());
  return Tensor::of(shape, values);
}

double relative_error(const Tensor& got, const Tensor& want) {
  const auto a = got.to_doubles();
  const auto b = want.to_doubles();
  double error = 0;
  double energy = 0;
  for (size_t i = 0; i < b.size(); ++i) {
    error += (a.at(i) - b[i]) * (a.at(i) - b[i]);
    energy += b[i] * b[i];
  }
  return std::sqrt(error / energy);
}

}  // namespace burnish
