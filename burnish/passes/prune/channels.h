#pragma once

#include <string>
#include <unordered_map>

#include "burnish/passes/analysis/operands.h"
#include "burnish/passes/analysis/symbolic_shapes.h"
#include "burnish/passes/prune/couplings.h"

namespace burnish {

// Carries channels from node to node, and joins those that must go together. Its units are numbers
// of channels, and `unit_of` tells what they came to be.
class ChannelTracer {
 public:
  ChannelTracer(const Model& model, const GraphIndex& index, const SymbolicShapes& shapes);

  // The same number for channels that were joined, and kStays for those that cannot go.
  Unit unit_of(Unit channel);

  Couplings found;                                   // without groups
  std::vector<std::pair<size_t, Units>> attentions;  // by node

 private:
  struct Channels {
    size_t axis;
    Units units;
  };

  Units make(size_t count, bool stay);
  Unit root(Unit channel);
  void join(const Units& some, const Units& others);
  void hold(const Units& units) { join(units, Units(units.size(), 0)); }
  void hold(const std::string& value);
  // Whether the axis has the same length in every call. Channels lie along no other.
  bool is_fixed(const std::string& value, size_t axis) const;
  // The value's units, if they lie along that axis. Otherwise they are held, and new ones are made.
  Units along(const std::string& value, size_t axis);
  void add_constant(size_t node, size_t input, size_t axis, const Units& units);

  // Each returns whether it knows what the node does to channels.
  bool trace(size_t i);
  bool trace_layer(const Layer& layer);
  bool trace_elementwise(size_t i);
  bool trace_concat(const Node& node);
  bool trace_attention(size_t i);
  bool trace_reshape(size_t i, const Channels& own);
  bool trace_one_input(size_t i, const Channels& own);
  bool reads_other_sizes(const Node& shape, const Channels& own) const;

  const Model& model_;
  const GraphIndex& index_;
  const SymbolicShapes& shapes_;
  Units parents_ = {0};  // channel 0 stands for all that stay
  std::unordered_map<std::string, Channels> channels_;
};

}  // namespace burnish
