#pragma once

#include <map>
#include <string>
#include <vector>

#include "burnish/ir/evaluator.h"

namespace burnish {

// A value after some attention that all later work depends on, and nothing else.
struct TokenCut {
  std::string value;
  std::vector<std::string> layers;  // the names of the products from here to the next cut
};

struct TokenCuts {
  std::vector<TokenCut> cuts;
  bool exposed = false;  // there would be some, but the outputs depend on each token's position
};

// Where tokens can be merged: attention has no mask, and the outputs read only the first token or
// the mean of all.
TokenCuts find_token_cuts(const Model& model, const ValueShapes& shapes);

// At each cut, keeps that share of the original tokens. Those go that the first token, or the mean
// one, attends to little, and that are like one which it attends to more. Each is averaged into the
// kept token that is most like it, and later attention weighs a token by how many it stands for
// (after arXiv 2210.09461 and 2305.17997). If `fixed`, the number of tokens is the same in every
// call.
Model merge_tokens(const Model& model, const ValueShapes& shapes,
                   const std::map<std::string, double>& shares, bool fixed);

}  // namespace burnish
