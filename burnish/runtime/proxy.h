#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "burnish/runtime/runtime.h"

namespace burnish {

// Shared by all the workers of one job, and read at each request.
struct WorkerLimits {
  double prepare_seconds = 120;  // to load and compile a model
  double call_seconds = 120;     // for one call
  std::function<void()> poll;    // called while waiting; it may throw to abandon the worker
};

// A built-in runtime whose every session lives in a worker process of its own. A crash or a missed
// deadline is a RuntimeFailure. An empty `library` is looked for in the usual places.
std::shared_ptr<Runtime> worker_runtime(const std::string& name, const RuntimeTraits& traits,
                                        const std::filesystem::path& library,
                                        std::shared_ptr<const WorkerLimits> limits);

}  // namespace burnish
