#include "burnish/engine/kernels/table.h"

#include <array>
#include <cstdlib>
#include <string>

#include "burnish/base/error.h"
#include "burnish/base/format.h"

#if defined(__x86_64__)
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace burnish::engine {
namespace {

#if defined(__x86_64__)

// The registers of the leaf that lists the later extensions.
struct Extensions {
  unsigned a = 0, b = 0, c = 0, d = 0;

  explicit Extensions(unsigned part) { __get_cpuid_count(7, part, &a, &b, &c, &d); }
};

bool has_avx2() { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }

bool has_avx_vnni() {
  return has_avx2() && Extensions(0).a >= 1 && (Extensions(1).a & 1U << 4) != 0;
}

bool has_avx512_vnni() {
  return has_avx2() && __builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512bw") &&
         __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
}

// Linux must be asked for the tiles' state, and may refuse.
bool has_amx() {
  constexpr unsigned kTilesAndInt8 = 3U << 24;
  constexpr int kRequestPermission = 0x1023;
  constexpr int kTileData = 18;
  return has_avx512_vnni() && (Extensions(0).d & kTilesAndInt8) == kTilesAndInt8 &&
         syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
}

#endif

constexpr auto kKernelSets = std::to_array<KernelSet>({
    {"plain", &kPlainFloats, &kPlainInt8, [] { return true; }},
#if defined(__x86_64__)
    {"avx2", &kAvx2Floats, &kAvx2Int8, has_avx2},
    {"avx-vnni", &kAvx2Floats, &kAvxVnniInt8, has_avx_vnni},
    {"avx512-vnni", &kAvx512Floats, &kAvx512VnniInt8, has_avx512_vnni},
    {"amx", &kAvx512Floats, &kAmxInt8, has_amx},
#elif defined(__aarch64__)
    {"neon-dot", &kNeonFloats, &kNeonInt8,
     [] { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }},
#endif
});

}  // namespace

std::span<const KernelSet> kernel_sets() { return kKernelSets; }

const KernelSet& best_kernel_set() {
  const char* setting = std::getenv("BURNISH_MAX_ISA");
  const std::string_view most = setting && *setting ? setting : kKernelSets.back().name;
  const KernelSet* best = kKernelSets.data();
  std::vector<std::string> names;
  for (const KernelSet& set : kKernelSets) {
    if (set.runs_here()) best = &set;
    if (set.name == most) return *best;
    names.emplace_back(set.name);
  }
  throw RuntimeFailure(
      strf("BURNISH_MAX_ISA is '{}'.\nChoose from {}, or unset it.", most, quoted_list(names)));
}

}  // namespace burnish::engine
