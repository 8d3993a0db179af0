#pragma once

#include <string>

#include "burnish/engine/kernels/kernels.h"

// They need nothing but the kernels, so that tests/arm can build them for another processor. Each
// returns the first fault that it finds, or nothing.

namespace burnish::engine {

// Against the plain kernels, bit for bit, at odd sizes and with extreme values.
std::string float_kernels_fault(const FloatKernels& kernels);
// Likewise.
std::string map_kernels_fault(const MapKernels& kernels);
// Against sums in 64 bits, with the largest weights that each span allows.
std::string int8_kernel_fault(const Int8Kernel& kernel);

}  // namespace burnish::engine
