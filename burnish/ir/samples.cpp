#include "burnish/ir/samples.h"

#include "burnish/base/error.h"
#include "burnish/base/format.h"

namespace burnish {
namespace {

class ArraySamples final : public Samples {
 public:
  explicit ArraySamples(TensorMap arrays)
      : arrays_(std::move(arrays)), size_(count_samples(shapes_of(arrays_))) {}

  size_t size() const override { return size_; }

  TensorMap get(size_t index) const override {
    TensorMap sample;
    for (const auto& [name, array] : arrays_) {
      sample[name] = array.rows(static_cast<int64_t>(index), 1)
                         .reshaped({array.shape().begin() + 1, array.shape().end()});
    }
    return sample;
  }

 private:
  TensorMap arrays_;
  size_t size_;
};

}  // namespace

std::map<std::string, Shape> shapes_of(const TensorMap& tensors) {
  std::map<std::string, Shape> shapes;
  for (const auto& [name, tensor] : tensors) shapes[name] = tensor.shape();
  return shapes;
}

std::map<std::string, Shape> Samples::shapes(size_t index) const { return shapes_of(get(index)); }

std::shared_ptr<const Samples> samples_of(TensorMap arrays) {
  return std::make_shared<ArraySamples>(std::move(arrays));
}

size_t count_samples(const std::map<std::string, Shape>& arrays) {
  if (arrays.empty()) throw InputError("the samples hold no array.\nGive one for each input.");
  const auto& [first_name, first_shape] = *arrays.begin();
  for (const auto& [name, shape] : arrays) {
    if (shape.empty()) {
      throw InputError(
          strf("the array '{}' is a single value.\nGive it a first axis that counts the samples.",
               name));
    }
    if (shape[0] != first_shape[0]) {
      throw InputError(strf(
          "the array '{}' has {} samples, but '{}' has {}.\nThe first axis of every array must "
          "count the same samples.",
          first_name, first_shape[0], name, shape[0]));
    }
  }
  if (first_shape[0] == 0) throw InputError("the arrays hold no samples.\nGive at least one.");
  // An empty array can claim any number.
  constexpr int64_t kMostSamples = 100'000'000;
  if (first_shape[0] > kMostSamples) {
    throw InputError(
        strf("the array '{}' has {} samples, and the limit is {}.\nGive some thousands of them.",
             first_name, first_shape[0], kMostSamples));
  }
  return static_cast<size_t>(first_shape[0]);
}

}  // namespace burnish
