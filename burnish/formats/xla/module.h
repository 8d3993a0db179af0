#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "burnish/formats/xla/syntax.h"

// A module as it was written. Views point into its text.

namespace burnish::xla {

struct Op;

struct Argument {
  std::string name;
  Type type;
  std::string_view location;
};

struct Region {
  std::vector<Argument> arguments;
  std::vector<Op> ops;
};

struct Op {
  std::string name;  // without "stablehlo." or "func."
  std::vector<std::string> results;
  std::vector<Type> types;  // of the results
  std::vector<std::string> operands;
  // Those of nested dictionaries too. A list without a name, as in a short slice, has the empty
  // one.
  std::map<std::string_view, std::string_view> attributes;
  std::vector<std::string_view> words;  // bare words, strings and symbols, without quotes or "@"
  std::vector<Region> regions;
  std::string_view location;
  size_t offset = 0;

  // The short and the generic syntax name attributes differently. Empty if it has none of them.
  std::string_view text(std::string_view key, std::string_view other_key = "?") const;
  Ints ints(std::string_view key, std::string_view other_key = "?") const;
  // Zero if it is absent.
  int64_t integer(std::string_view key, std::string_view other_key = "?") const;
  // The function that this attribute, or else the first word, names.
  std::string_view symbol(std::string_view key) const;
};

struct Function {
  Region body;
  std::vector<std::string_view> results;  // each one's type and attributes
};

struct Module {
  std::string_view text;
  std::map<std::string_view, Function> functions;
  std::map<std::string_view, std::string_view> locations;  // by alias

  const Function& main() const;
  // The name in a location: "jit(f)/Dense_0/dot_general".
  std::string_view name_at(std::string_view location) const;
  // Of the last operation, which those before it call: "model.py:12 (line 40 of the StableHLO)".
  std::string place_of(const std::vector<const Op*>& calls) const;
};

// Throws InputError with the line.
Module parse_module(std::string_view text);

}  // namespace burnish::xla
