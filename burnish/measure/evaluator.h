#pragma once

#include <functional>
#include <memory>

#include "burnish/formats/cache.h"
#include "burnish/ir/evaluator.h"
#include "burnish/runtime/runtime.h"

namespace burnish {

// The inputs that Evaluator::observe runs on.
struct CalibrationCalls {
  size_t count = 0;
  std::function<TensorMap(size_t index)> get;
};

// An evaluator over a runtime that can infer types.
std::unique_ptr<Evaluator> make_evaluator(std::shared_ptr<Runtime> runtime, int threads = 1,
                                          CalibrationCalls calls = {},
                                          std::shared_ptr<Cache> cache = nullptr);

// What a model's outputs depend on, beside the model and its inputs.
std::string platform_of(Runtime& runtime, int threads);

}  // namespace burnish
