#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "burnish/formats/arrays/stored.h"
#include "burnish/ir/samples.h"
#include "burnish/ir/value_info.h"

namespace burnish {

// Batches or recorded calls, kept in a temporary file. Each is one sample until `for_inputs` has
// seen what the model declares.
class Batches final : public Samples {
 public:
  Batches() : file_(std::make_shared<File>(File::temporary())) {}

  void append(const TensorMap& arrays);

  // A sample for each row if the first axes are a batch axis, and else for each call. The settings
  // of a call, such as a scalar, go with each of its rows. Throws InputError for batches that are
  // no calls of the model, and whose first axes differ.
  std::shared_ptr<const Samples> for_inputs(const std::vector<ValueInfo>& inputs) const;

  // Whether a sample holds the whole array of a call, and not one row of it.
  bool is_whole(const std::string& name) const { return rows_.empty() || settings_.contains(name); }

  size_t size() const override { return rows_.empty() ? calls_.size() : rows_.size(); }
  TensorMap get(size_t index) const override;
  std::map<std::string, Shape> shapes(size_t index) const override;
  Tensor array(size_t index, const std::string& name) const override;

 private:
  struct Place {
    size_t call;
    size_t row;
  };

  Place place(size_t index) const { return rows_.empty() ? Place{index, 0} : rows_[index]; }

  std::shared_ptr<File> file_;
  std::vector<std::map<std::string, StoredArray>> calls_;
  std::vector<Place> rows_;
  std::set<std::string> settings_;
};

}  // namespace burnish
