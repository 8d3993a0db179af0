#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace burnish {

struct Hardware {
  std::string architecture;           // "x86_64", "aarch64"
  std::string processor;              // the model's name
  std::vector<std::string> features;  // those that choose kernels, sorted: "avx2", "avx512_vnni"
  int cores = 1;                      // physical cores that this process may use

  bool operator==(const Hardware&) const = default;
};

Hardware this_hardware();

// Whether runtimes pick the same kernels on both, and so give the same answers.
bool same_kernels(const Hardware& a, const Hardware& b);

// Bytes that this process could still take, within its control group's limit.
uint64_t available_memory();

// The most bytes that this process has had resident while `work` ran; zero if that is not known.
uint64_t peak_memory_during(const std::function<void()>& work);

}  // namespace burnish
