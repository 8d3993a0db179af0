#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "burnish/ir/evaluator.h"
#include "burnish/measure/ceiling.h"
#include "burnish/runtime/runtime.h"

namespace burnish {

// A product, or all the other kernels of one type. Figures are for one call.
struct LayerProfile {
  std::string name;
  std::string op;                 // empty for gathered kernels
  std::string kernel;             // empty if the runtime made the layer a part of another's
  std::optional<double> seconds;  // absent then too
  double multiplications = 0;
  int left_bits = 0;
  int right_bits = 0;
  uint64_t weight_bytes = 0;
  std::string arithmetic;  // that its kernel really used: "int8", "f32", "bf16" or "f16"
};

struct ModelProfile {
  double seconds = 0;                // of a call with no profiler; the layers' add up to it
  std::vector<LayerProfile> layers;  // products in the graph's order, then the rest by time
  std::vector<std::string> uncounted;
  std::map<std::string, double> ceilings;  // multiplications a second, by arithmetic

  double multiplications() const;
  // If every product ran at its ceiling. Nothing if one has none.
  std::optional<double> ceiling_seconds() const;
};

struct ProfiledCall {
  TensorMap inputs;
  size_t batch = 1;
  double seconds = 1;  // to spend on each of two runs: with the profiler, and without
};

// The evaluator gives the shapes for the layers' costs. Throws RuntimeFailure.
ModelProfile profile_model(Runtime& runtime, const std::filesystem::path& file,
                           const Settings& settings, const ProfiledCall& call,
                           Evaluator& evaluator);

void add_ceilings(ModelProfile& profile, Ceilings& ceilings);

}  // namespace burnish
