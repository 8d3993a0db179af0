#include "burnish/base/format.h"
#include "tests/cpp/support/study.h"

namespace burnish {
namespace {

// The large product has full rank, but its inputs vary in 8 directions, around a large mean.
std::string narrow_inputs(const std::string& product) {
  return strf(R"(
    x = input f32[n,8]; spread = random f32[8,192]; mean = random f32[192] mean=3
    a = MatMul(x, spread); h = Add(a, mean)
    {}
    output y f32
  )",
              product);
}

TEST(LowRank, FactorsLoseNothingWhereTheInputsHaveFewDirections) {
  for (const char* product :
       {"w = random f32[192,256]; b = random f32[256]; p = MatMul(h, w); y = Add(p, b)",
        "w = random f32[128,192]; b = random f32[128]; y = Gemm(h, w, b) transB=1",
        "w = random f32[192,192]; y = MatMul(h, w)"}) {
    Studied studied(narrow_inputs(product), normal_tensor({600, 8}, 1));
    Ingredient own = ingredient_for(technique_named("low rank"), studied.base, studied.target());
    own.choice = boldest(own.tuner().measure(studied.worth(), 1e6));
    const Studied::Built built = studied.build({studied.base, {own}});
    EXPECT_THAT(built.row.name, testing::EndsWith("1 low-rank"));
    EXPECT_LT(built.damage, 1e-3) << product;
    EXPECT_LT(built.multiplications, 0.3 * studied.base.study().shared<Work>().multiplications);
  }
}

TEST(LowRank, ASmallProductIsNotWorthIt) {
  Studied studied(narrow_inputs("w = random f32[192,64]; y = MatMul(h, w)"),
                  normal_tensor({80, 8}, 1));
  const Ingredient own =
      ingredient_for(technique_named("low rank"), studied.base, studied.target());
  EXPECT_EQ(own.tuner().usual_gain(), 1);
}

}  // namespace
}  // namespace burnish
