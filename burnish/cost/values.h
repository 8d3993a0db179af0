#pragma once

#include <optional>
#include <set>
#include <vector>

#include "burnish/cost/trace.h"

namespace burnish {

// What a trace knows about a value.
struct TracedValue {
  DType dtype = DType::undefined;
  std::optional<Shape> shape;
  bool varies = false;             // with the samples
  bool is_scale = false;           // of an activation, and measured in each call
  int narrowed_to = 0;             // the bits that it was quantized to, whatever its type is now
  std::set<size_t> weights;        // the stored tensors that it is a form of
  std::set<size_t> sources;        // and all others that went into it
  std::optional<int64_t> integer;  // of a constant scalar

  int bits() const { return narrowed_to > 0 ? narrowed_to : bit_width(dtype); }
  int64_t elements() const { return shape ? element_count(*shape) : 0; }
  int64_t bytes() const;
};

// Adds a tensor to `stored`, and returns the value that stands for it.
TracedValue store(const ValueInfo& type, std::vector<Stored>& stored);

int64_t elements_of(const std::set<size_t>& weights, const std::vector<Stored>& stored);

// All but the type of the results of a node that has no bodies. Corrects `stored` where the node
// shows that a tensor is a scale, or a quantized parameter.
TracedValue result_of(const Node& node, const std::vector<TracedValue>& inputs,
                      std::vector<Stored>& stored);

}  // namespace burnish
