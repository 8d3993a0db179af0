#pragma once

#include <cstddef>
#include <limits>
#include <string>
#include <string_view>

#include "burnish/ir/graph.h"

// The text form of a model, for tests and for reading. docs/formats.md gives the syntax.

namespace burnish {

struct TextOptions {
  // A tensor with more elements is written as `...`, which cannot be parsed back.
  size_t max_elements = std::numeric_limits<size_t>::max();
  bool node_names = false;
};

// Checks the syntax only; see validate(). Throws InputError with the line and column.
Model parse_text(std::string_view text);

// Leaves out value_infos, functions and the `opaque` members.
std::string to_text(const Model& model, const TextOptions& options = {});

}  // namespace burnish
