#include <gmock/gmock.h>

#include "burnish/base/error.h"
#include "burnish/ir/text.h"
#include "burnish/passes/pipeline.h"
#include "tests/cpp/support/errors.h"
#include "tests/cpp/support/rewrite.h"

namespace burnish {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

class CountingEvaluator final : public Evaluator {
 public:
  Types infer(const Model& model) override {
    ++inferences;
    return real_->infer(model);
  }
  TensorMap compute(const Model& model) override {
    ++computations;
    return real_->compute(model);
  }
  Runner open(const Model&) override {
    ADD_FAILURE() << "the clean-ups need no samples";
    return {};
  }
  size_t call_count() const override { return 0; }
  TensorMap call(size_t) override { return {}; }

  int inferences = 0;
  int computations = 0;

 private:
  std::unique_ptr<Evaluator> real_ = real_evaluator();
};

constexpr const char* kExported = R"(
  x = input f32[n,2,4,4]; h = random f16[12,2,1,1]; c = random f32[12] mean=2 scale=0.1
  w = Cast(h) to=1; a = Conv(x, w); b = BatchNormalization(a, c, c, c, c); d = Dropout(b)
  one = Constant() value_ints=[1]; rest = Constant() value_ints=[-1]
  s = Shape(d); k = Gather(s, one); t = Concat(rest, k) axis=0
  r = Reshape(d, t); y = Identity(r)
  output y f32[m,12]
)";

TEST(Pipeline, CleansAnExportedGraph) {
  expect_rewrite("all", kExported, R"(
    x = input f32[n,2,4,4]; w = random f32[12,2,1,1]; b = random f32[12]; t = const i64[2] [-1,12]
    a = Conv(x, w, b); y = Reshape(a, t)
    output y f32[m,12]
  )");
}

TEST(Pipeline, BatchesItsCallsAndDropsValueInfos) {
  Model model = parse_text(kExported);
  model.graph.value_infos = {{"a", DType::f32}};
  CountingEvaluator evaluator;
  EXPECT_THAT(simplify(model, evaluator).model.graph.value_infos, testing::IsEmpty());
  EXPECT_EQ(evaluator.computations, 1);
  EXPECT_LE(evaluator.inferences, 2);
}

TEST(Pipeline, FoldsTheOthersWhenOneFoldFails) {
  const Simplified result = simplify(parse_text(R"(
    c = const f32[2] [1,2]; far = const i64[] 5
    a = Neg(c); bad = Gather(a, far); after = Neg(bad); b = Mul(c, c)
    output after, b
  )"),
                                     *real_evaluator());
  EXPECT_EQ(canonical_text(result.model), canonical_text(parse_text(R"(
    a = const f32[2] [-1,-2]; far = const i64[] 5; b = const f32[2] [1,4]
    bad = Gather(a, far); after = Neg(bad)
    output after, b
  )")));
  EXPECT_THAT(result.skipped, ElementsAre(HasSubstr("folding Gather 'bad': ")));
}

TEST(Pipeline, WorksAroundAnUnknownOperatorAndSaysSo) {
  const Simplified result = simplify(parse_text(R"(
    x = input f32[2]; c = const f32[] 2
    n = Neg(c); a = acme.Odd(x, n); y = Cast(a) to=1; output y
  )"),
                                     *real_evaluator());
  EXPECT_THAT(result.applied, ElementsAre(Pair("fold-constants", 1)));
  EXPECT_THAT(result.skipped, ElementsAre(HasSubstr("rules that need shapes: ")));
}

TEST(Pipeline, TreatsTheListedConstantsOfOldFilesAsConstants) {
  Model model = parse_text(R"(
    opset 8; x = input f32[2]; c = input f32[2]; c = const f32[2] 3
    n = Neg(c); y = Mul(x, n); output y
  )");
  model.ir_version = 3;
  const Simplified result = simplify(model, *real_evaluator());
  EXPECT_THAT(names_of(result.model.graph.inputs), ElementsAre("x"));
  EXPECT_EQ(result.model.graph.nodes.size(), 1);
  expect_same_outputs(model, result.model);
}

TEST(Pipeline, LeavesOpsetsBefore7) {
  const Model model = parse_text("opset 6; x = input f32[2]; a = Dropout(x); y = Neg(a); output y");
  const Simplified result = simplify(model, *real_evaluator());
  EXPECT_EQ(to_text(result.model), to_text(model));
  EXPECT_THAT(result.skipped, ElementsAre("all rules: opset 6 is older than 7."));
}

TEST(Driver, CollapsesChainsFarLongerThanItsBoundOnSweeps) {
  std::string text = "v0 = input f32[2,3,4]; output v1000\n";
  for (int i = 0; i < 1000; ++i) {
    text += "v" + std::to_string(i + 1) + " = Transpose(v" + std::to_string(i) + ") perm=[1,2,0]\n";
  }
  EXPECT_EQ(to_text(simplify(parse_text(text), *real_evaluator()).model),
            "v0 = input f32[2,3,4]\nv1000 = Transpose(v0) perm=[1,2,0]\noutput v1000\n");
}

std::optional<Patch> drop_node(const Node& node, PassContext&) { return Patch{&node}; }
std::optional<Patch> copy_node(const Node& node, PassContext&) { return Patch{&node, {}, {node}}; }

TEST(Driver, StopsAPassThatNeverSettles) {
  const Pass pass = {"restless", each_node<copy_node>};
  const Model model = parse_text("x = input f32[2]; y = Neg(x); output y");
  EXPECT_GT(run_passes(model, *real_evaluator(), {&pass, 1}).applied.at("restless"), 1);
}

TEST(Driver, BlamesThePassOrTheModel) {
  const Pass pass = {"careless", each_node<drop_node>};
  const auto run = [&](const char* text) {
    run_passes(parse_text(text), *real_evaluator(), {&pass, 1});
  };
  EXPECT_THAT([&] { run("x = input f32[2]; y = Neg(x); output y"); },
              throws<InternalError>("the pass 'careless' broke the graph: the output 'y'"));
  EXPECT_THAT([&] { run("output y"); }, throws<InputError>("the model is not valid ONNX"));
}

}  // namespace
}  // namespace burnish
