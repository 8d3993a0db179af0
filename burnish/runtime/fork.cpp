#include "burnish/runtime/fork.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include <cmath>
#include <future>
#include <latch>
#include <mutex>
#include <thread>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/runtime/proxy.h"

namespace burnish {
namespace {

struct Forks {
  Forks() {
    pthread_atfork([] { pthread_rwlock_wrlock(&get().lock); },
                   [] { pthread_rwlock_unlock(&get().lock); },
                   [] {
                     get().lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
                     ++get().depth;
                   });
  }
  static Forks& get() {
    static Forks forks;
    return forks;
  }

  // It prefers the writer, so that calls which overlap without end cannot hold a fork back.
  pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
  unsigned depth = 0;
};

// A worker dies with the thread that started it, and a server's threads come and go. So the
// session has a thread for that.
class ServedSession final : public Session {
 public:
  ServedSession(Runtime& runtime, const fs::path& model, const Settings& settings) {
    std::packaged_task<std::unique_ptr<Session>()> prepare(
        [&] { return runtime.prepare(model, settings); });
    auto prepared = prepare.get_future();
    parent_ = std::jthread([this, prepare = std::move(prepare)]() mutable {
      prepare();
      ended_.wait();
    });
    try {
      session_ = prepared.get();
    } catch (...) {
      ended_.count_down();
      throw;
    }
  }
  ServedSession(const ServedSession&) = delete;
  ServedSession& operator=(const ServedSession&) = delete;
  ~ServedSession() override { ended_.count_down(); }

  TensorMap run(const TensorMap& inputs) override {
    const std::scoped_lock lock(mutex_);
    return session_->run(inputs);
  }

 private:
  std::latch ended_{1};
  std::jthread parent_;
  std::mutex mutex_;
  std::unique_ptr<Session> session_;
};

class ServedRuntime final : public Runtime {
 public:
  explicit ServedRuntime(std::shared_ptr<Runtime> worker) : worker_(std::move(worker)) {}

  std::string name() const override { return worker_->name(); }
  const RuntimeTraits& traits() const override { return worker_->traits(); }
  Availability availability() override { return worker_->availability(); }
  std::unique_ptr<Session> prepare(const fs::path& model, const Settings& settings) override {
    Settings alone = settings;
    alone.streams = 1;
    return std::make_unique<ServedSession>(*worker_, model, alone);
  }
  std::vector<Kernel> kernels(const fs::path& model, const Settings& settings,
                              const TensorMap& inputs, size_t timed_calls) override {
    return worker_->kernels(model, settings, inputs, timed_calls);
  }

 private:
  std::shared_ptr<Runtime> worker_;
};

}  // namespace

unsigned fork_depth() { return Forks::get().depth; }

ForkDelay::ForkDelay() { pthread_rwlock_rdlock(&Forks::get().lock); }

ForkDelay::~ForkDelay() { pthread_rwlock_unlock(&Forks::get().lock); }

SharedScratch::SharedScratch() : folder_(std::make_unique<ScratchFolder>()) {
  if (pipe2(pipe_.data(), O_CLOEXEC) != 0)
    throw RuntimeFailure(strf("cannot open a pipe: {}.", system_error_text()));
}

SharedScratch::~SharedScratch() {
  close(pipe_[1]);
  pollfd others{pipe_[0], POLLIN, 0};
  if (std::error_code ignored; poll(&others, 1, 0) == 1) {
    fs::remove_all(path(), ignored);  // the last to hold it may be a child
  } else {
    std::ignore = folder_.release();
  }
  close(pipe_[0]);
}

std::shared_ptr<Runtime> serving_worker(const std::string& name, const RuntimeTraits& traits,
                                        const fs::path& library) {
  const WorkerLimits patient{.prepare_seconds = INFINITY, .call_seconds = INFINITY};
  return std::make_shared<ServedRuntime>(
      worker_runtime(name, traits, library, std::make_shared<WorkerLimits>(patient)));
}

}  // namespace burnish
