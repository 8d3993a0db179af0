// Arm's kernels, for `make test-arm` to run in an emulator.

#include <cstdio>

#include "tests/cpp/engine/kernel_checks.h"

int main() {
  using namespace burnish::engine;
  const std::string fault = float_kernels_fault(kNeonFloats) + map_kernels_fault(kNeonFloats.maps) +
                            int8_kernel_fault(kNeonInt8);
  std::puts(fault.empty() ? "Arm's kernels agree with the plain ones." : fault.c_str());
  return fault.empty() ? 0 : 1;
}
