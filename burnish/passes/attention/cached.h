#pragma once

#include <optional>
#include <string>

#include "burnish/passes/analysis/symbolic_shapes.h"
#include "burnish/passes/attention/attention.h"

// Attention over a cache of [batch, heads, length, size], in the one spelling that the engine
// knows. Queries that share a head of keys are multiplied as one matrix, so the cache is never
// repeated.

namespace burnish {

struct CacheOperand {
  std::string input;   // of the graph
  std::string output;  // of the graph, with `fresh` added; empty if the cache does not grow
  std::string fresh;
  int64_t heads = 0;
  float scale = 1;  // the operand is so many times the cache
};

// Follows an operand of attention back through a repeat of its heads and scalar factors. If
// `swapped`, the operand is [..., size, length].
std::optional<CacheOperand> cache_behind(const std::string& operand, bool swapped,
                                         const GraphIndex& index, const SymbolicShapes& shapes);

// The attention's key and value are the rows that the caches gain, if they grow.
void write_cached(Builder& build, const Attention& attention, const CacheOperand& keys,
                  const CacheOperand& values);

}  // namespace burnish
