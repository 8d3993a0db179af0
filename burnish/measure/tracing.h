#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "burnish/ir/graph.h"
#include "burnish/runtime/runtime.h"

namespace burnish {

struct Trace {
  std::vector<std::vector<const Kernel*>> by_layer;
  std::vector<const Kernel*> others;
};

// Finds the layer that each of a runtime's kernels came from. Runtimes build a kernel's names from
// those of the nodes and values that it replaces, so each of these gets a mark that can be found.
class Tracer {
 public:
  // A layer is a node of the top graph, known by its name or else by its first output. A Scan
  // stands for the layer of the same name in its body.
  Tracer(Model model, const std::vector<std::string>& layers);

  // The model to run. It has the same inputs.
  const Model& marked() const { return model_; }
  Trace trace(const std::vector<Kernel>& kernels) const;

 private:
  std::optional<size_t> layer_of(const Kernel& kernel) const;
  std::optional<size_t> scanned_layer(const Kernel& kernel) const;

  Model model_;
  size_t layer_count_;
  // By node: the nearest layer at or before it on the way from the inputs.
  std::vector<std::optional<size_t>> owners_;
  std::map<std::string, size_t> scans_;  // the layers, by the marks of those Scans
};

}  // namespace burnish
