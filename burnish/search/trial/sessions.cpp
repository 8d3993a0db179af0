#include "burnish/search/trial/sessions.h"

#include "burnish/base/error.h"
#include "burnish/base/format.h"

namespace burnish {
namespace {

class SourceSession final : public Session {
 public:
  SourceSession(const Job& job, Settings settings) : job_(job), settings_(std::move(settings)) {
    open();
  }

  TensorMap run(const TensorMap& inputs) override {
    return retried([&] { return session_->run(inputs); });
  }
  void stage(std::vector<TensorMap> calls) override {
    calls_ = std::move(calls);
    retried([&] { session_->stage(calls_); });
  }
  double time(size_t first, size_t count) override {
    return retried([&] { return session_->time(first, count); });
  }
  void pause() override { session_->pause(); }
  uint64_t memory() const override { return session_->memory(); }

 private:
  void open() {
    session_ = open_session(job_, job_.source_runtime(),
                            {.settings = settings_, .files = job_.files, .encoder = job_.encoder});
    if (!calls_.empty()) session_->stage(calls_);
  }

  template <typename Request>
  std::invoke_result_t<Request> retried(const Request& request) {
    try {
      return request();
    } catch (const RuntimeFailure&) {
      // A first call that hangs would only hang again.
      if (calls_.empty()) throw;
      open();
      return request();
    }
  }

  const Job& job_;
  Settings settings_;
  std::vector<TensorMap> calls_;
  std::unique_ptr<Session> session_;
};

}  // namespace

std::unique_ptr<Session> open_session(const Job& job, Runtime& runtime,
                                      const Candidate& candidate) {
  if (candidate.files.empty()) return runtime.prepare("", candidate.settings);
  if (!job.generation()) return runtime.prepare(candidate.files.front(), candidate.settings);
  const fs::path encoder = candidate.encoder.empty() ? "" : candidate.encoder.front();
  return runtime.prepare_text(candidate.files.front(), encoder, candidate.settings,
                              {job.generation()->call, job.generation()->in_full});
}

std::shared_ptr<Session> open_source(const Job& job, const Settings& settings) {
  try {
    return std::make_shared<SourceSession>(job, settings);
  } catch (const DiskFull&) {
    throw;
  } catch (const RuntimeFailure& failure) {
    throw InputError(
        strf("{} does not load: {}\nBurnish takes its reference from that runtime. "
             "Export the model again, with operators that it has.",
             job.name, failure.what()));
  }
}

}  // namespace burnish
