#pragma once

#include <span>
#include <string_view>

namespace burnish {

struct FuzzTarget {
  std::string_view name;
  void (*parse)(std::string_view bytes);
};

// One for each parser.
std::span<const FuzzTarget> fuzz_targets();

// A parser may refuse its input. Whatever else it throws is a fault, and goes to the caller.
void try_to_parse(const FuzzTarget& target, std::string_view bytes);

}  // namespace burnish
