#include "burnish/backends/engine/regions.h"

#include <unistd.h>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/engine/ops/operator.h"
#include "burnish/formats/onnx/encode.h"
#include "burnish/ir/index.h"
#include "burnish/ir/skeleton.h"

namespace burnish::engine {

ModelInMemory::ModelInMemory(const Model& model)
    : file_(File::in_memory()), path_(strf("/proc/{}/fd/{}", getpid(), file_.descriptor())) {
  if (!onnx::fits_inline(model))
    throw Unsupported("the layers that the engine does not take have over 2 GB of weights.");
  onnx::encode_model(model, {}).write_to(file_);
}

Partition partition_with(const Model& model, Runtime& reference) {
  Partition parts = partition(model, [&](const std::vector<std::string>& values) {
    Model probe = skeleton_of(model).model;
    // Declared types are claims that exporters get wrong.
    probe.graph.value_infos.clear();
    probe.graph.outputs.clear();
    for (const std::string& value : values) probe.graph.outputs.push_back({value});
    ValueTypes types;
    for (const ValueInfo& info : reference.infer_outputs(ModelInMemory(probe).path()))
      types[info.name] = info.dtype;
    return types;
  });
  if (parts.regions.empty()) {
    throw Unsupported(
        "the engine takes no layer of this model.\nIt needs matrix products or convolutions in "
        "float32, and an opset of 11 or later.");
  }
  return parts;
}

Model around_regions(const Partition& partition,
                     const std::function<Tensor(size_t region)>& describe) {
  Model model = partition.rest.value();
  Names names(model.graph);
  size_t next = 0;
  for (Node& node : model.graph.nodes) {
    if (node.domain != kFusedDomain || node.op != kRegionOp) continue;
    if (next == partition.regions.size())
      throw Unsupported("the model already has the engine's operator.");
    node.name = names.fresh("engine");
    node.inputs.insert(node.inputs.begin(), names.fresh("region"));
    model.graph.constants[node.inputs.front()] = describe(next++);
  }
  return model;
}

}  // namespace burnish::engine
