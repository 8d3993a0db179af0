#include "burnish/measure/copies.h"

#include <gtest/gtest.h>

#include <numeric>

#include "burnish/base/random.h"
#include "burnish/formats/spool.h"
#include "tests/cpp/support/models.h"

namespace burnish {
namespace {

size_t distinct_among(size_t count, const std::function<Tensor(size_t)>& sample) {
  const auto spool = std::make_shared<Spool>();
  for (size_t i = 0; i < count; ++i) spool->append({{"x", sample(i)}});
  std::vector<size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  Random(1).shuffle(order);
  Watch watch;
  const Dataset data(spool, {{"x", sample(0).dtype()}});
  const DistinctSamples distinct = without_copies(data, order, count, watch);
  EXPECT_EQ(distinct.samples.size() + distinct.copies, count);
  return distinct.samples.size();
}

Tensor jittered(int64_t size, size_t original, size_t seed, double noise) {
  std::vector<float> values = normal_tensor({size}, original).to_floats();
  Random random(1000 + seed);
  for (float& value : values) value += static_cast<float>(noise * random.normal());
  return Tensor::of({size}, values);
}

TEST(Copies, ExactAndJitteredOnesCountOnce) {
  for (const size_t originals : {5, 60}) {
    for (const double noise : {0.0, 0.001, 0.08}) {
      EXPECT_EQ(
          distinct_among(300, [&](size_t i) { return jittered(400, i % originals, i, noise); }),
          originals)
          << noise;
    }
  }
}

TEST(Copies, IndependentSamplesStayEvenInFewDimensions) {
  EXPECT_EQ(distinct_among(300, [](size_t i) { return normal_tensor({400}, i); }), 300);
  for (const int64_t size : {1, 2, 4})
    EXPECT_GT(distinct_among(300, [&](size_t i) { return normal_tensor({size}, i); }), 270) << size;
}

TEST(Copies, OneLargeFeatureDoesNotHideTheOthers) {
  const auto row = [](size_t i) {
    std::vector<float> values = normal_tensor({12}, i).to_floats();
    values[0] = 1e6F * static_cast<float>(i % 7);
    return Tensor::of({12}, values);
  };
  EXPECT_EQ(distinct_among(300, row), 300);
}

TEST(Copies, ATextWithAnotherWordOrOtherPaddingIsANearCopy) {
  const auto text = [](size_t original, size_t edit) {
    Random random(original);
    std::vector<int64_t> tokens(24);
    for (int64_t& token : tokens) token = 1 + static_cast<int64_t>(random.below(30'000));
    if (edit > 0) tokens.insert(tokens.begin() + static_cast<ptrdiff_t>(4 * edit), 7);
    tokens.resize(28 + 5 * edit);
    return Tensor::of({std::ssize(tokens)}, tokens);
  };
  EXPECT_EQ(distinct_among(200, [&](size_t i) { return text(i, 0); }), 200);
  EXPECT_LT(distinct_among(200, [&](size_t i) { return text(i % 50, i / 50); }), 56);
}

TEST(Copies, AreFoundAmongManySamples) {
  EXPECT_EQ(distinct_among(6000, [](size_t i) { return normal_tensor({32}, i % 3000); }), 3000);
}

}  // namespace
}  // namespace burnish
