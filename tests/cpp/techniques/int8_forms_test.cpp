#include "burnish/formats/onnx/onnx.h"
#include "tests/cpp/support/study.h"

namespace burnish {
namespace {

// The engine with a made-up clock, on a machine whose speed changes from one run to the next.
class ClockedEngine final : public Runtime {
 public:
  std::string name() const override { return kEngine; }
  const RuntimeTraits& traits() const override { return real_->traits(); }
  Availability availability() override { return {.available = true}; }
  std::unique_ptr<Session> prepare(const fs::path& model, const Settings& settings) override {
    return real_->prepare(model, settings);
  }
  std::vector<Kernel> kernels(const fs::path& model, const Settings& /*settings*/,
                              const TensorMap& /*inputs*/, size_t /*timed_calls*/) override {
    std::vector<Kernel> kernels;
    double drift = 1;
    for (const Node& node : read_onnx(model).graph.nodes) {
      if (!node.is("Conv")) continue;
      const auto& own = seconds.at(untagged(node.name));
      kernels.push_back({"Conv " + node.method, {node.name}, true, own.at(node.method)});
      if (node.method == "F(4,3)") drift = 3;
    }
    for (Kernel& kernel : kernels) kernel.seconds *= drift;
    return kernels;
  }

  // By layer and method.
  std::map<std::string, std::map<std::string, double>> seconds;

 private:
  std::shared_ptr<Runtime> real_ = make_runtime(kEngine);
};

TEST(TimedForms, AreChosenByEachLayersTimeAndStoredInItsNode) {
  Studied studied(R"(
    x = input f32[n,16,10,10]; f = random f32[16,16,3,3] scale=0.1; g = random f32[16,16,3,3] scale=0.1
    h = random f32[16,16,3,3] scale=0.1; k = random f32[4,16,3,3] scale=0.1
    a = Conv(x, f) @early; b = Conv(a, g) @late; c = Conv(b, h) @close; y = Conv(c, k) @narrow
    output y f32[n,4,2,2]
  )",
                  normal_tensor({160, 16, 10, 10}, 1));
  const auto times = [](double two, double four, double rounded_two, double rounded_four) {
    return std::map<std::string, double>{{"", 10},
                                         {"F(2,3)", two},
                                         {"F(4,3)", four},
                                         {"F(2,3)/8", rounded_two},
                                         {"F(4,3)/8", rounded_four}};
  };
  ClockedEngine engine;
  engine.seconds = {{"early", times(7, 5, 6, 4.9)},
                    {"late", times(8, 12, 4, 6)},
                    {"close", times(9.9, 11, 9.5, 12)},
                    {"narrow", {{"", 10}}}};
  const auto methods_of = [&](const Ingredient& ingredient, const std::string& name) {
    const Candidate row = studied.build({studied.base, {ingredient}}).row;
    EXPECT_EQ(row.name, name);
    std::vector<std::string> methods;
    for (const Node& node : read_onnx(row.files.front()).graph.nodes) {
      if (node.is("Conv")) methods.push_back(node.method);
    }
    return methods;
  };
  const auto ingredient = [&](const char* technique) {
    return ingredient_for(technique_named(technique), studied.base, target_of(engine));
  };
  using testing::ElementsAre;
  EXPECT_THAT(methods_of(ingredient("int8 convolutions"), "int8 convolutions, 2 Winograd"),
              ElementsAre("F(4,3)", "F(2,3)", "", ""));
  Ingredient coarse = ingredient("int8 convolutions, coarse");
  EXPECT_THAT(methods_of(coarse, "int8 convolutions, 2 Winograd, 1 coarse"),
              ElementsAre("F(4,3)", "F(2,3)/8", "", ""));

  // A coarse layer can go back to its exact form, which costs less than float.
  const std::vector<Knob> knobs = coarse.tuner().measure(studied.worth(), 1e6);
  ASSERT_THAT(knobs, ElementsAre(testing::SizeIs(2), testing::SizeIs(3), testing::SizeIs(2),
                                 testing::SizeIs(2)));
  EXPECT_THAT(knobs[1][1].saving, testing::AllOf(testing::Gt(knobs[1][0].saving), testing::Lt(0)));
  coarse.choice = {0, 1, 1, 1};
  EXPECT_THAT(methods_of(coarse, "int8 convolutions, 1 Winograd, 1 float"),
              ElementsAre("", "F(2,3)", "", ""));
}

}  // namespace
}  // namespace burnish
