#pragma once

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

namespace burnish::engine {

inline constexpr size_t kCacheLine = 64;

constexpr size_t round_up(size_t value, size_t unit) { return (value + unit - 1) / unit * unit; }
constexpr size_t parts_of(size_t value, size_t unit) { return (value + unit - 1) / unit; }

// Zeroed memory from the system, in huge pages if it is large and the system allows. Only what is
// touched is resident.
class Pages {
 public:
  Pages() = default;
  // Throws RuntimeFailure.
  explicit Pages(size_t bytes);

  std::byte* data() const { return data_.get(); }
  size_t size() const { return data_.get_deleter().bytes; }

 private:
  struct Unmap {
    size_t bytes;
    void operator()(std::byte* data) const;
  };
  std::unique_ptr<std::byte, Unmap> data_{nullptr, {0}};
};

// Places blocks on an endless line, each at the first gap that holds it.
class FirstFit {
 public:
  size_t take(size_t bytes);
  void give_back(size_t offset);
  void clear();
  // The furthest that a block has reached.
  size_t peak() const { return peak_; }

 private:
  std::vector<std::pair<size_t, size_t>> taken_;  // starts and ends, in order
  size_t peak_ = 0;
};

// The memory of one call at a time: one block, as large as the largest call so far. A call that
// needs more gets pages of its own, and the block then grows, up to a limit.
class Arena {
 public:
  explicit Arena(size_t most_bytes) : most_bytes_(most_bytes), pages_(1) {}

  struct Block {
    std::byte* data = nullptr;
    size_t offset = 0;
    size_t bytes = 0;
  };

  // Throws RuntimeFailure if the call would hold more than `most_bytes`.
  Block take(size_t bytes);
  void give_back(const Block& block);
  // All must have been given back.
  void end_call();
  size_t capacity() const { return pages_.size(); }

 private:
  size_t most_bytes_;
  Pages pages_;
  FirstFit places_;
  std::vector<Pages> overflow_;
};

// Holds a model's weights, one after another.
class WeightStore {
 public:
  std::byte* take(size_t bytes);

 private:
  std::vector<Pages> pages_;
  size_t used_ = 0;
};

}  // namespace burnish::engine
