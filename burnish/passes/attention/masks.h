#pragma once

#include <map>
#include <string>
#include <vector>

#include "burnish/passes/analysis/operands.h"
#include "burnish/passes/analysis/symbolic_shapes.h"

namespace burnish {

// An Add onto the scores of attention, or a Where that fills some of them.
struct MaskTerm {
  std::string value;  // what is added, or the condition
  std::string fill;   // empty for an Add
  bool fills_where_true = false;
  size_t scores_rank = 4;
  bool may_widen = false;  // it may have a larger batch than the scores, so its own size matters

  auto operator<=>(const MaskTerm&) const = default;
};

struct Mask {
  std::string value;  // of rank 4; empty if all terms are zero
  bool finite = true;
};

// Writes the sum of some terms as one mask, no larger than it need be. Equal terms share theirs.
class MaskWriter {
 public:
  MaskWriter(Builder& build, const GraphIndex& index, const SymbolicShapes& shapes)
      : build_(build), index_(index), shapes_(shapes) {}

  Mask write(const std::vector<MaskTerm>& terms);

 private:
  struct Operand {
    std::string value;
    size_t rank = 0;
  };

  Operand unexpanded(const std::string& value, int depth);
  bool is_always_true(const std::string& value, int depth) const;
  bool is_zero(const std::string& value) const;
  bool is_finite(const std::string& value) const;
  std::string write_term(const MaskTerm& term);

  Builder& build_;
  const GraphIndex& index_;
  const SymbolicShapes& shapes_;
  std::map<std::vector<MaskTerm>, Mask> written_;
};

}  // namespace burnish
