#include <algorithm>
#include <bit>

#include "burnish/generation/decoder.h"
#include "burnish/measure/evaluator.h"
#include "burnish/techniques/logit_samples.h"
#include "tests/cpp/support/study.h"

namespace burnish {
namespace {

// The path through `quiet` adds little to the logits. The inputs have a mean and an uneven spread.
constexpr const char* kSmallHead = R"(
  x = input f32[n,8,64]; spread = random f32[64] scale=2; mean = random f32[64] scale=3
  uneven = Mul(x, spread); shifted = Add(uneven, mean)
  loud = random f32[64,128] scale=0.03; quiet = random f32[64,128] scale=0.0003
  a = MatMul(shifted, loud) @loud; b = MatMul(shifted, quiet) @quiet; sum = Add(a, b); h = Tanh(sum)
  words = random f32[2100,128] scale=3; turned = Transpose(words)
  logits = MatMul(h, turned) @head; output logits f32[n,8,2100]
)";

class MixedBits : public testing::Test {
 protected:
  MixedBits() {
    studied.base.study().generates = true;
    ingredient =
        ingredient_for(technique_named("low-bit weights"), studied.base, target_of(*engine));
  }

  static int bits_of(const Model& model, const std::string& layer) {
    const auto product = std::ranges::find_if(model.graph.nodes, [&](const Node& node) {
      return node.is("MatMulInteger") && node.name.starts_with(layer);
    });
    const auto [low, high] =
        std::ranges::minmax(model.graph.constants.at(product->inputs[1]).to_ints());
    return 1 + static_cast<int>(std::bit_width(static_cast<uint64_t>(std::max(~low, high))));
  }

  double divergence_of(const fs::path& file) {
    Study& study = studied.base.study();
    const auto session = engine->prepare(file, {});
    const Tensor fresh = normal_tensor({64, 8, 64}, 77);
    const auto calls = make_evaluator(make_runtime(kReferenceRuntime), 1,
                                      {1, [&](size_t) { return TensorMap{{"x", fresh}}; }});
    return LogitSamples(calls->open(study.model), *calls, 1).divergence(1, [&](size_t) {
      return session->run({{"x", fresh}}).at(kLogits);
    });
  }

  std::shared_ptr<Runtime> engine = make_runtime(kEngine);
  Studied studied{kSmallHead, normal_tensor({160, 8, 64}, 1)};
  Ingredient ingredient;
};

TEST_F(MixedBits, SpendsMostOfTheBudgetWhereItBuysMost) {
  const Candidate row = studied.build({studied.base, {ingredient}}).row;
  EXPECT_THAT(row.name, testing::HasSubstr("-bit shortlist"));
  const double real = divergence_of(row.files.front());
  EXPECT_THAT(real / studied.base.study().gate.rules().budget,
              testing::AllOf(testing::Gt(0.2), testing::Lt(1)));

  // A safer choice loses about as much less as it foretells.
  const std::vector<Knob> knobs = ingredient.tuner().measure({}, 0);
  const double foretold = total(knobs, boldest(knobs)).damage;
  EXPECT_THAT(real / foretold, testing::AllOf(testing::Gt(0.5), testing::Lt(2)));
  ingredient.choice = spend(knobs, foretold / 4);
  const fs::path safer = studied.build({studied.base, {ingredient}}).row.files.front();
  EXPECT_LT(divergence_of(safer), real / 2);
  EXPECT_EQ(bits_of(read_onnx(safer), "quiet"), 4);
  EXPECT_GT(bits_of(read_onnx(safer), "loud"), 4);
}

TEST_F(MixedBits, TheEngineComputesWhatTheStandardGraphSays) {
  const fs::path file = studied.build({studied.base, {ingredient}}).row.files.front();
  const TensorMap inputs = {{"x", normal_tensor({3, 8, 64}, 5)}};
  std::string types;
  for (const Kernel& kernel : engine->kernels(file, {}, inputs, 0)) types += kernel.type + " ";
  EXPECT_THAT(types, testing::AllOf(testing::HasSubstr("Rotate"), testing::HasSubstr("Shortlist"),
                                    testing::Not(testing::HasSubstr("TopK"))));
  // A sum in another order may round an input the other way, which changes its whole row a little.
  const Tensor ours = engine->prepare(file, {})->run(inputs).at(kLogits).reshaped({24, 2100});
  const Tensor theirs = make_runtime(kReferenceRuntime)
                            ->prepare(file, {})
                            ->run(inputs)
                            .at(kLogits)
                            .reshaped({24, 2100});
  int alike = 0;
  for (int64_t row = 0; row < 24; ++row)
    alike += relative_error(ours.rows(row, 1), theirs.rows(row, 1)) < 1e-5 ? 1 : 0;
  EXPECT_GE(alike, 20);
  EXPECT_LT(relative_error(ours, theirs), 0.01);
}

}  // namespace
}  // namespace burnish
