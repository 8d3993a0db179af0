#include "burnish/measure/dataset.h"

#include "burnish/base/error.h"
#include "burnish/formats/spool.h"
#include "burnish/ir/text.h"
#include "tests/cpp/support/errors.h"
#include "tests/cpp/support/models.h"

namespace burnish {
namespace {

using testing::ElementsAre;

Dataset bound(const std::string& inputs, TensorMap arrays) {
  return {samples_of(std::move(arrays)), parse_text(inputs).graph.inputs};
}

TEST(Dataset, AFixedBatchIsFilledByRepeating) {
  const Dataset data =
      bound("x = input i64[4]", {{"x", Tensor::of<int32_t>({6}, {0, 1, 2, 3, 4, 5})}});
  const Calls calls = data.calls({0, 1, 2, 3, 4, 5}, data.batch({}));
  ASSERT_EQ(calls.size(), 2);
  EXPECT_EQ(data.feed(calls[1]).at("x"), Tensor::of<int64_t>({4}, {4, 5, 4, 5}));
  EXPECT_THAT([&] { data.batch(2); }, throws<InputError>("only batches of 4, not 2"));
}

TEST(Dataset, AScalarInputHasAValuePerSample) {
  const Dataset data =
      bound("x = input f32[n,1]; t = input f32[]",
            {{"x", normal_tensor({2, 1}, 1)}, {"t", Tensor::of<double>({2}, {7, 8})}});
  EXPECT_EQ(data.feed({{1}}).at("t"), Tensor::scalar(8.0F));
  EXPECT_THAT([&] { data.batch(2); }, throws<InputError>("whole value of the input 't'"));
}

TEST(Dataset, OnlySamplesOfOneShapeShareACall) {
  const auto spool = std::make_shared<Spool>();
  for (int64_t length : {3, 5, 3, 3}) spool->append({{"x", normal_tensor({length}, 1)}});
  const Dataset data(spool, parse_text("x = input f32[n,length]").graph.inputs);
  EXPECT_THAT(data.calls({0, 1, 2, 3}, 2),
              ElementsAre(Call{{0, 2}, 2}, Call{{1}, 2}, Call{{3}, 2}));
}

TEST(Dataset, SuggestsTheTransposeForChannelsLast) {
  EXPECT_THAT([] { bound("x = input f32[n,3,8,8]", {{"x", normal_tensor({2, 8, 8, 3}, 1)}}); },
              throws<InputError>("f32[n,3,8,8]", "[8,8,3]", "transpose(0, 3, 1, 2)"));
}

TEST(Dataset, RefusesConversionsThatChangeValues) {
  EXPECT_THAT(
      [] { bound("x = input i32[n]", {{"x", Tensor::of<int64_t>({1}, {int64_t{1} << 40})}}); },
      throws<InputError>("takes i32", "1099511627776"));
  EXPECT_THAT([] { bound("x = input f32[n]", {{"x", Tensor::of<uint8_t>({1}, {255})}}); },
              throws<InputError>("takes f32", "is u8", "Preprocess"));
}

}  // namespace
}  // namespace burnish
