#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "burnish/ir/samples.h"

namespace burnish {

// One call's loss, from a candidate's outputs and the source's. Its mean is the drop.
using MetricFunction = std::function<double(const TensorMap& outputs, const TensorMap& expected)>;
// Whether a candidate is acceptable, from its outputs and the source's, an item per call.
using VerifyFunction = std::function<bool(std::shared_ptr<const Samples> outputs,
                                          std::shared_ptr<const Samples> expected)>;

struct OptimizeOptions {
  // The budget, as a share: 0.01 is 1%. Without one, nothing lossy can win.
  std::optional<double> max_drop;
  // "error", "top1" or "cosine". Empty picks top1 with labels, else the hub's, else error.
  std::string metric;
  MetricFunction metric_function;  // in place of `metric`
  VerifyFunction verify;           // one more gate
  std::vector<int64_t> labels;     // a class per sample, in place of the array named "labels"

  // What counts as lossless.
  double atol = 1e-3;
  double rtol = 1e-3;

  std::optional<int> batch;    // samples per call; the default is 1, or the model's fixed size
  std::optional<int> threads;  // the default tries several counts, up to the usable cores
  double time_limit = 600;     // seconds
  uint64_t seed = 0;
  std::vector<std::string> runtimes;    // that may win; empty for all that work here
  std::map<std::string, Shape> shapes;  // of random inputs, when there are no samples
};

// A long step's state. A step ends with done == total.
struct Progress {
  std::string step;
  size_t done = 0;
  size_t total = 0;
};

}  // namespace burnish
