#pragma once

#include <cstdint>

// Field numbers from XLA's hlo.proto and xla_data.proto.

namespace burnish::xla {

struct ModuleField {
  enum : uint32_t { wrapped = 1, entry_name = 2, computation = 3, entry = 6 };
};

struct ComputationField {
  enum : uint32_t { instruction = 2, id = 5, root = 6 };
};

struct InstructionField {
  enum : uint32_t {
    name = 1,
    opcode = 2,
    shape = 3,
    metadata = 7,
    literal = 8,
    parameter = 9,
    tuple_index = 13,
    window = 15,
    convolution_axes = 16,
    target = 28,
    dot_axes = 30,
    id = 35,
    operands = 36,
    callees = 38,
    direction = 63,
  };
};

struct ShapeField {
  enum : uint32_t { type = 2, sizes = 3, parts = 4 };
};

// Of the metadata, the axes of products, windows and literals.
struct OtherField {
  enum : uint32_t {
    op_type = 1,
    op_name = 2,
    left_contracting = 1,
    filter_axis = 4,
    input_axes = 11,
    output_axes = 12,
    window_axis = 1,
    input_dilation = 6,
    first_integers = 4,
    last_integers = 7,
  };
};

}  // namespace burnish::xla
