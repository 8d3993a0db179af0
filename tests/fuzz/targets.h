#pragma once

#include <span>
#include <string_view>

#include "burnish/ir/graph.h"

namespace burnish {

struct FuzzTarget {
  std::string_view name;
  void (*parse)(std::string_view bytes);
};

// One for each parser.
std::span<const FuzzTarget> fuzz_targets();

// Loads the model in the engine, and calls it on small inputs. False if either is refused.
bool runs_in_engine(const Model& model);

// A parser may refuse its input. Whatever else it throws is a fault, and goes to the caller.
void try_to_parse(const FuzzTarget& target, std::string_view bytes);

}  // namespace burnish
