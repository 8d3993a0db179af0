#include "burnish/backends/engine/standalone.h"

#include <algorithm>

#include "burnish/backends/engine/region_operator.h"
#include "burnish/backends/engine/regions.h"
#include "burnish/backends/factories.h"
#include "burnish/base/process.h"
#include "burnish/formats/onnx/onnx.h"

namespace burnish {
namespace {

// The model that calls a region which is all of it. An input that is also an output stays outside.
Model call_of_whole(Model& region) {
  Model model{{region.graph.name}, region.ir_version, region.opsets, {}, region.opaque};
  model.opsets[engine::kFusedDomain] = 1;
  Graph& graph = model.graph;
  graph.inputs = region.graph.inputs;
  graph.outputs = region.graph.outputs;
  std::erase_if(region.graph.outputs, [&](const ValueInfo& output) {
    return std::ranges::count(graph.inputs, output.name, &ValueInfo::name) > 0;
  });
  graph.nodes = {{engine::kRegionOp,
                  names_of(graph.inputs),
                  names_of(region.graph.outputs),
                  {},
                  "",
                  engine::kFusedDomain}};
  return model;
}

}  // namespace

Model with_engine_operator(const Model& model, Runtime& reference) {
  engine::Partition parts = engine::partition_with(model, reference);
  if (!parts.rest) parts.rest = call_of_whole(parts.regions.front());
  for (Model& region : parts.regions) region.graph.name = engine::region_name();
  return engine::around_regions(parts, [&](size_t region) {
    const auto bytes = std::make_shared<const std::string>(onnx_bytes(parts.regions[region]));
    return Tensor::view(DType::u8, {std::ssize(*bytes)}, bytes->data(), bytes);
  });
}

fs::path engine_library() { return library_folder() / kEngineLibraryName; }

std::shared_ptr<Runtime> make_standalone_engine(const fs::path& library) {
  return make_onnxruntime_with(library, kStandaloneEngine, kEngineLibraryName);
}

}  // namespace burnish
