#include "burnish/ir/tensor.h"

#include <cmath>

#include "burnish/base/error.h"
#include "burnish/ir/samples.h"
#include "tests/cpp/support/errors.h"

namespace burnish {
namespace {

using testing::ElementsAre;

TEST(Tensor, EveryHalfSurvivesATripThroughFloat) {
  std::vector<uint16_t> bits;
  for (uint32_t value = 0; value < 0x10000; ++value) {
    if ((value & 0x7fff) <= 0x7c00) bits.push_back(static_cast<uint16_t>(value));
  }
  const Tensor halves = Tensor::copy(DType::f16, {std::ssize(bits)}, bits.data());
  EXPECT_EQ(halves.cast(DType::f32).cast(DType::f16), halves);
}

TEST(Tensor, HalvesRoundToNearestEven) {
  const Tensor floats = Tensor::of<float>({5}, {2049, 2051, 65519, 65520, 0x1p-25F});
  EXPECT_THAT(floats.cast(DType::f16).to_floats(), ElementsAre(2048, 2052, 65504, INFINITY, 0));
}

TEST(Tensor, LargeIntegersConvertExactly) {
  const int64_t large = (int64_t{1} << 60) + 1;
  EXPECT_THAT(Tensor::scalar(large).cast(DType::u64).to_ints(), ElementsAre(large));
}

TEST(Tensor, RowsAndStackAreInverse) {
  const Tensor whole = Tensor::of<int32_t>({2, 2}, {1, 2, 3, 4});
  EXPECT_THAT(whole.rows(1, 1).to_ints(), ElementsAre(3, 4));
  EXPECT_EQ(stack({whole.rows(0, 1).reshaped({2}), whole.rows(1, 1).reshaped({2})}), whole);
}

TEST(Tensor, RefusesASizeThatOverflows) {
  EXPECT_THAT([] { byte_count(DType::f32, {int64_t{1} << 40, int64_t{1} << 40}); },
              throws<InputError>("does not fit"));
}

TEST(Samples, ArraysMustCountTheSameSamples) {
  const TensorMap arrays = {{"a", Tensor::of<float>({2}, {1, 2})},
                            {"b", Tensor::of<float>({1}, {1})}};
  EXPECT_THAT([&] { samples_of(arrays); }, throws<InputError>("'a' has 2 samples", "'b' has 1"));
}

}  // namespace
}  // namespace burnish
