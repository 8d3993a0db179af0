#include "burnish/engine/paged_cache.h"

#include <algorithm>

namespace burnish::engine {
namespace {

size_t floats_of_head(const CachedHeads& heads) {
  return kPageLength * (heads.key_size + round_up(heads.value_size, kPageLength));
}

// Two sequences that have a page in common have all earlier ones in common too.
size_t shared_pages(const std::vector<float*>& table, std::span<const std::vector<float*>> others) {
  size_t shared = 0;
  for (const std::vector<float*>& other : others) {
    while (shared < std::min(table.size(), other.size()) && table[shared] == other[shared])
      ++shared;
  }
  return shared;
}

}  // namespace

PagedCache::PagedCache(std::vector<CachedHeads> layers) : layers_(std::move(layers)) {
  for (const CachedHeads& heads : layers_) {
    starts_.push_back(page_floats_);
    page_floats_ += heads.count * floats_of_head(heads);
  }
}

size_t PagedCache::keys_at(size_t layer, size_t head) const {
  return starts_[layer] + head * floats_of_head(layers_[layer]);
}

float* PagedCache::take_page() {
  if (free_.empty()) {
    free_.push_back(reinterpret_cast<float*>(memory_.take(page_floats_ * sizeof(float))));
    ++page_count_;
  }
  float* page = free_.back();
  free_.pop_back();
  return page;
}

void PagedCache::reset(size_t sequences) {
  follow({});
  tables_.resize(sequences);
  length_ = 0;
}

void PagedCache::follow(std::span<const size_t> parents) {
  std::vector<std::vector<float*>> tables;
  for (const size_t parent : parents) tables.push_back(tables_.at(parent));
  for (size_t i = 0; i < tables_.size(); ++i) {
    const std::vector<float*>& old = tables_[i];
    const size_t kept =
        std::max(shared_pages(old, tables), shared_pages(old, std::span(tables_).first(i)));
    free_.insert(free_.end(), old.rbegin(), old.rend() - static_cast<ptrdiff_t>(kept));
  }
  tables_ = std::move(tables);
}

void PagedCache::extend(size_t positions) {
  for (size_t i = 0; length_ % kPageLength != 0 && i < tables_.size(); ++i) {
    float*& last = tables_[i].back();
    const auto shares_it = [&](const std::vector<float*>& other) { return other.back() == last; };
    if (std::ranges::none_of(std::span(tables_).subspan(i + 1), shares_it)) continue;
    float* own = take_page();
    std::copy_n(last, page_floats_, own);
    last = own;
  }
  length_ += positions;
  for (std::vector<float*>& table : tables_) {
    while (table.size() * kPageLength < length_) table.push_back(take_page());
  }
}

void PagedCache::store(size_t layer, size_t head, size_t sequence, size_t position,
                       const float* key, const float* value) {
  const CachedHeads& sizes = layers_[layer];
  float* page = tables_[sequence][position / kPageLength];
  const size_t place = position % kPageLength;
  float* keys = page + keys_at(layer, head) + place;
  for (size_t k = 0; k < sizes.key_size; ++k) keys[k * kPageLength] = key[k];
  std::copy_n(value, sizes.value_size,
              page + values_at(layer, head) + place * round_up(sizes.value_size, kPageLength));
}

}  // namespace burnish::engine
