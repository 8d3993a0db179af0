#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "burnish/ir/graph.h"

// An XLA program as a graph that can be counted, but not run. Its nodes are in the domain "xla",
// have HLO's opcodes, and are named after their scopes. Every type is in `value_infos`, tuples are
// taken apart, and calls of one function share its graph. The attributes are:
//   any          op_type, if an HLO instruction's metadata has one
//   constant     integer, if it is one
//   compare      direction
//   dot          contracting: axes of the left operand
//   convolution  filter_axis, dilated_input_axes, dilated_output_axes
//   custom-call  target
//   call         body
//   while        body, condition
//   conditional  a graph for each branch

namespace burnish {

// Whether a file starts as a serialized HloModuleProto or HloProto does, and no ONNX model does.
bool starts_like_hlo(std::string_view bytes);

// Both throw InputError for damage.
Graph outline_of_hlo(std::string_view proto);
Graph outline_of_stablehlo(std::string_view text);

namespace xla {

inline constexpr int kDeepestOutline = 200;

// Without the "jit(f)/" that starts every name of a program.
std::string scope_name(std::string_view name);
// Makes the inputs' names "params.dense.kernel" of "params['dense']['kernel']", and unique.
std::vector<std::string> plain_names(const std::vector<std::string_view>& paths);

}  // namespace xla
}  // namespace burnish
