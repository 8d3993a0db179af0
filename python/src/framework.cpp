// The protocols of burnish._base.framework, as the core's types.

#include <chrono>
#include <ctime>
#include <thread>

#include "python/src/bindings.h"

namespace burnish::python {
namespace {

template <typename T>
T field(nb::handle object, const char* name) {
  return nb::cast<T>(object.attr(name));
}

class RunnerSession final : public Session {
 public:
  RunnerSession(Held runner, int threads) : runner_(std::move(runner)), threads_(threads) {}

  const nb::object& runner() const { return *runner_; }

  TensorMap run(const TensorMap& inputs) override {
    return in_python([&] {
      return to_tensors(
          nb::cast<nb::dict>(runner_->attr("run")(to_arrays(inputs, false), threads_)));
    });
  }

  void stage(std::vector<TensorMap> calls) override {
    in_python([&] {
      nb::list staged;
      for (const TensorMap& call : calls) {
        staged.append(runner_->attr("stage")(to_arrays(call, false)));
      }
      staged_ = hold(staged);
    });
  }

  double time(size_t first, size_t count) override {
    return in_python(
        [&] { return nb::cast<double>(runner_->attr("time")(*staged_, first, count, threads_)); });
  }

  // A runner has a lap of its own if its run does more than what is timed.
  Lap lap(const TensorMap& inputs) override {
    if (!in_python([&] { return nb::hasattr(*runner_, "lap"); })) return Session::lap(inputs);
    return in_python([&] {
      const nb::object lap = runner_->attr("lap")(to_arrays(inputs, false), threads_);
      return Lap{to_tensors(field<nb::dict>(lap, "outputs")), field<double>(lap, "seconds"),
                 field<size_t>(lap, "tokens")};
    });
  }

  uint64_t device_memory() override {
    return in_python([&] {
      const bool knows = nb::hasattr(*runner_, "device_memory");
      return knows ? nb::cast<uint64_t>(runner_->attr("device_memory")()) : 0;
    });
  }

  // A framework's threads spin after a call, and cannot be stopped as a worker is. If the process
  // never falls idle, the busy threads are the caller's own, and waiting is given up.
  void pause() override {
    constexpr int kMostNaps = 150;
    constexpr int kMostMisses = 3;
    constexpr std::clock_t kIdle = CLOCKS_PER_SEC / 2500;
    if (threads_ == 1 || misses_ >= kMostMisses) return;
    for (int naps = 0; naps < kMostNaps; ++naps) {
      const std::clock_t before = std::clock();
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
      if (std::clock() - before > kIdle) continue;
      misses_ = 0;
      return;
    }
    ++misses_;
  }

 private:
  Held runner_;
  int threads_;
  Held staged_;
  int misses_ = 0;
};

class RunnerRuntime final : public Runtime {
 public:
  explicit RunnerRuntime(nb::handle runner)
      : runner_(hold(nb::borrow(runner))),
        name_(field<std::string>(runner, "name")),
        version_(field<std::string>(runner, "version")),
        obstacle_(field<std::string>(runner.attr("traits"), "obstacle")),
        traits_{.on_gpu = field<bool>(runner.attr("traits"), "on_gpu")} {}

  std::string name() const override { return name_; }
  const RuntimeTraits& traits() const override { return traits_; }
  Availability availability() override {
    return {.available = obstacle_.empty(), .version = version_, .reason = obstacle_};
  }

  std::unique_ptr<Session> prepare(const std::filesystem::path& /*model*/,
                                   const Settings& settings) override {
    in_python([&] { runner_->attr("build")(settings.threads); });
    return std::make_unique<RunnerSession>(runner_, settings.threads);
  }

  std::vector<Kernel> kernels(const std::filesystem::path& /*model*/, const Settings& /*settings*/,
                              const TensorMap& /*inputs*/, size_t /*timed_calls*/) override {
    return {};
  }

 private:
  Held runner_;
  std::string name_;
  std::string version_;
  std::string obstacle_;
  RuntimeTraits traits_;
};

FrameworkRunner to_runner(nb::handle runner) {
  const nb::object traits = runner.attr("traits");
  FrameworkRunner own{.runtime = std::make_shared<RunnerRuntime>(runner),
                      .build_seconds = field<double>(runner, "build_seconds"),
                      .most_gain = field<double>(runner, "most_gain"),
                      .precision = field<std::string>(traits, "precision"),
                      .usual = field<bool>(traits, "usual"),
                      .raced = field<bool>(traits, "raced"),
                      .bytes = field<uint64_t>(traits, "weight_bytes")};
  if (const nb::object save = traits.attr("save"); !save.is_none()) {
    own.save = [held = hold(save)](const std::filesystem::path& file) {
      in_python([&] { (*held)(file); });
    };
  }
  return own;
}

Exporter to_exporter(nb::handle exporter) {
  Exporter own{
      field<std::string>(exporter, "name"),
      [write = hold(exporter.attr("write"))](const std::filesystem::path& folder) {
        return in_python([&] {
          const nb::object written = (*write)(folder);
          return Export{
              field<std::filesystem::path>(written, "model"),
              field<decltype(Export::unseen_shapes)>(written, "unseen_shapes"),
              field<std::optional<std::filesystem::path>>(written, "encoder").value_or("")};
        });
      }};
  if (const nb::object identity = exporter.attr("identity"); !identity.is_none()) {
    own.identity = [held = hold(identity)] {
      return in_python([&] { return nb::cast<std::string>((*held)()); });
    };
  }
  return own;
}

FrameworkModel to_model(nb::handle bound) {
  FrameworkModel model{.inputs = to_infos(bound.attr("inputs")),
                       .outputs = to_infos(bound.attr("outputs")),
                       .call = field<std::string>(bound, "call"),
                       .threads = field<int>(bound, "threads"),
                       .call_seconds = field<double>(bound, "call_seconds"),
                       .notes = field<std::vector<std::string>>(bound, "notes")};
  for (const nb::handle runner : bound.attr("runners")) model.runners.push_back(to_runner(runner));
  if (const nb::object generation = bound.attr("generation"); !generation.is_none())
    model.generation = to_generation(generation);
  for (const nb::handle exporter : bound.attr("exporters")) {
    model.exporters.push_back(to_exporter(exporter));
  }
  return model;
}

}  // namespace

std::shared_ptr<const Framework> to_framework(nb::handle framework) {
  return std::make_shared<Framework>(
      Framework{field<std::string>(framework, "name"), to_infos(framework.attr("inputs")),
                field<std::vector<std::string>>(framework, "optional_inputs"),
                [held = hold(nb::borrow(framework))](std::shared_ptr<const Samples> samples) {
                  return in_python([&] {
                    return to_model(held->attr("bind")(SampleSource{std::move(samples)}));
                  });
                }});
}

nb::object runner_of(const Session& session) {
  return dynamic_cast<const RunnerSession&>(session).runner();
}

}  // namespace burnish::python
