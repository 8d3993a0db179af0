#include "burnish/generation/ranking.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace burnish {
namespace {

constexpr auto kRanksBefore = [](const Word& a, const Word& b) {
  return a.score > b.score || (a.score == b.score && a.token < b.token);
};

// The place of the weight that holds this point of their sum, and how far into it the point is.
// Rounding may put the point past the end, and it then falls to the last weight that is not zero.
std::pair<size_t, double> weight_at(std::span<const float> weights, double point) {
  size_t last = 0;
  for (size_t i = 0; i < weights.size(); ++i) {
    if (!(weights[i] > 0)) continue;
    if (point < weights[i]) return {i, point};
    point -= weights[i];
    last = i;
  }
  return {last, weights[last]};
}

}  // namespace

std::span<float> WordRanking::block(size_t index) const {
  return scores_.subspan(index * kBlock, std::min(kBlock, scores_.size() - index * kBlock));
}

void WordRanking::assign(std::span<float> scores) {
  scores_ = scores;
  tops_.resize((scores.size() + kBlock - 1) / kBlock);
  for (size_t i = 0; i < tops_.size(); ++i) tops_[i] = greatest_score(block(i));
  top_ = greatest_score(tops_);
  floor_ = std::numeric_limits<float>::lowest();
}

template <typename Item, typename Make>
std::span<Item> WordRanking::gather(float floor, std::vector<Item>& items, const Make& make) const {
  size_t count = 0;
  for (size_t i = 0; i < tops_.size(); ++i) {
    if (tops_[i] < floor) continue;
    if (items.size() < count + kBlock) items.resize(2 * (count + kBlock));
    Item* const to = items.data();
    auto token = static_cast<int64_t>(i * kBlock);
    // Without a branch, which could not be foretold.
    for (const float score : block(i)) {
      to[count] = make(score, token++);
      count += score >= floor ? 1 : 0;
    }
  }
  return std::span(items).first(count);
}

std::span<Word> WordRanking::words_from(float floor) {
  return gather(floor, words_, [](float score, int64_t token) { return Word{score, token}; });
}

std::span<const Word> WordRanking::best(size_t count) {
  float floor = floor_;
  if (count == 1) {
    floor = std::max(floor, top_);
  } else if (count <= tops_.size()) {
    // So many blocks each have a word that reaches this.
    ordered_tops_ = tops_;
    const auto nth = ordered_tops_.begin() + static_cast<ptrdiff_t>(count - 1);
    std::ranges::nth_element(ordered_tops_, nth, std::greater());
    floor = std::max(floor, *nth);
  }
  const std::span<Word> words = words_from(floor);
  const std::span<Word> kept = words.first(std::min(count, words.size()));
  std::partial_sort(words.begin(), kept.end(), words.end(), kRanksBefore);
  return kept;
}

// The least score among the fewest best words that have this share of the weight. Words are binned
// by score, and only the bin in which the share is reached is sorted.
float WordRanking::nucleus_floor(double share) {
  constexpr size_t kBins = 1024;
  const double total = weigh();
  // All words that are further behind weigh less together than what may be dropped.
  const double reach = -std::log((1 - share) * total / static_cast<double>(scores_.size()));
  if (!(reach > 0)) return top_;
  const float lowest = std::max(floor_, static_cast<float>(top_ - reach));
  const auto near = gather(lowest, near_, [](float score, int64_t /*token*/) { return score; });

  const auto bin_of = [top = top_, scale = static_cast<float>(kBins / reach)](float score) {
    return static_cast<uint32_t>(std::min((top - score) * scale, float{kBins - 1}));
  };
  std::array<double, kBins> bins{};
  std::array<float, kBlock> weights;
  for (size_t first = 0; first < near.size(); first += kBlock) {
    const auto part = near.subspan(first, std::min(kBlock, near.size() - first));
    weigh_scores(part, top_, kRuledOut, weights.data());
    for (size_t i = 0; i < part.size(); ++i) bins[bin_of(part[i])] += weights[i];
  }
  double wanted = share * total;
  size_t last = 0;
  for (; last < kBins && bins[last] < wanted; ++last) wanted -= bins[last];

  const auto end =
      std::remove_if(near.begin(), near.end(), [&](float score) { return bin_of(score) != last; });
  std::sort(near.begin(), end, std::greater());
  for (auto score = near.begin(); score != end; ++score) {
    wanted -= std::exp(*score - top_);
    if (wanted <= 0 || score + 1 == end) return *score;
  }
  return lowest;
}

void WordRanking::truncate(const Truncation& truncation) {
  const float kept = truncation.least > 1 ? best(truncation.least).back().score : top_;
  const auto raise_to = [&](float floor) { floor_ = std::max(floor_, std::min(floor, kept)); };
  if (truncation.top_k > 0 && truncation.top_k < scores_.size())
    raise_to(best(truncation.top_k).back().score);
  if (truncation.top_p < 1) raise_to(nucleus_floor(truncation.top_p));
  if (truncation.min_p > 0) raise_to(top_ + static_cast<float>(std::log(truncation.min_p)));
}

double WordRanking::weigh() {
  std::array<float, kBlock> weights;
  masses_.resize(tops_.size());
  for (size_t i = 0; i < tops_.size(); ++i)
    masses_[i] = tops_[i] < floor_ ? 0 : weigh_scores(block(i), top_, floor_, weights.data());
  return std::accumulate(masses_.begin(), masses_.end(), 0.0);
}

Word WordRanking::draw(double point) const {
  const auto [index, rest] = weight_at(masses_, point);
  const std::span<float> scores = block(index);
  std::array<float, kBlock> weights;
  weigh_scores(scores, top_, floor_, weights.data());
  const size_t place = weight_at(std::span(weights).first(scores.size()), rest).first;
  return {scores[place], static_cast<int64_t>(index * kBlock + place)};
}

double WordRanking::remove(int64_t token) {
  const auto place = static_cast<size_t>(token);
  scores_[place] = kRuledOut;
  std::array<float, kBlock> weights;
  masses_[place / kBlock] = weigh_scores(block(place / kBlock), top_, floor_, weights.data());
  return std::accumulate(masses_.begin(), masses_.end(), 0.0);
}

}  // namespace burnish
