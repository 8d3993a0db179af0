#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "burnish/base/error.h"
#include "burnish/ir/graph.h"

namespace burnish {

// The first breach of ONNX's rules for names, as a sentence. Each value is defined once and before
// it is read. A subgraph sees the outer values defined before its node; only its inputs and
// constants may hide them. Operators, types and shapes are left to the runtime.
std::optional<std::string> find_defect(const Model& model);

// Throws for a defect: InternalError for a graph of our making, InputError for a user's.
template <typename ErrorType = InternalError>
void validate(const Model& model, std::string_view subject = "invalid graph",
              std::string_view next_step = "This is a fault in Burnish. Please report it.") {
  if (const auto defect = find_defect(model)) {
    throw ErrorType(std::string(subject) + ": " + *defect + "\n" + std::string(next_step));
  }
}

}  // namespace burnish
