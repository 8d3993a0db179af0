// The real ONNX Runtime gives every answer. Only the times and the faults are made up.

#include <gmock/gmock.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "burnish/backends/backends.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/formats/spool.h"
#include "burnish/report/report.h"
#include "tests/cpp/support/models.h"
#include "tests/cpp/support/search.h"

namespace burnish {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

// On one thread a call takes 0.4 ms, and 0.1 ms for each sample; beyond 16 samples, 0.2 ms. A
// second thread saves only 30%.
class Modelled final : public Runtime {
 public:
  std::string name() const override { return "modelled"; }
  const RuntimeTraits& traits() const override { return real_->traits(); }
  Availability availability() override { return real_->availability(); }
  std::vector<ValueInfo> infer_outputs(const fs::path& model) override {
    return real_->infer_outputs(model);
  }
  std::vector<Kernel> kernels(const fs::path& model, const Settings& settings,
                              const TensorMap& inputs, size_t timed_calls) override {
    return real_->kernels(model, settings, inputs, timed_calls);
  }
  std::unique_ptr<Session> prepare(const fs::path& model, const Settings& settings) override {
    auto session = std::make_unique<Timed>(settings.streams);
    session->real = real_->prepare(model, settings);
    const bool int8 = std::ranges::any_of(read_onnx(model).graph.nodes, [](const Node& node) {
      return node.name.find("/int8.") != std::string::npos;
    });
    session->factor = (settings.threads > settings.streams ? 0.7 : 1) * (int8 ? int8_factor : 1) *
                      (settings.fixed_shapes.empty() ? 1 : fixed_factor);
    if (int8) session->wrong_from = int8_wrong_from;
    return session;
  }

  double int8_factor = 0.5;
  double fixed_factor = 1;
  int64_t int8_wrong_from = 1000;  // samples in a call

 private:
  struct Timed final : Session {
    using Session::Session;
    TensorMap run(const TensorMap& inputs) override {
      TensorMap outputs = real->run(inputs);
      if (inputs.contains("x") && inputs.at("x").shape()[0] >= wrong_from) {
        outputs["y"] = normal_tensor(outputs["y"].shape(), 9);
      }
      return outputs;
    }
    void stage(std::vector<TensorMap> calls) override {
      rows = static_cast<double>(calls.front().at("x").shape()[0]);
    }
    double time(size_t, size_t) override { return factor * (4 + rows * (rows > 16 ? 2 : 1)) / 1e4; }

    std::unique_ptr<Session> real;
    double factor = 1;
    double rows = 1;
    int64_t wrong_from = 1000;
  };

  std::shared_ptr<Runtime> real_ = make_runtime("onnxruntime");
};

constexpr const char* kGoalLayers = R"(
  x = input f32[n,32]
  w1 = random f32[32,128] scale=0.2
  w2 = random f32[128,16] scale=0.1
  a = MatMul(x, w1)
  y = MatMul(a, w2)
  output y f32[n,16]
)";

class Goals : public Search {
 protected:
  Goals() {
    options.threads = 2;
    options.goal = "throughput";
    reference = runtime;
    runtimes = {runtime};
  }

  void SetUp() override {
    if (this_hardware().cores < 2) GTEST_SKIP() << "streams need two cores";
  }

  const Candidate& find_winner(const std::string& text = kGoalLayers) {
    result = run(text);
    return result.candidates[result.winner];
  }

  // The winner's streams and batch size.
  std::pair<int, int> load(const std::string& text = kGoalLayers) {
    const Settings& settings = find_winner(text).settings;
    return {settings.streams, settings.batch};
  }

  std::string text() const { return report_text(search_report(result)); }

  std::shared_ptr<Modelled> runtime = std::make_shared<Modelled>();
  Result result;
};

TEST_F(Goals, ThroughputChoosesTheLoadAndGatesAtIt) {
  options.max_drop = 0.1;
  runtime->fixed_factor = 0.8;
  std::vector<int64_t> gated;
  options.verify = [&](const auto& outputs, const auto&) {
    gated.push_back(outputs->get(0).at("y").shape()[0]);
    return true;
  };
  const Candidate& winner = find_winner();
  EXPECT_THAT(winner.name, HasSubstr("int8"));
  EXPECT_EQ(winner.settings, (Settings{2, "f32", {{"x", {16, 32}}}, true, 2, 16}));
  EXPECT_EQ(winner.integer_share, 1);
  EXPECT_THAT(gated, AllOf(testing::Not(testing::IsEmpty()), testing::Each(16)));
  EXPECT_THAT(result.batches_checked, ElementsAre(16, 1));
  EXPECT_EQ(result.typical_shapes.at("x"), (Shape{16, 32}));
  EXPECT_EQ(result.candidates[result.shipped.at(1).candidate].settings.streams, 2);
  EXPECT_NEAR(result.serving.at(1).batches.at(2).samples_per_second, 40'000, 1);
  EXPECT_THAT(
      text(),
      AllOf(HasSubstr("modelled 2x16 fixed"), HasSubstr("Samples/s"),
            HasSubstr("40.0 k samples a second at batch 16 with 2 concurrent callers, 14.0x"),
            HasSubstr("a call takes 800 us"),
            HasSubstr("from 2 threads at once, with 16 samples")));
  EXPECT_THAT(report_html(search_report(result), "a.onnx"),
              AllOf(HasSubstr("batch 16, 2 callers"), HasSubstr("Time for each sample")));
}

TEST_F(Goals, WhatIsGivenStaysPinned) {
  options.batch = 3;
  EXPECT_EQ(load(), std::pair(2, 3));
  options.batch.reset();
  options.threads = 1;
  EXPECT_EQ(load(), std::pair(1, 16));
}

TEST_F(Goals, OnlyStreamsAreChosenWhereSamplesCannotShareACall) {
  EXPECT_EQ(load("x = input f32[2,32]; y = Neg(x); output y f32[2,32]"), std::pair(2, 2));
  EXPECT_THAT(result.notes, Contains(HasSubstr("stays 2: the model takes only one")));

  EXPECT_EQ(load("x = input f32[n,32]; y = Softmax(x) axis=0; output y f32[n,32]"),
            std::pair(2, 1));
  EXPECT_THAT(result.notes, Contains(HasSubstr("differently from the sample alone")));

  const auto spool = std::make_shared<Spool>();
  for (int64_t i = 0; i < 12; ++i) spool->append({{"x", normal_tensor({1 + i % 5}, i)}});
  samples = spool;
  EXPECT_EQ(load("x = input f32[n,t]; y = Neg(x); output y f32[n,t]"), std::pair(2, 1));
  EXPECT_THAT(result.notes, Contains(HasSubstr("Pad them")));
}

TEST_F(Goals, EachCandidateTakesTheLargestLoadWithinTheLimit) {
  options.max_latency = 0.00085;
  EXPECT_EQ(load(), std::pair(2, 4));
  options.max_drop = 0.1;
  EXPECT_EQ(load(), std::pair(2, 8));
  EXPECT_EQ(search_report(result).json.at("latency_limit").at("met"), true);
  EXPECT_THAT(text(),
              AllOf(HasSubstr("over the latency limit"), HasSubstr("within 600 us, limit 850 us")));

  // Only int8 meets this one, and only on both threads.
  options.max_latency = 0.00018;
  EXPECT_EQ(load(), std::pair(1, 1));
  EXPECT_TRUE(meets_limit(result, result.candidates[result.winner]));
}

TEST_F(Goals, ALimitThatNothingMeetsGivesTheQuickestAndSaysSo) {
  options.max_latency = 0.0001;
  options.max_drop = 0.1;
  EXPECT_EQ(load(), std::pair(1, 1));
  EXPECT_EQ(search_report(result).json.at("latency_limit").at("met"), false);
  EXPECT_THAT(
      text(),
      AllOf(HasSubstr(
                "Nothing was shown to meet the latency limit of 100 us, and the quickest is 'int8"),
            HasSubstr("Raise --max-latency above 175 us")));
}

TEST_F(Goals, ALargerBatchThatLosesTooMuchIsNotTaken) {
  options.max_latency = 0.00085;
  options.max_drop = 0.1;
  runtime->int8_wrong_from = 8;
  EXPECT_EQ(load(), std::pair(2, 4));
  EXPECT_FALSE(result.candidates[result.winner].lossless);
}

TEST_F(Goals, TheSmallestWinsEvenIfItIsSlower) {
  options.goal = "size";
  runtime->int8_factor = 2;
  find_winner();
  EXPECT_THAT(text(), HasSubstr("Keep the original: nothing was shown to be smaller without loss"));

  options.max_drop = 0.1;
  const Candidate& winner = find_winner();
  EXPECT_LT(2 * winner.bytes, result.candidates[0].bytes);
  EXPECT_EQ(result.candidates[0].reason, "larger");
  EXPECT_THAT(text(), AllOf(HasSubstr("x smaller than the original"),
                            HasSubstr("it is slower, only 0.50x"), HasSubstr("lossless fallback")));
  EXPECT_THAT(search_report(result).json.at("front").get<std::vector<size_t>>(),
              Contains(result.winner));
  EXPECT_THAT(report_html(search_report(result), "a.onnx"), HasSubstr("Size against drop"));
  EXPECT_THAT(text(), HasSubstr("take the file"));
  result.candidates[result.winner].runtime = "burnish";
  EXPECT_THAT(text(), HasSubstr("use `burnish export --to engine`"));
}

}  // namespace
}  // namespace burnish
