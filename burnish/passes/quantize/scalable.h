#pragma once

#include <map>
#include <string>
#include <vector>

#include "burnish/passes/analysis/layers.h"

namespace burnish {

// Activations whose channels can be divided by the same positive numbers, if the weights of the
// layers that read them are multiplied to match.
struct ScalableGroup {
  size_t channels = 0;
  std::map<std::string, std::vector<const Layer*>> readers;  // by activation
  // The nodes whose constants take the divisors, along their first axis. Without any, there is one
  // activation, and it needs a Mul.
  std::vector<const Node*> producers;
};

// Between convolutions, a group reaches through ReLUs, pools and residual sums. With `fused_maps`,
// where a Mul costs nothing, each convolution's input that a node makes is a group of its own.
std::vector<ScalableGroup> find_scalable_groups(const GraphIndex& index,
                                                const std::vector<Layer>& layers, bool fused_maps);

}  // namespace burnish
