#pragma once

#include <optional>
#include <string>

#include "burnish/cost/model_cost.h"
#include "burnish/runtime/json.h"

namespace burnish {

struct CostSubject {
  std::string source;
  ModelCost cost;
  // Of a package: its winner's name, and its lossless model if that is another.
  std::string variant;
  std::optional<ModelCost> lossless;
};

// The six keys of AQT's compute_memory_cost.json, in its order.
Json bit_cost_json(const BitCost& cost);

// Those and the rest. The keys are in docs/cost.md.
Json cost_json(const CostSubject& subject);

// The table of layers, the totals and the notes, ending in a newline.
std::string cost_text(const CostSubject& subject);

}  // namespace burnish
