#include "burnish/backends/engine/standalone.h"

#include "burnish/backends/engine/region_operator.h"
#include "burnish/backends/engine/regions.h"
#include "burnish/base/process.h"
#include "burnish/formats/onnx/onnx.h"

namespace burnish {

Model with_engine_operator(const Model& model, Runtime& reference) {
  const engine::Partition parts = engine::partition_with(model, reference);
  return engine::around_regions(parts, [&](size_t region) {
    const auto bytes = std::make_shared<const std::string>(onnx_bytes(parts.regions[region]));
    return Tensor::view(DType::u8, {std::ssize(*bytes)}, bytes->data(), bytes);
  });
}

fs::path engine_library() { return library_folder() / "libburnish_engine.so"; }

}  // namespace burnish
