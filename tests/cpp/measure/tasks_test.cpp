// How the tasks' metrics price a change without labels. tests/python/tasks compares their values on
// labels with the usual libraries'.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "burnish/ir/samples.h"
#include "burnish/measure/bounds.h"
#include "burnish/measure/tasks/table.h"

namespace burnish {
namespace {

constexpr size_t kTaskItems = 50;
constexpr double kNearTie = 0.02;
constexpr double kClearLead = 12;

Tensor floats_of(const Shape& shape, const std::vector<double>& values) {
  return Tensor::of(shape, values).cast(DType::f32);
}

Tensor integers_of(const std::vector<int64_t>& values) {
  return Tensor::of({std::ssize(values)}, values);
}

// Its samples for one item, whose best answer leads the second by so much. A negative lead makes
// the second the answer.
struct TaskCase {
  const char* metric;
  std::vector<std::string> claimed;
  std::vector<std::vector<Tensor>> (*outputs)(double lead);
  TensorMap (*target)(int64_t item);
};

TensorMap no_target(int64_t /*item*/) { return {}; }

const std::vector<TaskCase>& task_cases() {
  using Outputs = std::vector<std::vector<Tensor>>;
  static const std::vector<TaskCase> kCases = {
      {"rerank-ndcg",
       {"logits"},
       [](double lead) {
         return Outputs{
             {floats_of({1, 1}, {lead})}, {floats_of({1, 1}, {0})}, {floats_of({1, 1}, {-20})}};
       },
       [](int64_t item) { return TensorMap{{kItem, Tensor::scalar(item)}}; }},
      {"entity-f1",
       {"logits"},
       [](double lead) { return Outputs{{floats_of({1, 2, 2}, {0, lead, 0, 20})}}; },
       [](int64_t) { return TensorMap{{"words", integers_of({0, 1})}}; }},
      {"answer-f1",
       {"start_logits", "end_logits"},
       [](double lead) {
         return Outputs{{floats_of({1, 3}, {-20, lead, 0}), floats_of({1, 3}, {-20, -20, 0})}};
       },
       [](int64_t item) {
         return TensorMap{{kItem, Tensor::scalar(item)},
                          {"text", integers_of({'x', ' ', 'y'})},
                          {"spans", integers_of({-1, -1, 0, 1, 2, 3})}};
       }},
      {"map",
       {"logits", "pred_boxes"},
       [](double lead) {
         return Outputs{{floats_of({1, 2, 3}, {lead, -20, 0, 20, -20, 0}),
                         floats_of({1, 2, 4}, {0.2, 0.2, 0.1, 0.1, 0.7, 0.7, 0.2, 0.2})}};
       },
       no_target},
      {"wer",
       {"logits"},
       [](double lead) { return Outputs{{floats_of({1, 1, 4}, {-20, -20, lead, 0})}}; },
       no_target},
      {"f1",
       {"logits"},
       [](double lead) { return Outputs{{floats_of({1, 2}, {lead, 20})}}; },
       no_target},
  };
  return kCases;
}

// The candidate gives the other answer to the first `changed` items.
Reading reading_of(const TaskCase& own, double lead, size_t changed, Loses loses) {
  const TaskFacts facts{{"O", "B-PER"}, 0, 1};
  const auto meter = find_task_metric(own.metric)->meter({facts, own.claimed, std::nullopt});
  size_t samples = 0;
  for (size_t item = 0; item < kTaskItems; ++item) {
    const auto expected = own.outputs(item < changed ? lead : kClearLead);
    const auto outputs = own.outputs(item < changed ? -lead : kClearLead);
    for (size_t k = 0; k < expected.size(); ++k, ++samples)
      meter->add({outputs[k], expected[k], own.target(static_cast<int64_t>(item))});
  }
  return task_reading(*meter, loses, true, 0.02, samples, samples);
}

TEST(TaskMetrics, WithoutAChangeTheBoundIsThatOfOneUnseenLoss) {
  for (const TaskCase& own : task_cases()) {
    const Reading reading = reading_of(own, kClearLead, 0, Loses::precision);
    EXPECT_EQ(reading.drop.value, 0) << own.metric;
    EXPECT_NEAR(reading.drop.high, 1 - std::pow(kRisk, 1.0 / kTaskItems), 0.003) << own.metric;
  }
}

TEST(TaskMetrics, RoundingPaysForAChangeByTheSourcesCertainty) {
  for (const TaskCase& own : task_cases()) {
    const double sure = reading_of(own, kClearLead, 10, Loses::precision).drop.value;
    const double in_full = reading_of(own, kNearTie, 10, Loses::structure).drop.value;
    EXPECT_GT(in_full, 0.04) << own.metric;
    EXPECT_NEAR(sure, in_full, 0.01) << own.metric;
    // A box under the threshold is lost to mAP even if it is wrong as often as right.
    const double most = own.metric == std::string("map") ? 0.6 : 0.1;
    EXPECT_LT(reading_of(own, kNearTie, 10, Loses::precision).drop.value, most * in_full)
        << own.metric;
  }
}

TEST(Retrieval, QueriesMustAlsoFindTheSourcesVectors) {
  const TaskFacts facts;
  const auto meter = retrieval_meter({facts, {"sentence_embedding"}, std::nullopt});
  for (size_t i = 0; i < kTaskItems; ++i) {
    const double angle = 0.06 * static_cast<double>(i) + 0.0003 * static_cast<double>(i * i);
    // A turn keeps all neighbours among the candidate's own vectors.
    meter->add({{floats_of({1, 2}, {-std::sin(angle), std::cos(angle)})},
                {floats_of({1, 2}, {std::cos(angle), std::sin(angle)})}});
  }
  const Reading reading =
      task_reading(*meter, Loses::precision, true, 0.02, kTaskItems, kTaskItems);
  EXPECT_GT(reading.drop.value, 0.3);
  EXPECT_THAT(reading.figures, testing::Each(testing::Field(&Figure::share, testing::Gt(0.99))));
}

TEST(Detection, ACandidateMayGiveFewerBoxes) {
  const TaskFacts facts;
  const auto meter = boxes_meter({facts, {"scores", "boxes", "labels"}, std::nullopt});
  const std::vector<Tensor> two = {floats_of({2}, {0.9, 0.8}),
                                   floats_of({2, 4}, {0, 0, 9, 9, 20, 20, 30, 30}),
                                   integers_of({1, 1})};
  meter->add({{two[0].rows(0, 1), two[1].rows(0, 1), two[2].rows(0, 1)}, two});
  EXPECT_NEAR(task_reading(*meter, Loses::structure, true, 1, 1, 1).drop.value, 50.0 / 101, 1e-9);
}

}  // namespace
}  // namespace burnish
