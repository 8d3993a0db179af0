#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "burnish/measure/reference.h"
#include "burnish/measure/scores.h"

namespace burnish {

// Where samples are padded, and which outputs have a value for each position.
struct Padding {
  std::string input;  // of [batch, length]: a mask, or else the tokens
  double value = 0;   // that it has at padding
  bool is_mask = false;
  std::map<std::string, size_t> axes;  // by output, the axis of the positions
};

// From calls that were computed. Nothing if they have no padding, or no output shows it.
std::optional<Padding> find_padding(const std::vector<ValueInfo>& outputs,
                                    const std::optional<Scores>& scores, const Reference& reference,
                                    const Calls& calls);

// For each row of the call, the positions that are not padding.
std::vector<std::vector<size_t>> real_positions(const Padding& padding, const Dataset& data,
                                                const Call& call);

// Only these positions along the axis.
Tensor at_positions(const Tensor& tensor, size_t axis, const std::vector<size_t>& positions);

}  // namespace burnish
