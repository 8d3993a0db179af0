#pragma once

#include <compare>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "burnish/ir/samples.h"
#include "burnish/ir/value_info.h"

namespace burnish {

using Shapes = std::map<std::string, Shape>;

// Without their names, and with spaces between them.
std::string describe_shapes(const Shapes& shapes);

// The samples of one call. If there are fewer than `rows`, they repeat to fill the batch.
struct Call {
  std::vector<size_t> samples;
  size_t rows = 1;
  Shapes resized;          // by input; its tensor is cropped or repeated to that shape
  bool keeps_end = false;  // in cropping

  auto operator<=>(const Call&) const = default;
};
using Calls = std::vector<Call>;

size_t sample_count(const Calls& calls);

// Samples bound to a model's inputs.
class Dataset {
 public:
  // Throws InputError unless every sample fits the inputs in name, shape and type.
  Dataset(std::shared_ptr<const Samples> samples, std::vector<ValueInfo> inputs,
          std::vector<int64_t> labels = {});

  size_t size() const { return kinds_.size(); }
  const std::shared_ptr<const Samples>& samples() const { return samples_; }
  const std::vector<ValueInfo>& inputs() const { return inputs_; }
  // Arrays that are neither an input nor the labels.
  const std::vector<std::string>& unused() const { return unused_; }

  // The samples per call that were asked for, or else the default; checked against the model.
  size_t batch(std::optional<int> wanted) const;
  bool has_dynamic_batch() const;
  // Whether `batch` accepts every size.
  bool takes_any_batch() const;
  bool shapes_vary() const { return shapes_.size() > 1; }

  // Groups samples of equal shapes, keeping their order as far as that allows.
  Calls calls(const std::vector<size_t>& samples, size_t rows) const;
  Shapes shapes(const Call& call) const;
  TensorMap feed(const Call& call) const;

  bool labelled() const { return labelled_; }
  Tensor label(size_t sample) const;
  // What a task's metric is told of a sample, with its labels of either kind.
  TensorMap target(size_t sample) const;
  bool has_task_labels() const;
  // The samples by their kItem or their kGroup, each in the order of its first sample.
  std::vector<std::vector<size_t>> gathered(const std::vector<size_t>& samples,
                                            const std::string& by) const;

 private:
  void bind(const Shapes& sample, size_t index);

  std::shared_ptr<const Samples> samples_;
  std::vector<ValueInfo> inputs_;
  std::vector<int64_t> labels_;
  bool labelled_ = false;
  std::vector<std::string> arrays_;  // for each input, the array that feeds it
  std::vector<bool> batched_;        // false where a sample is the whole input, such as a scalar
  std::optional<int64_t> fixed_batch_;
  std::vector<std::string> unused_;
  std::vector<std::vector<Shape>> shapes_;  // the distinct shapes of a sample
  std::vector<size_t> kinds_;               // for each sample, its place in shapes_
};

// The call of median size.
Call median_call(const Dataset& data, Calls calls);

}  // namespace burnish
