#pragma once

#include <array>
#include <atomic>
#include <memory>

#include "burnish/base/file.h"
#include "burnish/runtime/runtime.h"

// A forked child has its parent's memory and none of its other threads. So it may neither use nor
// destroy a runtime's session that it inherited.

namespace burnish {

// One more in a forked child than in its parent, once this has been called there.
unsigned fork_depth();

// While one exists, fork() waits, so that the child inherits no lock that a runtime holds. A thread
// may have only one, and must not need the thread that forks.
class ForkDelay {
 public:
  ForkDelay();
  ForkDelay(const ForkDelay&) = delete;
  ForkDelay& operator=(const ForkDelay&) = delete;
  ~ForkDelay();
};

// A value that each process makes for itself. An inherited one is left as it is.
template <typename T>
class PerProcess {
 public:
  PerProcess() = default;
  PerProcess(const PerProcess&) = delete;
  PerProcess& operator=(const PerProcess&) = delete;
  ~PerProcess() {
    if (const Own* own = own_.load(); own && own->depth == fork_depth()) delete own;
  }

  // The arguments are those of T's constructor. Safe from several threads.
  template <typename... Args>
  T& get(const Args&... args) {
    Own* own = own_.load();
    if (own && own->depth == fork_depth()) return own->value;
    std::unique_ptr<Own> fresh(new Own{fork_depth(), T(args...)});
    return own_.compare_exchange_strong(own, fresh.get()) ? fresh.release()->value : own->value;
  }

 private:
  struct Own {
    unsigned depth;
    T value;
  };
  std::atomic<Own*> own_ = nullptr;
};

// A scratch folder that lasts until the last process to inherit it lets it go.
class SharedScratch {
 public:
  SharedScratch();
  SharedScratch(const SharedScratch&) = delete;
  SharedScratch& operator=(const SharedScratch&) = delete;
  ~SharedScratch();

  const fs::path& path() const { return folder_->path(); }

 private:
  std::unique_ptr<ScratchFolder> folder_;
  std::array<int, 2> pipe_{};  // it hangs up when no process holds its writing end
};

// As worker_runtime(), for serving: there are no deadlines, and a session is safe from several
// threads, which take turns.
std::shared_ptr<Runtime> serving_worker(const std::string& name, const RuntimeTraits& traits,
                                        const fs::path& library);

}  // namespace burnish
