#include "burnish/measure/evaluator.h"

#include "burnish/base/format.h"
#include "burnish/base/hardware.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/ir/skeleton.h"

namespace burnish {
namespace {

// Declared types are claims that exporters get wrong, and the runtime would repeat them.
Model with_every_value_as_output(Model model) {
  Graph& graph = model.graph;
  graph.value_infos.clear();
  graph.outputs.clear();
  for (const Node& node : graph.nodes) {
    for (const std::string& name : node.outputs) {
      if (!name.empty()) graph.outputs.push_back({name});
    }
  }
  return model;
}

class RuntimeEvaluator final : public Evaluator {
 public:
  RuntimeEvaluator(std::shared_ptr<Runtime> runtime, int threads, CalibrationCalls calls,
                   std::shared_ptr<Cache> cache)
      : runtime_(std::move(runtime)),
        threads_(threads),
        calls_(std::move(calls)),
        cache_(std::move(cache)),
        writer_(scratch_.path()) {}

  // Dynamic sizes stay symbolic, so a size that comes out fixed holds for every input.
  Types infer(const Model& model) override {
    Types types;
    for (const auto& [name, tensor] : model.graph.constants) {
      types[name] = {name, tensor.dtype(), fixed_dims(tensor.shape())};
    }
    for (const ValueInfo& input : model.graph.inputs) types[input.name] = input;
    if (model.graph.nodes.empty()) return types;

    const Model probe = with_every_value_as_output(skeleton_of(model).model);
    for (ValueInfo& info : runtime_->infer_outputs(writer_.write(probe))) {
      if (info.dtype != DType::undefined) types[info.name] = info;
    }
    return types;
  }

  TensorMap compute(const Model& model) override {
    return runtime_->prepare(writer_.write(model), {.threads = 1, .optimize = false})->run({});
  }

  Runner open(const Model& model) override {
    const auto load = [this, model] {
      return std::shared_ptr(runtime_->prepare(writer_.write(model), {.threads = threads_}));
    };
    if (!cache_ || !cache_->keeps_outputs()) {
      return [session = load()](const TensorMap& inputs) { return session->run(inputs); };
    }
    const auto memo = std::make_shared<Memo>(
        *cache_, Cache::key_of({"outputs", platform_of(*runtime_, threads_), hash_of(model)}));
    // A model that has run before is loaded only for a call that is new.
    const auto session =
        std::make_shared<std::shared_ptr<Session>>(memo->is_empty() ? load() : nullptr);
    return [load, memo, session](const TensorMap& inputs) {
      return memo->get(inputs,
                       [&] { return (*session = *session ? *session : load())->run(inputs); });
    };
  }

  size_t call_count() const override { return calls_.count; }
  TensorMap call(size_t index) override { return calls_.get(index); }

 private:
  std::shared_ptr<Runtime> runtime_;
  int threads_;
  CalibrationCalls calls_;
  std::shared_ptr<Cache> cache_;
  ScratchFolder scratch_;
  SharedWeightsWriter writer_;
};

}  // namespace

std::unique_ptr<Evaluator> make_evaluator(std::shared_ptr<Runtime> runtime, int threads,
                                          CalibrationCalls calls, std::shared_ptr<Cache> cache) {
  return std::make_unique<RuntimeEvaluator>(std::move(runtime), threads, std::move(calls),
                                            std::move(cache));
}

std::string platform_of(Runtime& runtime, int threads) {
  const Hardware hardware = this_hardware();
  return strf("{} {} {} {} {}", runtime.name(), runtime.availability().version, threads,
              hardware.architecture, join(hardware.features));
}

}  // namespace burnish
