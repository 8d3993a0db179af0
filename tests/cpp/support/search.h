#pragma once

// The real ONNX Runtime gives every answer. Only the clock and the faults are made up.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "burnish/backends/backends.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/search/search.h"
#include "tests/cpp/support/models.h"

namespace burnish {

// Changes the outputs, or throws.
using Fault = std::function<void(TensorMap& outputs)>;

// Its time falls with the share of layers in int8.
class Staged final : public Runtime {
 public:
  Staged(std::string name, double seconds, Fault fault = {})
      : name_(std::move(name)), seconds_(seconds), fault_(std::move(fault)) {
    own_traits = traits_of(traits_of(name_).on_gpu ? name_ : kReferenceRuntime);
  }

  std::string name() const override { return name_; }
  const RuntimeTraits& traits() const override { return own_traits; }
  Availability availability() override { return real_->availability(); }
  std::vector<ValueInfo> infer_outputs(const fs::path& model) override {
    return real_->infer_outputs(model);
  }
  std::vector<Kernel> kernels(const fs::path& model, const Settings& settings,
                              const TensorMap& inputs, size_t timed_calls) override {
    if (!takes_nodes) return {};
    return real_->kernels(model, {settings.threads}, inputs, timed_calls);
  }
  std::unique_ptr<Session> prepare(const fs::path& model, const Settings& settings) override {
    double seconds = seconds_ * (settings.fixed_shapes.empty() ? 1 : fixed_ratio);
    for (const Node& node : read_onnx(model).graph.nodes) {
      if (node.name.find("/int8.") != std::string::npos) seconds *= 0.7;
    }
    Settings own = settings;
    if (own_traits.on_gpu) own.precision = "f32";
    auto session = std::make_unique<Timed>(real_->prepare(model, own), seconds, fault_);
    session->slowdown = slowdown;
    return session;
  }

  RuntimeTraits own_traits;
  double fixed_ratio = 1;
  bool takes_nodes = true;
  std::function<double()> slowdown;

 private:
  struct Timed final : Session {
    Timed(std::unique_ptr<Session> real, double seconds, Fault fault)
        : real(std::move(real)), seconds(seconds), fault(std::move(fault)) {}
    TensorMap run(const TensorMap& inputs) override {
      TensorMap outputs = real->run(inputs);
      if (fault) fault(outputs);
      return outputs;
    }
    double time(size_t, size_t) override { return seconds * (slowdown ? slowdown() : 1); }

    std::unique_ptr<Session> real;
    double seconds;
    Fault fault;
    std::function<double()> slowdown;
  };

  std::shared_ptr<Runtime> real_ = make_runtime("onnxruntime");
  std::string name_;
  double seconds_;
  Fault fault_;
};

inline constexpr const char* kLayers = R"(
  x = input f32[n,32]
  w1 = random f32[32,64] scale=0.2
  w2 = random f32[64,64] scale=0.1
  w3 = random f32[64,16] scale=0.1
  a = MatMul(x, w1) @first
  b = MatMul(a, w2) @second
  y = MatMul(b, w3) @third
  output y f32[n,16]
)";

inline void spoil(TensorMap& outputs) { outputs["y"] = normal_tensor(outputs["y"].shape(), 9); }

class Search : public testing::Test {
 protected:
  Result run(const std::string& text = kLayers) {
    const fs::path path = write_model(scratch, text);
    const Model model = read_onnx(path);
    const Dataset data(samples, model.graph.inputs);
    Watch watch({.clock = [&] { return now; }, .progress = progress, .free_share = free_share});
    return search({.name = "model.onnx",
                   .files = {path},
                   .model = model,
                   .data = data,
                   .options = options,
                   .reference = reference,
                   .runtimes = runtimes,
                   .watch = watch,
                   .scratch = scratch,
                   .gpu_runtimes = gpu_runtimes,
                   .on_gpu = !gpu_runtimes.empty()});
  }

  static const Candidate& first_on(const Result& result, const std::string& runtime) {
    return result.candidates.at(
        static_cast<size_t>(std::ranges::find(result.candidates, runtime, &Candidate::runtime) -
                            result.candidates.begin()));
  }

  ScratchFolder scratch;
  std::shared_ptr<const Samples> samples = samples_of({{"x", normal_tensor({120, 32}, 1)}});
  OptimizeOptions options{.metric = "error", .threads = 1};
  std::shared_ptr<Staged> base = std::make_shared<Staged>("base", 0.01);
  std::shared_ptr<Runtime> reference = base;
  Runtimes runtimes = {base};
  Runtimes gpu_runtimes;
  double now = 0;
  std::function<void(const std::string&, size_t, size_t)> progress;
  std::function<double(int)> free_share;
};

// Its time is in proportion to its multiplications, and int8 gains nothing.
class ByWork final : public Runtime {
 public:
  std::string name() const override { return "by work"; }
  const RuntimeTraits& traits() const override { return real_->traits(); }
  Availability availability() override { return real_->availability(); }
  std::vector<ValueInfo> infer_outputs(const fs::path& model) override {
    return real_->infer_outputs(model);
  }
  std::vector<Kernel> kernels(const fs::path& model, const Settings& settings,
                              const TensorMap& inputs, size_t timed_calls) override {
    std::vector<Kernel> kernels = real_->kernels(model, settings, inputs, timed_calls);
    for (Kernel& kernel : kernels) kernel = {kernel.type, kernel.names, false, 1};
    return kernels;
  }
  std::unique_ptr<Session> prepare(const fs::path& model, const Settings& settings) override {
    return Staged("", 1e-8 * static_cast<double>(weight_bytes(read_onnx(model).graph)), fault)
        .prepare(model, settings);
  }

  Fault fault;

 private:
  std::shared_ptr<Runtime> real_ = make_runtime("onnxruntime");
};

}  // namespace burnish
