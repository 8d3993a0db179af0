// ONNX Runtime has no streams. A call runs on its caller's thread and on its session's pool, which
// all callers of that session share. So streams of one thread share a session, which then has no
// pool, and wider ones need a session each.

#include "burnish/backends/onnxruntime/session.h"

#include <condition_variable>
#include <mutex>

namespace burnish::ort {
namespace {

class Streams final : public burnish::Session {
 public:
  Streams(const std::shared_ptr<const Api>& api, const fs::path& model, Settings settings,
          const Customize& customize)
      : Session(settings.streams) {
    settings.threads /= settings.streams;
    const auto options = session_options(*api, model, settings, customize);
    while (idle_.size() < streams()) {
      if (sessions_.empty() || settings.threads > 1) {
        sessions_.push_back(std::make_unique<ort::Session>(api, model, *options));
      }
      idle_.push_back(sessions_.back().get());
    }
  }

  TensorMap run(const TensorMap& inputs) override {
    const auto give_back = [this](ort::Session* session) {
      const std::scoped_lock lock(mutex_);
      idle_.push_back(session);
      freed_.notify_one();
    };
    return std::unique_ptr<ort::Session, decltype(give_back)>(take(), give_back)->run(inputs);
  }

 private:
  ort::Session* take() {
    std::unique_lock lock(mutex_);
    freed_.wait(lock, [this] { return !idle_.empty(); });
    ort::Session* session = idle_.back();
    idle_.pop_back();
    return session;
  }

  std::vector<std::unique_ptr<ort::Session>> sessions_;
  std::mutex mutex_;
  std::condition_variable freed_;
  std::vector<ort::Session*> idle_;  // one for each free stream
};

}  // namespace

std::unique_ptr<burnish::Session> open_session(const std::shared_ptr<const Api>& api,
                                               const fs::path& model, const Settings& settings,
                                               const Customize& customize) {
  if (settings.streams > 1) return std::make_unique<Streams>(api, model, settings, customize);
  return std::make_unique<Session>(api, model, *session_options(*api, model, settings, customize));
}

}  // namespace burnish::ort
