#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "burnish/ir/value_info.h"

// A probe is a variant's answer to synthetic input, which tells whether it still computes the same
// on another processor or runtime. Packages store the seed, so what it draws must never change.

namespace burnish {

struct ProbeOutput {
  std::string name;
  Shape shape;
  std::vector<double> values;  // all of a small output, a seeded draw from a large one
  double tolerance = 0;        // in relative L2 distance over those values
};

struct Probe {
  uint64_t seed = 0;
  std::map<std::string, Shape> shapes;  // by input
  std::vector<ProbeOutput> outputs;
};

// Floats are about standard normal; integers and booleans are 0 or 1. Throws Unsupported for an
// input of another type.
TensorMap probe_inputs(const Probe& probe, const std::vector<ValueInfo>& inputs);

// What to keep of a variant's outputs. It is empty if they hold no finite number.
std::vector<ProbeOutput> probe_outputs(uint64_t seed, const TensorMap& outputs);

// False if it holds only whole numbers, such as classes, which may stay while the arithmetic
// changes.
bool shows_rounding(const Probe& probe);

// How the outputs depart from the recorded ones, if they do.
std::optional<std::string> probe_mismatch(const Probe& probe, const TensorMap& outputs);

}  // namespace burnish
