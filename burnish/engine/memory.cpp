#include "burnish/engine/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>

#include "burnish/base/error.h"
#include "burnish/base/format.h"

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(data, bytes) ((void)(data), (void)(bytes))
#define ASAN_UNPOISON_MEMORY_REGION(data, bytes) ((void)(data), (void)(bytes))
#endif

namespace burnish::engine {
namespace {

// A multiple of the page size of every system.
constexpr size_t kSmallPage = size_t{64} << 10;
constexpr size_t kHugePage = size_t{2} << 20;
constexpr size_t kLargestArena = size_t{256} << 20;
constexpr size_t kWeightChunk = size_t{64} << 20;

// The gap keeps the rows of equal blocks out of one set of the cache, and shows an overrun to the
// address sanitizer.
size_t with_gap(size_t bytes) { return round_up(bytes, kCacheLine) + kCacheLine; }

}  // namespace

Pages::Pages(size_t bytes) {
  const size_t unit = bytes < kHugePage ? kSmallPage : kHugePage;
  bytes = round_up(bytes, unit);
  size_t space = bytes + unit;
  void* mapped = mmap(nullptr, space, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) {
    throw RuntimeFailure(strf("the system has no {} MB of memory to give.", bytes >> 20));
  }
  void* aligned = mapped;
  auto* data = static_cast<std::byte*>(std::align(unit, bytes, aligned, space));
  if (data != mapped) munmap(mapped, static_cast<size_t>(data - static_cast<std::byte*>(mapped)));
  munmap(data + bytes, space - bytes);
  if (unit == kHugePage) madvise(data, bytes, MADV_HUGEPAGE);
  ASAN_POISON_MEMORY_REGION(data, bytes);
  data_ = {data, {bytes}};
}

void Pages::Unmap::operator()(std::byte* data) const {
  ASAN_UNPOISON_MEMORY_REGION(data, bytes);
  munmap(data, bytes);
}

size_t FirstFit::take(size_t bytes) {
  bytes = with_gap(bytes);
  size_t start = 0;
  auto next = taken_.begin();
  for (; next != taken_.end() && next->first - start < bytes; ++next) start = next->second;
  taken_.insert(next, {start, start + bytes});
  peak_ = std::max(peak_, start + bytes);
  return start;
}

void FirstFit::give_back(size_t offset) {
  taken_.erase(std::ranges::lower_bound(taken_, std::pair(offset, size_t{0})));
}

void FirstFit::clear() {
  taken_.clear();
  peak_ = 0;
}

Arena::Block Arena::take(size_t bytes) {
  Block block{nullptr, places_.take(bytes), bytes};
  try {
    if (block.offset + bytes > most_bytes_) {
      throw RuntimeFailure(strf("the call needs over {} MB of memory, and the limit is {} MB.",
                                (block.offset + bytes) >> 20, most_bytes_ >> 20));
    }
    block.data = block.offset + with_gap(bytes) <= pages_.size()
                     ? pages_.data() + block.offset
                     : overflow_.emplace_back(with_gap(bytes)).data();
  } catch (const RuntimeFailure&) {
    places_.give_back(block.offset);
    throw;
  }
  ASAN_UNPOISON_MEMORY_REGION(block.data, bytes);
  return block;
}

void Arena::give_back(const Block& block) {
  ASAN_POISON_MEMORY_REGION(block.data, block.bytes);
  places_.give_back(block.offset);
  std::erase_if(overflow_, [&](const Pages& pages) { return pages.data() == block.data; });
}

void Arena::end_call() {
  const size_t wanted = std::min({places_.peak(), kLargestArena, most_bytes_});
  places_.clear();
  if (wanted > pages_.size()) pages_ = Pages(wanted);
}

std::byte* WeightStore::take(size_t bytes) {
  if (pages_.empty() || used_ + with_gap(bytes) > pages_.back().size()) {
    pages_.emplace_back(std::max(with_gap(bytes), kWeightChunk));
    used_ = 0;
  }
  std::byte* data = pages_.back().data() + std::exchange(used_, used_ + with_gap(bytes));
  ASAN_UNPOISON_MEMORY_REGION(data, bytes);
  return data;
}

}  // namespace burnish::engine
