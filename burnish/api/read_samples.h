#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "burnish/ir/samples.h"

namespace burnish {

// Samples, with what their reader guessed and what it left out.
class ReadSamples final : public Samples {
 public:
  ReadSamples(std::shared_ptr<const Samples> samples, std::string guess,
              std::vector<std::string> notes, std::string metric = "",
              std::vector<TensorMap> targets = {})
      : samples_(std::move(samples)),
        guess_(std::move(guess)),
        notes_(std::move(notes)),
        metric_(std::move(metric)),
        targets_(std::move(targets)) {}

  size_t size() const override { return samples_->size(); }
  TensorMap get(size_t index) const override { return samples_->get(index); }
  std::map<std::string, Shape> shapes(size_t index) const override {
    return samples_->shapes(index);
  }
  Tensor array(size_t index, const std::string& name) const override {
    return samples_->array(index, name);
  }

  std::string guess() const override { return guess_; }
  std::string metric() const override { return metric_; }
  TensorMap target(size_t index) const override {
    return targets_.empty() ? TensorMap() : targets_.at(index);
  }
  // For a report, so without paths or content. The reader has already warned of each.
  const std::vector<std::string>& notes() const { return notes_; }

 private:
  std::shared_ptr<const Samples> samples_;
  std::string guess_;
  std::vector<std::string> notes_;
  std::string metric_;
  std::vector<TensorMap> targets_;
};

}  // namespace burnish
