#include <unistd.h>

#include <csignal>
#include <fstream>

#include "burnish/backends/backends.h"
#include "burnish/base/error.h"
#include "burnish/runtime/proxy.h"
#include "tests/cpp/support/errors.h"
#include "tests/cpp/support/models.h"

namespace burnish {
namespace {

constexpr const char* kNegate = "x = input f32[1]; y = Neg(x); output y f32[1]";
constexpr const char* kEndless = R"(
  x = input f32[1]
  yes = const bool[] 1
  y = Loop(_, yes, x) body={
    i = input i64[]; going = input bool[]; v = input f32[1]
    still = Identity(going); w = Neg(v)
    output still bool[], w f32[1]
  }
  output y f32[1]
)";

TensorMap one() { return {{"x", Tensor::of<float>({1}, {1})}}; }

// The state letter of each child of this process, by its id.
std::map<pid_t, char> children() {
  std::map<pid_t, char> found;
  for (const auto& entry : fs::directory_iterator("/proc")) {
    pid_t pid = 0;
    pid_t parent = 0;
    std::string name;
    char state = 0;
    std::ifstream(entry.path() / "stat") >> pid >> name >> state >> parent;
    if (parent == getpid() && entry.path().filename() == std::to_string(pid)) found[pid] = state;
  }
  return found;
}

TEST(Worker, AHangIsAnErrorAndLeavesNoProcess) {
  ScratchFolder scratch;
  const auto limits = std::make_shared<WorkerLimits>(WorkerLimits{.call_seconds = 0.3});
  const auto session =
      make_worker("onnxruntime", {}, limits)->prepare(write_model(scratch, kEndless), {});
  EXPECT_THAT([&] { session->run(one()); }, throws<RuntimeFailure>("onnxruntime hung"));
  EXPECT_THAT(children(), testing::IsEmpty());
}

TEST(Worker, ACrashIsAnErrorThatNamesTheSignal) {
  ScratchFolder scratch;
  const auto session = make_worker("onnxruntime")->prepare(write_model(scratch, kNegate), {});
  ASSERT_EQ(children().size(), 1);
  kill(children().begin()->first, SIGILL);
  EXPECT_THAT([&] { session->run(one()); }, throws<RuntimeFailure>("crashed", "Illegal"));
}

TEST(Worker, IsStoppedWhilePausedAndGoesWithItsSession) {
  ScratchFolder scratch;
  auto session = make_worker("openvino")->prepare(write_model(scratch, kNegate), {});
  session->pause();
  EXPECT_THAT(children(), testing::ElementsAre(testing::Pair(testing::_, 'T')));
  session.reset();
  EXPECT_THAT(children(), testing::IsEmpty());
}

}  // namespace
}  // namespace burnish
