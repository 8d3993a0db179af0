#pragma once

#include <set>
#include <string>
#include <unordered_set>
#include <vector>

#include "burnish/ir/evaluator.h"

namespace burnish {

// A node outside a region that reads one of its values.
struct TokenExit {
  enum class Kind {
    first,    // takes the first token
    mean,     // averages over the tokens
    weighed,  // multiplies by `weights`, which do not depend on the region
    shape,
    entry_shape,  // reads a shape that the entry has too
  };
  Kind kind;
  size_t node;
  std::string value;
  std::string weights;  // [batch, tokens, 1]
};

// A stretch of a model with lifted attention, from one value [batch, tokens, width] on, in which
// tokens meet only in attention and nothing but a table of factors depends on a token's position.
struct TokenRegion {
  std::string entry;
  std::unordered_set<std::string> values;  // all [batch, tokens, ...], the entry among them
  std::vector<size_t> nodes;               // that make them
  // Those whose keys and values are the region's. The last may have its queries from an exit.
  std::vector<size_t> attentions;
  std::vector<TokenExit> exits;  // each reads a value of rank 3
  // What some of its nodes multiply by, as for rotary positions: [batch or 1, tokens or 1, width].
  std::set<std::string> tables;
  bool exposed = false;  // some other node or an output reads every token
};

// They are regions at every size. `shapes` is from one call.
std::vector<TokenRegion> find_token_regions(const Model& model, const ValueShapes& shapes);

}  // namespace burnish
