#pragma once

#include <span>
#include <vector>

#include "burnish/engine/kernels/kernels.h"
#include "burnish/engine/memory.h"

namespace burnish::engine {

struct CachedHeads {
  size_t count = 0;
  size_t key_size = 0;
  size_t value_size = 0;

  bool operator==(const CachedHeads&) const = default;
};

// The keys and values of some sequences of one length. A page holds kPageLength positions of all
// layers. Sequences share the pages of what they have in common, and a page is copied only when one
// of its sharers writes to it. Pages are kept for later sequences.
class PagedCache {
 public:
  explicit PagedCache(std::vector<CachedHeads> layers);

  const std::vector<CachedHeads>& layers() const { return layers_; }
  size_t sequences() const { return tables_.size(); }
  size_t length() const { return length_; }
  size_t bytes() const { return page_count_ * page_floats_ * sizeof(float); }

  // So many empty sequences.
  void reset(size_t sequences);
  // Sequence i becomes what sequence parents[i] was.
  void follow(std::span<const size_t> parents);
  // Adds positions, which are yet to be stored.
  void extend(size_t positions);
  void store(size_t layer, size_t head, size_t sequence, size_t position, const float* key,
             const float* value);

  const float* const* pages(size_t sequence) const { return tables_[sequence].data(); }
  // Within each page.
  size_t keys_at(size_t layer, size_t head) const;
  size_t values_at(size_t layer, size_t head) const {
    return keys_at(layer, head) + layers_[layer].key_size * kPageLength;
  }

 private:
  float* take_page();

  std::vector<CachedHeads> layers_;
  std::vector<size_t> starts_;  // of each layer in a page
  size_t page_floats_ = 0;
  size_t page_count_ = 0;
  size_t length_ = 0;
  WeightStore memory_;
  std::vector<float*> free_;
  std::vector<std::vector<float*>> tables_;
};

// What a text model's step works with, beside its inputs.
struct StepState {
  PagedCache own;      // grows by the step's tokens, before the step
  PagedCache encoded;  // what the encoder gave
  bool full_logits = false;
};

}  // namespace burnish::engine
