// One suite for every runtime, in this process and in a worker.

#include <algorithm>
#include <barrier>
#include <thread>

#include "burnish/backends/backends.h"
#include "burnish/base/error.h"
#include "burnish/base/hardware.h"
#include "tests/cpp/support/errors.h"
#include "tests/cpp/support/models.h"

namespace burnish {
namespace {

using testing::ElementsAre;

constexpr const char* kSubtract = R"(
  b = input f32[n,2]
  a = input f32[n,2]
  unread = input i64[]
  y = Sub(a, b)
  positive = Greater(a, b)
  output y f32[n,2], positive bool[n,2]
)";

TensorMap subtract_inputs(int64_t rows, float a) {
  const auto count = static_cast<size_t>(2 * rows);
  return {{"a", Tensor::of<float>({rows, 2}, std::vector<float>(count, a))},
          {"b", Tensor::of<float>({rows, 2}, std::vector<float>(count, 1))},
          {"unread", Tensor::scalar<int64_t>(0)}};
}

class EveryRuntime : public testing::TestWithParam<std::tuple<std::string, bool>> {
 protected:
  std::unique_ptr<Session> prepare(const std::string& text, const Settings& settings = {}) {
    return runtime->prepare(write_model(scratch, text), settings);
  }

  ScratchFolder scratch;
  std::shared_ptr<Runtime> runtime = std::get<1>(GetParam())
                                         ? make_worker(std::get<0>(GetParam()))
                                         : make_runtime(std::get<0>(GetParam()));
};

INSTANTIATE_TEST_SUITE_P(Runtimes, EveryRuntime,
                         testing::Combine(testing::ValuesIn(runtime_names()), testing::Bool()));

TEST_P(EveryRuntime, FeedsByNameAndKeepsEarlierOutputs) {
  const auto session = prepare(kSubtract);
  const TensorMap first = session->run(subtract_inputs(1, 3));
  session->pause();
  const TensorMap second = session->run(subtract_inputs(3, 0));
  EXPECT_THAT(first.at("y").to_floats(), ElementsAre(2, 2));
  EXPECT_EQ(first.at("positive").dtype(), DType::boolean);
  EXPECT_THAT(second.at("y").to_floats(), testing::AllOf(testing::SizeIs(6), testing::Each(-1)));
}

TEST_P(EveryRuntime, FixedShapesRefuseOthers) {
  const auto session = prepare(kSubtract, {.fixed_shapes = {{"a", {2, 2}}, {"b", {2, 2}}}});
  EXPECT_EQ(session->run(subtract_inputs(2, 3)).at("y").size(), 4);
  EXPECT_THROW(session->run(subtract_inputs(3, 3)), RuntimeFailure);
}

TEST_P(EveryRuntime, NeverRunsAPrecisionUnderAnotherName) {
  const Availability availability = runtime->availability();
  ASSERT_TRUE(availability.available) << availability.reason;
  for (const char* precision : {"f32", "bf16", "f16"}) {
    const auto attempt = [&] { prepare(kSubtract, {.precision = precision}); };
    if (std::ranges::count(availability.precisions, precision) > 0) {
      EXPECT_NO_THROW(attempt());
    } else {
      EXPECT_THAT(attempt, throws<RuntimeFailure>(precision));
    }
  }
}

TEST_P(EveryRuntime, NamesAnOperatorThatItLacks) {
  EXPECT_THAT([&] { prepare("opset acme 1; x = input f32[2]; y = acme.Frob(x); output y f32[2]"); },
              throws<RuntimeFailure>("Frob"));
}

TEST_P(EveryRuntime, GivesEachStreamItsOwnAnswer) {
  if (this_hardware().cores < 2) GTEST_SKIP() << "streams need two cores";
  for (const int threads : {2, 4}) {
    const auto session = prepare(kSubtract, {.threads = threads, .streams = 2});
    const auto outputs = session->run_together({subtract_inputs(1, 3), subtract_inputs(2, 0)});
    EXPECT_THAT(outputs.at(0).at("y").to_floats(), ElementsAre(2, 2));
    EXPECT_THAT(outputs.at(1).at("y").to_floats(), ElementsAre(-1, -1, -1, -1));
    session->stage({subtract_inputs(1, 3)});
    EXPECT_GT(session->time(0, 3), 0);
    session->stage({TensorMap{{"a", Tensor::scalar<int64_t>(0)}}});
    EXPECT_THROW(session->time(0, 3), RuntimeFailure);
  }
}

TEST(Sessions, TimeTheirStreamsAtTheSameTime) {
  // Each call returns only once the other caller is inside one too.
  struct Meeting final : Session {
    using Session::Session;
    TensorMap run(const TensorMap&) override {
      meeting.arrive_and_wait();
      return {};
    }
    std::barrier<> meeting{2};
  } session(2);
  session.stage({TensorMap()});
  EXPECT_GT(session.time(0, 5), 0);
}

TEST(Runtimes, ServeSeveralThreadsAtOnce) {
  ScratchFolder scratch;
  for (const std::string& name : runtime_names()) {
    const auto session = make_runtime(name)->prepare(write_model(scratch, kSubtract), {});
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (int t = 0; t < 4; ++t) {
      threads.emplace_back([&, t] {
        for (int i = 0; i < 50; ++i) {
          const auto outputs = session->run(subtract_inputs(1 + t, static_cast<float>(t)));
          ASSERT_THAT(outputs.at("y").to_floats(), testing::Each(t - 1));
        }
      });
    }
  }
}

TEST(Runtimes, AMissingLibraryGivesTheNextStep) {
  const Availability availability =
      make_worker("openvino", {{"openvino", "/no/such.so"}})->availability();
  EXPECT_FALSE(availability.available);
  EXPECT_THAT(availability.reason, testing::HasSubstr("pip install openvino"));
}

}  // namespace
}  // namespace burnish
