#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "burnish/generation/scores.h"

namespace burnish {

struct Word {
  float score;
  int64_t token;
};

// Which words a draw is from. Each limit applies to what those before it leave.
struct Truncation {
  size_t top_k = 0;  // 0 for all
  double top_p = 1;
  double min_p = 0;
  size_t least = 1;  // words that stay in any case
};

// Finds and draws the words of one row of scores. It keeps the greatest score of each block, so
// that most blocks are never read again. Its buffers serve one row after another.
class WordRanking {
 public:
  // The scores must stay until the next call.
  void assign(std::span<float> scores);
  // It is not finite if no word can be chosen.
  float top() const { return top_; }
  // The best first, and of equals the lowest token. There may be fewer. The list lasts until the
  // next call, as does that of allowed().
  std::span<const Word> best(size_t count);
  std::span<const Word> allowed() { return words_from(floor_); }

  // Rules out the words that the truncation drops, without changing their scores.
  void truncate(const Truncation& truncation);
  // The sum of exp(score - top) over the allowed words. draw() and remove() need it done.
  double weigh();
  // The word at this point of that sum.
  Word draw(double point) const;
  // Returns the sum that is left.
  double remove(int64_t token);

 private:
  static constexpr size_t kBlock = 128;

  std::span<float> block(size_t index) const;
  // An item for each word whose score reaches the floor, at the start of the buffer.
  template <typename Item, typename Make>
  std::span<Item> gather(float floor, std::vector<Item>& items, const Make& make) const;
  std::span<Word> words_from(float floor);
  float nucleus_floor(double share);

  std::span<float> scores_;
  float top_ = kRuledOut;
  float floor_ = kRuledOut;
  std::vector<float> tops_;    // by block
  std::vector<float> masses_;  // by block
  std::vector<Word> words_;
  std::vector<float> ordered_tops_;
  std::vector<float> near_;
};

}  // namespace burnish
