#pragma once

#include <string>
#include <vector>

#include "burnish/passes/analysis/layers.h"

namespace burnish {

// A unit is the least that can be removed: the channels, anywhere in the model, that must go
// together. In a feed-forward block it is one neuron, in attention a head, and in a residual
// network one channel of a whole stage.
using Unit = int;
inline constexpr Unit kStays = -1;
// The unit of each position along an axis.
using Units = std::vector<Unit>;

// Where a node depends on which units there are.
struct Slot {
  enum class Kind {
    constant,   // the input is a constant, with an entry for each along `axis`
    size,       // the input is a shape, `target` but for their number at `axis`
    attribute,  // `name` is their number divided by `divisor`
  };
  Kind kind;
  size_t node;
  Units units;
  size_t input = 0;
  size_t axis = 0;
  std::vector<int64_t> target;
  std::string name;
  int64_t divisor = 1;
};

// Units that the same layers make and read.
struct ChannelGroup {
  Units units;
  size_t width = 1;               // of one unit, in a producer's channels
  std::vector<size_t> producers;  // among the layers, depthwise convolutions included
  std::vector<size_t> consumers;  // which are refitted when units go
  std::vector<std::string> attention_products;
  // If without any unit a residual branch is a constant, the layers that then go. Otherwise empty.
  std::vector<size_t> branch;
};

struct Couplings {
  std::vector<Layer> layers;
  std::vector<Units> inputs;  // by layer
  std::vector<Units> outputs;
  std::vector<Slot> slots;
  std::vector<ChannelGroup> groups;  // in the order of their first consumers
  size_t unit_count = 0;
};

// Follows each layer's output channels through elementwise operators, pools, reductions over other
// axes, concats, reshapes, grouped convolutions and lifted attention. Those that reach anything
// else, such as a norm across them or an output, stay. So do those that a reshape keeps apart only
// at some sizes.
Couplings find_couplings(const Model& model, const ValueShapes& observed);

}  // namespace burnish
