#include "burnish/backends/factories.h"

#include "burnish/backends/backends.h"
#include "burnish/backends/engine/regions.h"
#include "burnish/backends/engine/text.h"
#include "burnish/base/version.h"
#include "burnish/formats/onnx/onnx.h"

namespace burnish {
namespace {

// To those who race and serve, a model that cannot be loaded is this runtime's failure.
template <typename Load>
auto loaded(const Load& load) {
  try {
    return load();
  } catch (const InputError& error) {
    throw RuntimeFailure(error.what());
  } catch (const Unsupported& error) {
    throw RuntimeFailure(error.what());
  }
}

class EngineRuntime final : public Runtime {
 public:
  explicit EngineRuntime(const fs::path& library)
      : api_(library), around_(make_onnxruntime(library)) {}

  std::string name() const override { return kEngine; }
  const RuntimeTraits& traits() const override { return traits_of(kEngine); }

  Availability availability() override {
    try {
      const engine::KernelSet& kernels = engine::best_kernel_set();
      return {.available = true,
              .version = std::string(kVersion),
              .library = strf("built in, with {} kernels", kernels.name),
              .precisions = {"f32"},
              .int8_sum_span = kernels.int8->best_span};
    } catch (const RuntimeFailure& failure) {
      return {.reason = failure.what()};
    }
  }

  std::unique_ptr<Session> prepare(const fs::path& model, const Settings& settings) override {
    return loaded([&]() -> std::unique_ptr<Session> {
      engine::Partition parts = partition(model, settings);
      if (parts.rest) return std::make_unique<engine::MixedSession>(api_.get(), parts, settings);
      return std::make_unique<engine::WholeSession>(std::move(parts.regions.front()), settings);
    });
  }

  std::unique_ptr<TextModel> open_text(const fs::path& step, const fs::path& encoder,
                                       const Settings& settings) override {
    DecoderGraphs graphs;
    auto paged = loaded([&] {
      MappedModel model = read_model(step, settings);
      graphs.step_inputs = model.model.graph.inputs;
      return engine::PagedStep::open(std::move(model), settings);
    });
    if (!paged || !paged->has_usual_outputs()) return Runtime::open_text(step, encoder, settings);
    open_encoder(graphs, *this, encoder, settings);
    return engine::paged_text_model(std::move(paged), std::move(graphs));
  }

  std::vector<Kernel> kernels(const fs::path& model, const Settings& given, const TensorMap& inputs,
                              size_t timed_calls) override {
    const Settings settings = for_one_call(given, inputs);
    return loaded([&] {
      if (const auto step = engine::PagedStep::open(read_model(model, settings), settings))
        return step->kernels(inputs, timed_calls);
      engine::Partition parts = partition(model, settings);
      if (parts.rest)
        return engine::mixed_kernels(api_.get(), parts, settings, inputs, timed_calls);
      return engine::WholeSession(std::move(parts.regions.front()), settings)
          .kernels(inputs, timed_calls);
    });
  }

  std::vector<ValueInfo> infer_outputs(const fs::path& model) override {
    return around_->infer_outputs(model);
  }

 private:
  static MappedModel read_model(const fs::path& model, const Settings& settings) {
    if (settings.precision != "f32")
      throw RuntimeFailure(strf("the engine has no {}.", settings.precision));
    MappedModel own = map_onnx(model);
    for (ValueInfo& input : own.model.graph.inputs) {
      const auto fixed = settings.fixed_shapes.find(input.name);
      if (fixed != settings.fixed_shapes.end() && accepts(input, fixed->second))
        input.shape = fixed_dims(fixed->second);
    }
    return own;
  }

  engine::Partition partition(const fs::path& model, const Settings& settings) {
    return engine::partition_with(read_model(model, settings).model, *around_);
  }

  LazyApi<ort::Api> api_;
  std::shared_ptr<Runtime> around_;
};

}  // namespace

std::shared_ptr<Runtime> make_engine(const fs::path& library) {
  return std::make_shared<EngineRuntime>(library);
}

}  // namespace burnish
