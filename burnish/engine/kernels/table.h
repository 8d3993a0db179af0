#pragma once

#include <span>
#include <string_view>

#include "burnish/engine/kernels/kernels.h"

namespace burnish::engine {

struct KernelSet {
  std::string_view name;
  const FloatKernels* floats;
  const Int8Kernel* int8;
  bool (*runs_here)();
};

// Those of this architecture, from the plain one to the fastest.
std::span<const KernelSet> kernel_sets();

// The fastest that runs here, and that is not beyond the one named in BURNISH_MAX_ISA. Throws
// RuntimeFailure if that names none.
const KernelSet& best_kernel_set();

}  // namespace burnish::engine
