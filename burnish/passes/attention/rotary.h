#pragma once

#include <map>
#include <optional>
#include <string>

#include "burnish/passes/analysis/operands.h"
#include "burnish/passes/analysis/symbolic_shapes.h"

namespace burnish {

// For each feature f of a head: table[places[f]] * signs[f], or `otherwise` where the sign is 0.
struct Coefficients {
  std::string table;
  Ints places;
  Ints signs;
  float otherwise = 0;

  auto operator<=>(const Coefficients&) const = default;
};

// Rotary positions along the last axis: out[f] = x[f] * own[f] + x[partners[f]] * other[f]. The
// tables may hold anything, and broadcast along the other axes.
struct Rotation {
  std::string source;  // x, which has the result's shape
  Ints partners;
  Coefficients own;
  Coefficients other;

  // The only axes, but for the last, along which a table may vary.
  size_t batch_axis = 0;
  size_t token_axis = 1;
};

// Finds it by following each feature back through sums, products, slices and joins, so halves,
// interleaved pairs and heads that are rotated in part are all one. It leaves the axes unset.
std::optional<Rotation> rotation_making(const std::string& value, const GraphIndex& index,
                                        const SymbolicShapes& shapes);

// Whether one of its tables may have more than one position along that axis of the source.
bool varies_along(const Rotation& rotation, size_t axis, const SymbolicShapes& shapes);

// Writes rotations of [batch, tokens, heads * size]. Those with equal coefficients share them.
class RotationWriter {
 public:
  RotationWriter(Builder& build, const SymbolicShapes& shapes) : build_(build), shapes_(shapes) {}

  std::string write(const Rotation& rotation, const std::string& rows, int64_t heads);

 private:
  std::string table(const Rotation& rotation, const Coefficients& coefficients, int64_t heads);
  std::string partners_of(const std::string& rows, const Ints& partners, int64_t heads);

  Builder& build_;
  const SymbolicShapes& shapes_;
  std::map<std::pair<Coefficients, Ints>, std::string> tables_;
};

}  // namespace burnish
