#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string>

#include "burnish/ir/tensor.h"

namespace burnish {

// The array of this name holds the labels, unless the model has such an input.
inline constexpr const char* kLabels = "labels";
// In a target: the number of the query or the question that the sample is a part of, and that of
// the samples which must stay on one side of a split. Without them a sample is its own.
inline constexpr const char* kItem = "item";
inline constexpr const char* kGroup = "group";

// A rewindable source of samples. A sample has a tensor per input, without the batch axis, and
// shapes may vary between samples. The empty name stands for the only input of a model.
class Samples {
 public:
  virtual ~Samples() = default;

  virtual size_t size() const = 0;
  virtual TensorMap get(size_t index) const = 0;

  // Parts of get(index). A source overrides them if it has them for less work.
  virtual std::map<std::string, Shape> shapes(size_t index) const;
  virtual Tensor array(size_t index, const std::string& name) const { return get(index).at(name); }

  // If a step of making them was guessed, such as how pixels are scaled: an error's text that says
  // what, and which options settle it. Nothing lossy is fitted to such samples, or judged on them.
  virtual std::string guess() const { return ""; }

  // If they were read for a task: its metric, and what that needs to know of a sample. Not
  // promised.
  virtual std::string metric() const { return ""; }
  virtual TensorMap target(size_t /*index*/) const { return {}; }
};

// Samples over arrays in memory, whose first axis counts them.
std::shared_ptr<const Samples> samples_of(TensorMap arrays);

// Not promised.
std::map<std::string, Shape> shapes_of(const TensorMap& tensors);

// The common first size of named arrays. Throws InputError if there is none, or it is zero.
size_t count_samples(const std::map<std::string, Shape>& arrays);

}  // namespace burnish
