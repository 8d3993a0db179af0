#pragma once

#include <string>
#include <vector>

#include "burnish/ir/value_info.h"

namespace burnish {

// For each input, the name of the array that feeds it: its own, or the empty name if the model
// has just one input. Throws InputError if one is missing.
std::vector<std::string> match_names(const std::vector<ValueInfo>& inputs,
                                     const std::vector<std::string>& arrays);

// The tensor in the input's type. Floats convert to floats, and integers and booleans to each
// other, where the values fit; anything else is an InputError.
Tensor convert_for(const ValueInfo& input, const Tensor& tensor);

// One call's tensors as a runtime needs them: matched by name, converted, aligned, and of shapes
// that the inputs accept. An array that feeds no input is an InputError too.
TensorMap checked_feed(const std::vector<ValueInfo>& inputs, const TensorMap& arrays);

}  // namespace burnish
