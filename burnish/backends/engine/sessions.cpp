#include "burnish/backends/engine/sessions.h"

#include "burnish/backends/engine/regions.h"
#include "burnish/backends/onnxruntime/session.h"

namespace burnish::engine {
namespace {

// The first is longer than a busy caller's time between calls; the second, than the gaps in one.
constexpr std::chrono::microseconds kSpinBetweenCalls{2000};
constexpr std::chrono::microseconds kShortSpin{200};

}  // namespace

const Tensor& input_named(const TensorMap& inputs, const std::string& name) {
  if (!inputs.contains(name)) fail("the input '{}' is missing.", name);
  return inputs.at(name);
}

void append_steps(const Program& program, std::span<const StepTime> times, size_t calls,
                  std::vector<Kernel>& kernels) {
  for (StepReport& step : program.report(times)) {
    kernels.push_back({std::move(step.type), std::move(step.names), step.integer,
                       step.seconds / static_cast<double>(std::max<size_t>(calls, 1))});
  }
}

Streams::Streams(const Settings& settings) {
  while (std::ssize(streams_) < settings.streams) {
    streams_.emplace_back(static_cast<size_t>(std::max(settings.threads, 1) / settings.streams),
                          settings.spins ? kSpinBetweenCalls : kShortSpin);
  }
}

WholeSession::WholeSession(Model model, const Settings& settings)
    : Session(settings.streams),
      program_(std::move(model), best_kernel_set()),
      threads_(settings) {}

TensorMap WholeSession::run(const TensorMap& inputs, std::span<StepTime> times) {
  std::vector<Tensor> ordered;
  for (const ValueInfo& input : program_.inputs())
    ordered.push_back(input_named(inputs, input.name));
  std::vector<Tensor> results =
      threads_.with_team([&](Team& team) { return program_.run(ordered, team, times); });
  TensorMap outputs;
  for (size_t i = 0; i < results.size(); ++i)
    outputs[program_.outputs()[i].name] = std::move(results[i]);
  return outputs;
}

std::vector<Kernel> WholeSession::kernels(const TensorMap& inputs, size_t timed_calls) {
  std::vector<StepTime> times(timed_calls > 0 ? program_.step_count() : 0);
  // The second call is the first in an arena of its full size.
  for (int warm_up = 0; warm_up < 2 && timed_calls > 0; ++warm_up) run(inputs);
  for (size_t call = 0; call < timed_calls; ++call) run(inputs, times);
  std::vector<Kernel> kernels;
  append_steps(program_, times, timed_calls, kernels);
  return kernels;
}

Regions::Regions(std::shared_ptr<const ort::Api> api, const Partition& partition)
    : api_(std::move(api)),
      rest_(around_regions(
          partition, [](size_t region) { return Tensor::scalar(static_cast<int64_t>(region)); })),
      times_(partition.regions.size()),
      operator_(*api_->operator->(), [this](const Tensor& description) {
        const auto region = static_cast<size_t>(description.to_ints().at(0));
        return OpenRegion{programs_.at(region), times_.at(region)};
      }) {
  for (const Model& region : partition.regions)
    programs_.push_back(std::make_shared<const Program>(region, best_kernel_set()));
}

void Regions::start_timing() {
  for (size_t i = 0; i < programs_.size(); ++i) times_[i].resize(programs_[i]->step_count());
}

std::vector<Kernel> Regions::kernels(size_t timed_calls) const {
  std::vector<Kernel> kernels;
  for (size_t i = 0; i < programs_.size(); ++i)
    append_steps(*programs_[i], times_[i], timed_calls, kernels);
  return kernels;
}

ort::Customize Regions::add_operator() const {
  return [this](OrtSessionOptions* options) { api_->check(operator_.add_to(options)); };
}

MixedSession::MixedSession(const std::shared_ptr<const ort::Api>& api, const Partition& partition,
                           const Settings& settings)
    : Session(settings.streams),
      regions_(api, partition),
      around_(ort::open_session(api, ModelInMemory(regions_.rest()).path(), settings,
                                regions_.add_operator())) {
  regions_.forget_rest();
}

std::vector<Kernel> mixed_kernels(const std::shared_ptr<const ort::Api>& api,
                                  const Partition& partition, const Settings& settings,
                                  const TensorMap& inputs, size_t timed_calls) {
  Regions regions(api, partition);
  if (timed_calls > 0) regions.start_timing();
  std::vector<Kernel> kernels = ort::kernels(api, ModelInMemory(regions.rest()).path(), settings,
                                             inputs, timed_calls, regions.add_operator());
  std::erase_if(kernels, [](const Kernel& kernel) { return kernel.type == kRegionOp; });
  // ONNX Runtime's profile begins with one call more.
  std::ranges::move(regions.kernels(timed_calls + 1), std::back_inserter(kernels));
  return kernels;
}

}  // namespace burnish::engine
