#include "burnish/cost/multiplications.h"

#include <gmock/gmock.h>

#include "burnish/backends/backends.h"
#include "burnish/ir/text.h"
#include "burnish/measure/evaluator.h"
#include "tests/cpp/support/models.h"

namespace burnish {
namespace {

ProductCount count(const std::string& text, const Shape& input) {
  const Model model = parse_text(text);
  const auto feed = [&](size_t) { return TensorMap{{"x", normal_tensor(input, 1)}}; };
  const auto evaluator = make_evaluator(make_runtime("onnxruntime"), 1, {1, feed});
  return count_products(model, product_shapes(model, *evaluator), *evaluator);
}

TEST(Multiplications, CountGroupsStridesAndProductsOfActivations) {
  const ProductCount total = count(R"(
    x = input f32[n,4,8,8]
    w = random f32[6,2,3,3]
    a = Conv(x, w) group=2 pads=[1,1,1,1] strides=[2,2]
    y = MatMul(a, a)
    output y
  )",
                                   {1, 4, 8, 8});
  EXPECT_EQ(total.multiplications, 6 * 4 * 4 * (2 * 3 * 3) + 6 * 4 * 4 * 4);
  EXPECT_THAT(total.uncounted, testing::IsEmpty());
}

TEST(Multiplications, CountEachStepOfALoopAndOnlyTheBranchTaken) {
  const ProductCount total = count(R"(
    x = input f32[2,3]
    w = random f32[3,3]
    yes = const bool[] 1
    steps = const i64[] 5
    y = Loop(steps, yes, x) body={
      i = input i64[]; going = input bool[]; v = input f32[2,3]
      still = Identity(going)
      next = If(going) then_branch={ a = Gemm(v, w); output a f32 } else_branch={ b = MatMul(v, w); c = MatMul(b, w); output c f32 }
      output still bool[], next f32[2,3]
    }
    output y
  )",
                                   {2, 3});
  EXPECT_EQ(total.multiplications, 5 * 2 * 3 * 3);
  EXPECT_THAT(total.uncounted, testing::IsEmpty());
}

TEST(Multiplications, NameWhatTheyLeaveOut) {
  const ProductCount total = count(R"(
    x = input f32[2,2,2]
    y = Scan(x) num_scan_inputs=1 body={ v = input f32[2,2]; r = MatMul(v, v); output r f32[2,2] }
    output y
  )",
                                   {2, 2, 2});
  EXPECT_THAT(total.uncounted, testing::ElementsAre("MatMul in Scan"));
}

}  // namespace
}  // namespace burnish
