#pragma once

#include "burnish/ir/graph.h"

namespace burnish {

// Stores the weights of matrix products in 4 or 8 bits, as MatMulNBits takes them: symmetric, with
// a scale for each block of an output's inputs. The kernel rounds its input by the same blocks.
Model quantize_blocks(const Model& model, int bits);

}  // namespace burnish
