#include "burnish/runtime/proxy.h"

#include <unistd.h>

#include <mutex>
#include <utility>

#include "burnish/base/error.h"
#include "burnish/base/excuse.h"
#include "burnish/base/format.h"
#include "burnish/base/hardware.h"
#include "burnish/base/process.h"
#include "burnish/runtime/channel.h"

namespace burnish {
namespace {

// A large worker is ended before the system has to choose a process, or to swap.
constexpr uint64_t kLargeWorker = uint64_t{1} << 30;
constexpr uint64_t kLeastRoom = 25;  // as a fraction of its own size
// A text may be far longer than the call that the deadline was set by.
constexpr double kCallsInText = 4;

struct WorkerPlan {
  std::string runtime;
  fs::path library;
  std::shared_ptr<const WorkerLimits> limits;
};

class Worker {
 public:
  explicit Worker(const WorkerPlan& plan)
      : plan_(plan),
        process_(library_folder().parent_path() / "bin" / "burnish-worker",
                 {std::to_string(getpid()), plan.runtime, plan.library.string()}) {}

  const WorkerLimits& limits() const { return *plan_.limits; }
  ChildProcess& process() { return process_; }
  const ChildProcess& process() const { return process_; }

  Message ask(const Message& request, double seconds) {
    // Counting waits, not wall time, keeps a suspended job (Ctrl-Z) from missing its deadline.
    double waited = 0;
    const Waiting waiting = [&] {
      if (limits().poll) limits().poll();
      waited += 0.1;
      if (const uint64_t own = process_.resident_bytes();
          own > kLargeWorker && available_memory() < own / kLeastRoom) {
        throw RuntimeFailure(
            strf("{} ran out of memory at {} MB.", plan_.runtime, own / 1'000'000));
      }
      if (waited > seconds) {
        throw RuntimeFailure(strf("{} hung: no answer in {:.0f} s.", plan_.runtime, seconds));
      }
    };
    process_.resume();
    std::optional<Message> reply;
    try {
      if (send_message(process_.socket(), request, waiting)) {
        reply = receive_message(process_.socket(), waiting);
      }
    } catch (...) {
      process_.kill();
      throw;
    }
    if (!reply) throw RuntimeFailure(strf("{} crashed ({}).", plan_.runtime, process_.obituary()));
    if (!reply->body.contains("error")) return std::move(*reply);
    const auto message = reply->body["error"].get<std::string>();
    if (reply->body.value("disk_full", false)) throw DiskFull(message);
    throw RuntimeFailure(message);
  }

 private:
  WorkerPlan plan_;
  ChildProcess process_;
};

Json model_request(const char* verb, const fs::path& model, const Settings& settings) {
  return {{"do", verb},
          {"model", fs::absolute(model).string()},
          {"settings", settings},
          {"spins", settings.spins}};
}

Json text_request(const char* verb, const fs::path& step, const fs::path& encoder,
                  const Settings& settings) {
  Json request = model_request(verb, step, settings);
  request["encoder"] = encoder.empty() ? "" : fs::absolute(encoder).string();
  return request;
}

// The caches stay in the worker, which knows the decoders by number.
class WorkerTextModel final : public TextModel {
 public:
  WorkerTextModel(const WorkerPlan& plan, const Json& request) : worker_(plan) {
    worker_.ask({request}, worker_.limits().prepare_seconds);
  }

  std::unique_ptr<Decoder> decoder(Logits logits) override {
    const std::scoped_lock lock(mutex_);
    return std::make_unique<Remote>(*this, opened_++, logits);
  }

 private:
  class Remote final : public Decoder {
   public:
    Remote(WorkerTextModel& model, size_t number, Logits logits)
        : model_(model), number_(number), logits_(logits) {}
    Remote(const Remote&) = delete;
    Remote& operator=(const Remote&) = delete;
    ~Remote() override {
      const std::scoped_lock lock(model_.mutex_);
      model_.closed_.push_back(number_);
    }

    Tensor begin(const TensorMap& prompts) override {
      return ask({{{"do", "begin"}, {"full", logits_ == Logits::full}}, {prompts}});
    }
    Tensor advance(std::span<const size_t> parents, std::span<const int64_t> tokens) override {
      return ask({{{"do", "advance"}, {"parents", parents}, {"tokens", tokens}}});
    }

   private:
    Tensor ask(Message request) {
      const std::scoped_lock lock(model_.mutex_);
      request.body["decoder"] = number_;
      request.body["closed"] = std::exchange(model_.closed_, {});
      Worker& worker = model_.worker_;
      return worker.ask(request, worker.limits().call_seconds).tensors.at(0).at(kLogits);
    }

    WorkerTextModel& model_;
    size_t number_;
    Logits logits_;
  };

  Worker worker_;
  std::mutex mutex_;
  size_t opened_ = 0;
  std::vector<size_t> closed_;  // since the last request
};

class WorkerSession final : public Session {
 public:
  WorkerSession(const WorkerPlan& plan, const Json& request, int streams, double patience = 1)
      : Session(streams), worker_(plan), patience_(patience) {
    worker_.ask({request}, worker_.limits().prepare_seconds);
  }

  TensorMap run(const TensorMap& inputs) override {
    return std::move(run_together({inputs}).at(0));
  }
  std::vector<TensorMap> run_together(const std::vector<TensorMap>& calls) override {
    return worker_.ask({{{"do", "run"}}, calls}, seconds_for(1)).tensors;
  }
  void stage(std::vector<TensorMap> calls) override {
    worker_.ask({{{"do", "stage"}}, std::move(calls)}, seconds_for(1));
  }
  double time(size_t first, size_t count) override {
    const Json request = {{"do", "time"}, {"first", first}, {"count", count}};
    // A burst of many calls is a burst of short ones.
    return worker_.ask({request}, seconds_for(3)).body.at("seconds").get<double>();
  }
  Lap lap(const TensorMap& inputs) override {
    Message reply = worker_.ask({{{"do", "lap"}}, {inputs}}, seconds_for(2));
    return {std::move(reply.tensors.at(0)), reply.body.at("seconds").get<double>(),
            reply.body.at("tokens").get<size_t>()};
  }
  uint64_t device_memory() override {
    return worker_.ask({{{"do", "memory"}}}, seconds_for(1)).body.at("bytes").get<uint64_t>();
  }
  void pause() override { worker_.process().stop(); }
  uint64_t memory() const override { return worker_.process().resident_bytes(); }
  uint64_t peak_memory() const override { return worker_.process().peak_resident_bytes(); }

 private:
  double seconds_for(double calls) const {
    return calls * patience_ * worker_.limits().call_seconds;
  }

  Worker worker_;
  double patience_;
};

class WorkerRuntime final : public Runtime {
 public:
  WorkerRuntime(WorkerPlan plan, const RuntimeTraits& traits)
      : plan_(std::move(plan)), traits_(traits) {}

  std::string name() const override { return plan_.runtime; }
  const RuntimeTraits& traits() const override { return traits_; }

  Availability availability() override {
    if (availability_) return *availability_;
    try {
      availability_ = ask_once({{{"do", "availability"}}}).get<Availability>();
    } catch (const RuntimeFailure& failure) {
      excuse(failure);
      availability_ = Availability{.reason = failure.what()};
    }
    return *availability_;
  }

  std::unique_ptr<Session> prepare(const fs::path& model, const Settings& settings) override {
    return std::make_unique<WorkerSession>(plan_, model_request("prepare", model, settings),
                                           settings.streams);
  }

  std::unique_ptr<TextModel> open_text(const fs::path& step, const fs::path& encoder,
                                       const Settings& settings) override {
    return std::make_unique<WorkerTextModel>(plan_,
                                             text_request("open text", step, encoder, settings));
  }

  std::unique_ptr<Session> prepare_text(const fs::path& step, const fs::path& encoder,
                                        const Settings& settings,
                                        const TextTiming& timing) override {
    Json request = text_request("prepare text", step, encoder, settings);
    request["call"] = timing.call;
    request["in_full"] = timing.in_full;
    return std::make_unique<WorkerSession>(plan_, request, 1, kCallsInText);
  }

  std::vector<Kernel> kernels(const fs::path& model, const Settings& settings,
                              const TensorMap& inputs, size_t timed_calls) override {
    Json request = model_request("kernels", model, settings);
    request["count"] = timed_calls;
    return ask_once({request, {inputs}}).at("kernels").get<std::vector<Kernel>>();
  }

  std::vector<ValueInfo> infer_outputs(const fs::path& model) override {
    return ask_once({model_request("infer", model, {})})
        .at("outputs")
        .get<std::vector<ValueInfo>>();
  }

 private:
  Json ask_once(const Message& request) const {
    const double seconds = plan_.limits->prepare_seconds + plan_.limits->call_seconds;
    return Worker(plan_).ask(request, seconds).body;
  }

  WorkerPlan plan_;
  RuntimeTraits traits_;
  std::optional<Availability> availability_;
};

}  // namespace

std::shared_ptr<Runtime> worker_runtime(const std::string& name, const RuntimeTraits& traits,
                                        const fs::path& library,
                                        std::shared_ptr<const WorkerLimits> limits) {
  if (!limits) limits = std::make_shared<WorkerLimits>();
  return std::make_shared<WorkerRuntime>(WorkerPlan{name, library, std::move(limits)}, traits);
}

}  // namespace burnish
