// Every row of the table, on the first of a few models and targets that it applies to.

#include <cctype>

#include "burnish/base/error.h"
#include "tests/cpp/support/study.h"
#include "tests/cpp/support/transformer.h"

namespace burnish {
namespace {

// Its hidden channels are mixtures of few inputs, so most of them can go.
std::unique_ptr<Studied> studied_mixer() {
  return std::make_unique<Studied>(R"(
    x = input f32[n,16,24]
    f = random f32[16,16,3] scale=0.2; w1 = random f32[16,160] scale=0.1
    w2 = random f32[160,128] scale=0.1; w3 = random f32[128,8] scale=0.1
    c = Conv(x, f) pads=[1,1]; t = Transpose(c) perm=[0,2,1]
    a = MatMul(t, w1); h = Tanh(a); b = MatMul(h, w2); g = Tanh(b); y = MatMul(g, w3)
    output y f32[n,24,8]
  )",
                                   normal_tensor({160, 16, 24}, 1));
}

std::unique_ptr<Studied> studied_convolutions() {
  return std::make_unique<Studied>(R"(
    x = input f32[n,16,12,12]; f = random f32[32,16,3,3] scale=0.1
    g = random f32[32,32,3,3] scale=0.1; h = random f32[32,8,2,2] scale=0.1
    a = Conv(x, f); b = Relu(a); c = Conv(b, g) pads=[1,1,1,1]; d = Add(c, b)
    y = ConvTranspose(d, h) strides=[2,2]; output y f32[n,8,20,20]
  )",
                                   normal_tensor({160, 16, 12, 12}, 1));
}

std::unique_ptr<Studied> studied_encoder() {
  return std::make_unique<Studied>(
      "x = input f32[n,48,16]\n" + block_text("x", "z") + block_text("z", "a") +
          block_text("a", "b") +
          "first = const i64[] 0; y = Gather(b, first) axis=1; output y f32[n,16]",
      normal_tensor({160, 48, 16}, 1));
}

class EveryTechnique : public testing::TestWithParam<const Technique*> {
 protected:
  void SetUp() override {
    for (const auto make : {studied_mixer, studied_encoder}) {
      studied = make();
      Target plain = studied->target();
      plain.ratio = 0.2;
      Target other = plain;
      other.traits.needs_quantized_outputs = false;
      other.availability.int8_sum_span = 8;
      Target gpu = plain;
      gpu.traits.on_gpu = true;
      if (applies(plain) || applies(other) || applies(gpu)) return;
    }
    studied = studied_convolutions();
    if (applies(target_of(*engine))) return;
    studied = studied_mixer();
    studied->base.study().generates = true;
    ASSERT_TRUE(applies(studied->target()) || applies(target_of(*engine)))
        << "no model here suits it";
  }

  bool applies(const Target& target) try {
    ingredient = ingredient_for(*GetParam(), studied->base, target);
    return true;
  } catch (const Unsupported&) {
    return false;
  }

  std::shared_ptr<Runtime> engine = make_runtime(kEngine);
  std::unique_ptr<Studied> studied;
  Ingredient ingredient;
};

// Damage is about the square of the relative error.
TEST_P(EveryTechnique, DoesTheDamageThatItForetells) {
  const Stage stage = GetParam()->stage;
  const bool has_knobs = ingredient.tuner().measure_seconds().has_value();
  Option foretold;
  if (has_knobs) {
    const Worth worth = studied->worth();
    const std::vector<Knob> knobs = ingredient.tuner().measure(worth, 1e6);
    ingredient.choice =
        stage == Stage::structure ? reach(knobs, 0.4 * sum_of(worth.layers)) : boldest(knobs);
    foretold = total(knobs, ingredient.choice);
  }
  const Studied::Built built = studied->build({studied->base, {ingredient}});
  EXPECT_EQ(built.row.lossless, stage == Stage::layout);
  EXPECT_EQ(built.row.loses == Loses::structure, stage == Stage::structure);
  EXPECT_NE(built.row.name, studied->base.name);
  if (stage == Stage::layout) {
    EXPECT_LT(built.damage, 1e-10);
    return;
  }
  EXPECT_GT(built.damage, 1e-10);
  if (!has_knobs) {
    EXPECT_LT(built.damage, 0.05);
    return;
  }
  EXPECT_THAT(built.damage / foretold.damage, testing::AllOf(testing::Gt(0.33), testing::Lt(3)));
  if (stage != Stage::structure) return;
  const double saving =
      studied->base.study().shared<Work>().multiplications - built.multiplications;
  EXPECT_THAT(saving / foretold.saving, testing::AllOf(testing::Gt(0.6), testing::Lt(2.5)));
}

TEST_P(EveryTechnique, ComposesWithInt8OrIsMadeNoWorseByItsRemedies) {
  if (GetParam()->stage == Stage::arithmetic) {
    double damage = studied->build({studied->base, {ingredient}}).damage;
    while (ingredient.tuner().remedy_seconds()) {
      const auto better = ingredient.tuner().remedy(1e6);
      if (!better) continue;
      ingredient.tuners = {better};
      const double now = studied->build({studied->base, {ingredient}}).damage;
      EXPECT_LT(now, 1.1 * std::exchange(damage, now));
    }
    EXPECT_LT(damage, 0.05);
    return;
  }
  const Ingredient int8 =
      ingredient_for(technique_named("int8 dynamic"), studied->base, studied->target());
  Base start = studied->base;
  start.graphs = {std::make_shared<Study>(start.study().of(*int8.tuner().start()))};
  Target target = studied->target();
  target.ratio = 0.2;
  Ingredient own = ingredient_for(*GetParam(), start, target);
  if (own.tuner().measure_seconds()) {
    const Worth worth = studied->worth();
    own.choice = reach(own.tuner().measure(worth, 1e6), 0.4 * sum_of(worth.layers));
  }
  const double apart =
      studied->build({start, {own}}).damage + studied->build({start, {int8}}).damage;
  const Studied::Built both = studied->build(Recipe{start, {int8}}.with(own));
  EXPECT_THAT(both.row.name, testing::StartsWith("int8 dynamic, "));
  EXPECT_THAT(both.damage / apart, testing::AllOf(testing::Gt(0.5), testing::Lt(2)));
  EXPECT_TRUE(find_layers(read_onnx(both.row.files.front()).graph, {}).size() <= 1)
      << "only the convolution stays float";
}

std::vector<const Technique*> all_techniques() {
  std::vector<const Technique*> rows;
  for (const Technique& row : techniques()) rows.push_back(&row);
  return rows;
}

INSTANTIATE_TEST_SUITE_P(Table, EveryTechnique, testing::ValuesIn(all_techniques()),
                         [](const auto& info) {
                           std::string name(info.param->name);
                           std::ranges::replace_if(
                               name, [](char c) { return std::isalnum(c) == 0; }, '_');
                           return name;
                         });

}  // namespace
}  // namespace burnish
