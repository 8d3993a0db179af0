#pragma once

#include <deque>
#include <mutex>

#include "burnish/backends/engine/region_operator.h"
#include "burnish/backends/onnxruntime/session.h"

namespace burnish::engine {

// Threads of a model's own. Each stream has its share of them.
class Streams {
 public:
  explicit Streams(const Settings& settings);

  // A caller who finds all streams busy computes alone.
  template <typename Work>
  auto with_team(const Work& work) {
    for (Stream& stream : streams_) {
      if (const std::unique_lock lock(stream.in_use, std::try_to_lock); lock)
        return work(stream.pool.team());
    }
    Team alone;
    return work(alone);
  }

 private:
  struct Stream {
    Stream(size_t threads, std::chrono::microseconds spin) : pool(threads, spin) {}
    ThreadPool pool;
    std::mutex in_use;
  };

  std::deque<Stream> streams_;
};

// A model that the engine takes whole.
class WholeSession final : public Session {
 public:
  WholeSession(Model model, const Settings& settings);

  TensorMap run(const TensorMap& inputs) override { return run(inputs, {}); }
  // As Runtime::kernels.
  std::vector<Kernel> kernels(const TensorMap& inputs, size_t timed_calls);

 private:
  TensorMap run(const TensorMap& inputs, std::span<StepTime> times);

  Program program_;
  Streams threads_;
};

// It fails if there is none of that name.
const Tensor& input_named(const TensorMap& inputs, const std::string& name);

// Adds a program's steps, with their mean times.
void append_steps(const Program& program, std::span<const StepTime> times, size_t calls,
                  std::vector<Kernel>& kernels);

// The regions of a partition, for ONNX Runtime in this process.
class Regions {
 public:
  Regions(std::shared_ptr<const ort::Api> api, const Partition& partition);

  // The model that calls them.
  const Model& rest() const { return rest_; }
  // From now on their steps are timed, so calls must take turns.
  void start_timing();
  std::vector<Kernel> kernels(size_t timed_calls) const;
  ort::Customize add_operator() const;
  void forget_rest() { rest_ = {}; }

 private:
  std::shared_ptr<const ort::Api> api_;
  Model rest_;
  std::vector<std::shared_ptr<const Program>> programs_;
  std::vector<std::vector<StepTime>> times_;
  RegionOperator operator_;
};

// A model that ONNX Runtime runs, with the engine for some regions.
class MixedSession final : public Session {
 public:
  MixedSession(const std::shared_ptr<const ort::Api>& api, const Partition& partition,
               const Settings& settings);

  TensorMap run(const TensorMap& inputs) override { return around_->run(inputs); }

 private:
  Regions regions_;
  std::unique_ptr<Session> around_;
};

// As Runtime::kernels: ONNX Runtime's, and the regions' steps in place of their nodes.
std::vector<Kernel> mixed_kernels(const std::shared_ptr<const ort::Api>& api,
                                  const Partition& partition, const Settings& settings,
                                  const TensorMap& inputs, size_t timed_calls);

}  // namespace burnish::engine
