#include "burnish/package/probe.h"

#include <cmath>
#include <numeric>

#include "burnish/base/error.h"
#include "tests/cpp/support/errors.h"

namespace burnish {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Optional;

TensorMap answer(const std::vector<float>& values) {
  return {{"y", Tensor::of({static_cast<int64_t>(values.size())}, values)}};
}

Probe probe_of(const TensorMap& outputs) {
  return {.seed = 7, .outputs = probe_outputs(7, outputs)};
}

// Saved packages rely on these draws, so the figures must never change.
TEST(Probe, DrawsWhatFormatOneSays) {
  const Probe probe{.seed = 7, .shapes = {{"x", {3}}, {"ids", {2, 4}}}};
  const TensorMap inputs = probe_inputs(probe, {{"x", DType::f32}, {"ids", DType::i64}});
  EXPECT_THAT(inputs.at("x").to_doubles(),
              ElementsAre(-44034 * 0x1p-16, -16109 * 0x1p-16, 19194 * 0x1p-16));
  EXPECT_EQ(inputs.at("ids"), Tensor::of<int64_t>({2, 4}, {0, 0, 1, 1, 1, 1, 1, 1}));

  std::vector<float> positions(1000);
  std::iota(positions.begin(), positions.end(), 0.0F);
  auto kept = probe_of(answer(positions)).outputs.at(0).values;
  EXPECT_EQ(kept.size(), 256);
  kept.resize(3);
  EXPECT_THAT(kept, ElementsAre(487, 804, 346));
}

TEST(Probe, MakesNoText) {
  EXPECT_THAT([] { probe_inputs({.shapes = {{"s", {1}}}}, {{"s", DType::string}}); },
              throws<Unsupported>("no synthetic values", "'s'"));
}

TEST(Probe, AllowsOnlyRoundingWhateverAPackageStores) {
  Probe probe = probe_of(answer({3, 4}));
  probe.outputs[0].tolerance = 0.5;
  EXPECT_EQ(probe_mismatch(probe, answer({3.004F, 4})), std::nullopt);
  EXPECT_THAT(probe_mismatch(probe, answer({3.1F, 4})), Optional(HasSubstr("'y' is off by 2")));
}

TEST(Probe, OfWholeNumbersShowsNoRounding) {
  EXPECT_FALSE(shows_rounding(probe_of(answer({0, 7, NAN}))));
  EXPECT_TRUE(shows_rounding(probe_of(answer({0, 7.5}))));
}

TEST(Probe, NoticesOtherShapesAndNumbersThatAreNotFinite) {
  const Probe probe = probe_of(answer({NAN, 4}));
  EXPECT_EQ(probe_mismatch(probe, answer({NAN, 4})), std::nullopt);
  EXPECT_THAT(probe_mismatch(probe, answer({NAN, NAN})), Optional(HasSubstr("other values")));
  EXPECT_THAT(probe_mismatch(probe, answer({4})), Optional(HasSubstr("shape [1], not [2]")));
  EXPECT_THAT(probe_mismatch(probe, {}), Optional(HasSubstr("'y' is missing")));
  EXPECT_TRUE(probe_of(answer({NAN})).outputs.empty());
}

}  // namespace
}  // namespace burnish
