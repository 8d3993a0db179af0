#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "burnish/cost/values.h"

// ONNX's Loop and Scan, and XLA's while.

namespace burnish {

// What the body's inputs are in a step that is not the first.
std::vector<TracedValue> body_arguments(const Node& loop, const Graph& body,
                                        std::vector<TracedValue> operands);

// Nothing if the data may decide it. `outer` looks up a value from around the loop.
std::optional<int64_t> step_count(const Node& loop, const std::vector<TracedValue>& operands,
                                  const std::function<TracedValue(const std::string&)>& outer);

}  // namespace burnish
