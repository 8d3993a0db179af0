#include "burnish/measure/padding.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "burnish/formats/spool.h"
#include "burnish/measure/metric.h"

namespace burnish {
namespace {

using Ints = std::vector<int64_t>;

// Answers each token with its id.
class Echo final : public Session {
 public:
  TensorMap run(const TensorMap& inputs) override {
    const Tensor& ids = inputs.at("ids");
    return {{"y", ids.cast(DType::f32).reshaped({ids.shape()[0], ids.shape()[1], 1})}};
  }
};

// The ids that are measured in a whole call of two rows of four.
Ints measured_ids(const std::map<std::string, Ints>& arrays) {
  TensorMap call;
  std::vector<ValueInfo> inputs;
  for (const auto& [name, values] : arrays) {
    call[name] = Tensor::of({2, 4}, values);
    inputs.push_back({name, DType::i64, std::vector<Dim>(2)});
  }
  const auto spool = std::make_shared<Spool>();
  spool->append(call);
  const Dataset data(spool, inputs);
  Watch watch;
  Reference reference(data, std::make_shared<Echo>(), watch);
  const Call only{{0}};
  reference.compute({only});
  const Metric metric = plan_metric("error", {{"y", DType::f32}}, reference, {only});
  return measured_samples(metric, "y", reference.outputs(only).at("y"), data, only)
      .at(0)
      .output.to_ints();
}

TEST(Padding, IsLeftOutOnEitherSideAndUnderEitherValue) {
  const Ints real = {7, 5, 6, 9, 8};
  EXPECT_EQ(measured_ids({{"ids", {7, 5, 0, 0, 6, 9, 8, 0}}, {"mask", {1, 1, 0, 0, 1, 1, 1, 0}}}),
            real);
  EXPECT_EQ(measured_ids({{"ids", {2, 2, 7, 5, 2, 6, 9, 8}}, {"mask", {1, 1, 0, 0, 1, 0, 0, 0}}}),
            real);
  EXPECT_EQ(measured_ids({{"ids", {0, 0, 0, 0, 6, 9, 8, 0}}, {"mask", {0, 0, 0, 0, 1, 1, 1, 0}}}),
            Ints({6, 9, 8}));
}

TEST(Padding, AMaskThatMayMeanSomethingElseHidesNothing) {
  const Ints ids = {7, 3, 5, 4, 6, 9, 3, 8};
  EXPECT_EQ(measured_ids({{"ids", ids}, {"mask", {0, 1, 0, 0, 0, 0, 1, 0}}}), ids);
  EXPECT_EQ(measured_ids({{"ids", ids},
                          {"source", {7, 5, 0, 0, 6, 9, 0, 0}},
                          {"attention_mask", {1, 1, 0, 0, 1, 1, 0, 0}}}),
            ids);
}

}  // namespace
}  // namespace burnish
