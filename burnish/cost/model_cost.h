#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "burnish/ir/tensor.h"

// docs/cost.md defines these figures.

namespace burnish {

// A convolution, a matrix product, or an operator that is made of them. A weight that layers share
// counts towards the first of them.
struct LayerCost {
  std::string name;  // the node's name, or its first output's if it has none
  std::string op;
  double multiplications = 0;  // per sample; a whole number
  uint64_t parameters = 0;     // its weights and bias
  int left_bits = 0;           // true widths: 32 for float32
  int right_bits = 0;
  uint64_t weight_bytes = 0;  // as stored, scales included
  bool right_is_weight = false;
  uint64_t weight_elements = 0;   // of the right operand
  uint64_t activation_bytes = 0;  // per sample, alive while it runs
};

// The figures of AQT's compute_memory_cost.json, in which no operand is wider than 16 bits.
struct BitCost {
  int64_t compute_cost = 0;
  double compute_cost_ratio_to_bfloat16 = 1;
  int64_t compute_cost_linear = 0;
  double compute_cost_ratio_to_bfloat16_linear = 1;
  int64_t memory_cost = 0;
  double memory_cost_ratio_to_bfloat16 = 1;
};

// One run of a graph, in a call that has several.
struct PhaseCost {
  std::string name;   // "encoder", "prompt" or "step"
  int64_t count = 1;  // of such runs
  std::map<std::string, Shape> shapes;
  int64_t multiplications = 0;
  uint64_t bytes_read = 0;        // of its products' weights, and of the cache
  std::optional<double> seconds;  // in a profile
};

struct ModelCost {
  std::vector<LayerCost> layers;
  std::vector<std::string> uncounted;  // arithmetic that the figures leave out
  std::vector<std::string> notes;      // what was assumed
  std::map<std::string, Shape> input_shapes;
  int64_t batch = 1;  // the samples in those inputs

  int64_t multiplications = 0;  // per sample
  uint64_t parameters = 0;      // embeddings, norms and the like too
  uint64_t weight_bytes = 0;
  uint64_t peak_activation_bytes = 0;  // per sample

  std::vector<PhaseCost> phases;  // of generating text, whose sum the other figures are
};

// In bits. One that is left empty stays as the model has it.
struct Widths {
  std::optional<int> activations;
  std::optional<int> weights;
};

struct WhatIf {
  Widths all;
  // Exceptions, of which the later wins: "first", "last", or a name in which * stands for any text.
  std::vector<std::pair<std::string, Widths>> layers;
};

BitCost bit_cost(const LayerCost& layer);
BitCost bit_cost(const ModelCost& cost);

}  // namespace burnish
