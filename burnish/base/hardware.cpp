#include "burnish/base/hardware.h"

#include <sched.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <set>
#include <sstream>

#include "burnish/base/cgroup.h"
#include "burnish/base/format.h"

namespace burnish {
namespace {

// The value of the first "key : value" line in a file of the kernel's.
std::string field(const char* path, const std::string& key) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    const size_t colon = line.find(':');
    if (!line.starts_with(key) || colon == std::string::npos) continue;
    const size_t start = line.find_first_not_of(" \t", colon + 1);
    return start == std::string::npos ? "" : line.substr(start);
  }
  return "";
}

int usable_cores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return 1;
  std::set<std::string> cores;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (!CPU_ISSET(cpu, &allowed)) continue;
    std::string siblings = std::to_string(cpu);
    std::ifstream(strf("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu)) >>
        siblings;
    cores.insert(siblings);
  }
  const uint64_t count = cores.size();
  return std::max(1, static_cast<int>(std::min(count, group_limits().cores.value_or(count))));
}

std::vector<std::string> kernel_features() {
  const std::set<std::string> relevant = {
      "amx_bf16",    "amx_fp16",    "amx_int8", "asimddp",  "asimdhp",       "avx",  "avx2",
      "avx512_bf16", "avx512_fp16", "avx512f",  "avx_vnni", "avx512_vnni",   "bf16", "i8mm",
      "sme",         "sve",         "sve2",     "fma",      "avx_vnni_int8",
  };
  std::istringstream words(field("/proc/cpuinfo", "flags") + " " +
                           field("/proc/cpuinfo", "Features"));
  std::set<std::string> found;
  for (std::string word; words >> word;) {
    if (relevant.contains(word)) found.insert(word);
  }
  return {found.begin(), found.end()};
}

}  // namespace

Hardware this_hardware() {
  utsname system{};
  uname(&system);
  Hardware hardware{system.machine, field("/proc/cpuinfo", "model name"), kernel_features(),
                    usable_cores()};
  if (hardware.processor.empty()) hardware.processor = hardware.architecture;
  return hardware;
}

bool same_kernels(const Hardware& a, const Hardware& b) {
  return a.architecture == b.architecture && a.features == b.features;
}

uint64_t peak_memory_during(const std::function<void()>& work) {
  // This sets the kernel's high-water mark to the present size.
  const bool reset = static_cast<bool>(std::ofstream("/proc/self/clear_refs") << "5" << std::flush);
  work();
  return reset ? 1024 * std::strtoull(field("/proc/self/status", "VmHWM").c_str(), nullptr, 10) : 0;
}

uint64_t available_memory() {
  const uint64_t bytes =
      1024 * std::strtoull(field("/proc/meminfo", "MemAvailable").c_str(), nullptr, 10);
  return std::min(bytes, group_limits().free_memory.value_or(bytes));
}

}  // namespace burnish
