#pragma once

#include <map>

#include "burnish/passes/analysis/size.h"

namespace burnish {

// The symbols of some sizes: what each stands for, and what has been learned about them. All of it
// holds for the calls that the model accepts, and in which no free axis is empty.
class Symbols {
 public:
  // The length of an axis of which nothing is known.
  Size fresh() { return add({}); }
  // The model fails unless this is at least 1.
  void note_length(const Size& size);

  Size minimum(const Size& a, const Size& b) { return extreme(Kind::minimum, {a, b}); }
  Size maximum(const Size& a, const Size& b) { return extreme(Kind::maximum, {a, b}); }
  // The length of the axis that two others broadcast to.
  Size broadcast(const Size& a, const Size& b);
  // Rounded down. The divisor must be positive.
  Size floor_quotient(const Size& dividend, int64_t divisor);
  // A length that the model fails without, if the division leaves a remainder.
  Size whole_quotient(const Size& dividend, const Size& divisor);

  // Whether a <= b is certain.
  bool at_most(const Size& a, const Size& b);

  // The model fails unless these are equal.
  void equate(const Size& a, const Size& b);
  // With all that has been learned put in.
  Size resolved(const Size& size);

 private:
  enum class Kind { free, minimum, maximum, floor_quotient, whole_quotient };
  struct Symbol {
    Kind kind = Kind::free;
    Sizes operands;
    std::optional<int64_t> least = 1;
    std::optional<Size> value;  // once it has been learned
  };

  Size add(Symbol symbol);
  Size extreme(Kind kind, const Sizes& sizes);
  Sizes operands_of(const Size& size, Kind kind) const;
  std::optional<int64_t> least(const Size& size) const;
  Size resolved_symbol(int id);
  void learn(int id, const Size& value);
  bool equate_maxima(const Size& large, const Size& small);

  std::vector<Symbol> symbols_;
  std::map<std::pair<Kind, Sizes>, int> by_definition_;
  std::map<int, Size> resolved_;
};

}  // namespace burnish
