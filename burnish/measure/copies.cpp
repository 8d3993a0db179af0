#include "burnish/measure/copies.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <unordered_map>

#include "burnish/base/random.h"

namespace burnish {
namespace {

// A random projection of one input of one sample, which keeps distances to about a tenth.
using Sketch = std::array<float, 64>;

constexpr size_t kPilotSamples = 128;
// As shares of the median distance. One changed word in twenty moves a text by a third of it.
constexpr double kNearValues = 0.2;
constexpr double kNearTokens = 0.5;
// The share of independent samples that may be taken for near-copies.
constexpr double kFalseCopies = 0.05;
// Integers below this are pixels, counts or categories, whose positions matter.
constexpr double kLeastVocabulary = 256;
// Features have units of their own, unlike pixels or sound, so each is put on its own scale.
constexpr size_t kMostFeatures = 256;
// Beyond so many samples, only those that lie on the same sides of some planes are compared.
constexpr size_t kBucketSamples = 2048;
constexpr size_t kMostLookedAtPerKept = 20;

void add_to(Sketch& sketch, uint64_t feature, double value) {
  const uint64_t bits = Random(feature).next();
  sketch[bits % sketch.size()] += static_cast<float>(bits >> 63 != 0 ? value : -value);
}

bool is_within(const Sketch& a, const Sketch& b, double squared_radius) {
  double sum = 0;
  for (size_t i = 0; i < a.size() && sum <= squared_radius; ++i)
    sum += static_cast<double>(a[i] - b[i]) * (a[i] - b[i]);
  return sum <= squared_radius;
}

double distance_between(const Sketch& a, const Sketch& b) {
  double sum = 0;
  for (size_t i = 0; i < a.size(); ++i) sum += static_cast<double>(a[i] - b[i]) * (a[i] - b[i]);
  return std::sqrt(sum);
}

std::vector<double> numbers_of(const Tensor& tensor) {
  std::vector<double> values;
  if (tensor.dtype() == DType::string) {
    for (const std::string& text : tensor.strings())
      values.insert(values.end(), text.begin(), text.end());
    return values;
  }
  values = tensor.to_doubles();
  for (double& value : values) value = std::isnan(value) ? 0 : std::clamp(value, -1e18, 1e18);
  return values;
}

// Pairs of neighbouring tokens, wherever they stand. A run counts once, so padding does not matter.
Sketch sketch_tokens(const std::vector<double>& tokens) {
  Sketch sketch{};
  double pairs = 0;
  for (size_t i = 0; i < tokens.size(); ++i) {
    if (i > 0 && tokens[i] == tokens[i - 1]) continue;
    const uint64_t before = i > 0 ? Random(std::bit_cast<uint64_t>(tokens[i - 1])).next() : 0;
    add_to(sketch, before + std::bit_cast<uint64_t>(tokens[i]), 1);
    pairs += 1;
  }
  for (float& value : sketch) value /= static_cast<float>(std::sqrt(std::max(pairs, 1.0)));
  return sketch;
}

// How one input is compared.
class Yardstick {
 public:
  Yardstick(const std::vector<Tensor>& pilot, size_t samples) {
    const DType dtype = pilot.front().dtype();
    double least = 0;
    double most = 0;
    for (const Tensor& tensor : pilot) {
      for (const double value : numbers_of(tensor)) {
        least = std::min(least, value);
        most = std::max(most, value);
      }
    }
    const bool has_ids = dtype == DType::i32 || dtype == DType::i64;
    is_tokens_ = dtype == DType::string || (has_ids && most >= kLeastVocabulary);
    is_mask_ = !is_float(dtype) && least == 0 && most <= 1;
    if (!is_tokens_) find_scales(pilot);
    std::vector<Sketch> sketches;
    for (const Tensor& tensor : pilot) sketches.push_back(sketch(tensor));
    find_radius(sketches, samples);
    for (size_t i = 0; i < centre_.size(); ++i) {
      const auto middle = sketches.begin() + std::ssize(sketches) / 2;
      std::ranges::nth_element(sketches, middle, {}, [&](const Sketch& own) { return own[i]; });
      centre_[i] = (*middle)[i];
    }
  }

  bool is_mask() const { return is_mask_; }
  bool are_near(const Sketch& a, const Sketch& b) const {
    return is_within(a, b, radius_ * radius_);
  }

  Sketch sketch(const Tensor& tensor) const {
    const std::vector<double> values = numbers_of(tensor);
    if (is_tokens_) return sketch_tokens(values);
    Sketch sketch{};
    for (size_t i = 0; i < values.size(); ++i)
      add_to(sketch, i, i < scales_.size() ? values[i] / scales_[i] : values[i]);
    return sketch;
  }

  uint64_t bucket(const Sketch& sketch, size_t bits) const {
    uint64_t sides = 0;
    for (size_t i = 0; i < bits; ++i) sides = 2 * sides + (sketch[i] > centre_[i] ? 1 : 0);
    return sides;
  }

 private:
  void find_scales(const std::vector<Tensor>& pilot) {
    const size_t size = pilot.front().size();
    if (size > kMostFeatures || std::ranges::count(pilot, size, &Tensor::size) < std::ssize(pilot))
      return;
    const std::vector<double> first = numbers_of(pilot.front());
    scales_.assign(size, 0);
    for (const Tensor& tensor : pilot) {
      const std::vector<double> values = numbers_of(tensor);
      for (size_t i = 0; i < size; ++i)
        scales_[i] = std::max(scales_[i], std::abs(values[i] - first[i]));
    }
    std::ranges::replace(scales_, 0.0, 1.0);
  }

  // In d dimensions, the share of pairs within r grows as r^d. Data of few dimensions has close
  // pairs by nature, and gets a smaller radius. Of two estimates of d, copies spoil the lower.
  void find_radius(const std::vector<Sketch>& sketches, size_t samples) {
    std::vector<double> distances;
    for (size_t i = 0; i < sketches.size(); ++i) {
      for (size_t k = 0; k < i; ++k)
        distances.push_back(distance_between(sketches[i], sketches[k]));
    }
    if (distances.empty()) return;
    std::ranges::sort(distances);
    const auto at = [&](double share) {
      return distances[static_cast<size_t>(share * static_cast<double>(distances.size() - 1))];
    };
    const double median = at(0.5);
    if (median == 0) return;
    const double inverse_dimensions = std::min(std::log(median / at(0.1)) / std::log(5),
                                               std::log(at(0.6) / at(0.3)) / std::log(2));
    const double natural =
        std::pow(2 * kFalseCopies / static_cast<double>(samples), inverse_dimensions);
    radius_ = median * std::min(is_tokens_ ? kNearTokens : kNearValues, natural);
  }

  bool is_tokens_ = false;
  bool is_mask_ = false;
  std::vector<double> scales_;
  double radius_ = 0;
  Sketch centre_{};
};

// By input. A mask only repeats what another input says, so it is left out if there is one.
std::map<std::string, Yardstick> yardsticks_for(const std::vector<TensorMap>& pilot,
                                                size_t samples) {
  std::map<std::string, Yardstick> yardsticks;
  for (const auto& [name, example] : pilot.front()) {
    std::vector<Tensor> tensors;
    for (const TensorMap& feed : pilot) tensors.push_back(feed.at(name));
    yardsticks.try_emplace(name, tensors, samples);
  }
  const auto is_mask = [](const auto& entry) { return entry.second.is_mask(); };
  if (!std::ranges::all_of(yardsticks, is_mask)) std::erase_if(yardsticks, is_mask);
  return yardsticks;
}

}  // namespace

DistinctSamples without_copies(const Dataset& data, const std::vector<size_t>& order, size_t most,
                               Watch& watch) {
  most = std::min(most, order.size());
  std::vector<TensorMap> pilot;
  for (size_t i = 0; i < std::min(kPilotSamples, order.size()); ++i)
    pilot.push_back(data.feed({{order[i]}}));
  const auto yardsticks = yardsticks_for(pilot, most);
  const auto bits = static_cast<size_t>(std::bit_width(most / kBucketSamples));

  DistinctSamples distinct;
  std::unordered_map<uint64_t, std::vector<std::vector<Sketch>>> buckets;
  for (size_t i = 0; i < std::min(order.size(), kMostLookedAtPerKept * most); ++i) {
    if (distinct.samples.size() == most) break;
    watch.check();
    const TensorMap feed = i < pilot.size() ? pilot[i] : data.feed({{order[i]}});
    std::vector<Sketch> own;
    uint64_t bucket = 0;
    for (const auto& [name, yardstick] : yardsticks) {
      own.push_back(yardstick.sketch(feed.at(name)));
      bucket ^= yardstick.bucket(own.back(), bits);
    }
    const auto is_near = [&](const std::vector<Sketch>& other) {
      size_t input = 0;
      return std::ranges::all_of(yardsticks, [&](const auto& entry) {
        const size_t at = input++;
        return entry.second.are_near(own[at], other[at]);
      });
    };
    if (std::ranges::any_of(buckets[bucket], is_near)) {
      ++distinct.copies;
      continue;
    }
    buckets[bucket].push_back(std::move(own));
    distinct.samples.push_back(order[i]);
  }
  return distinct;
}

}  // namespace burnish
