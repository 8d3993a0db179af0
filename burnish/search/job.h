#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "burnish/base/file.h"
#include "burnish/formats/cache.h"
#include "burnish/ir/graph.h"
#include "burnish/measure/dataset.h"
#include "burnish/measure/tasks/task_meter.h"
#include "burnish/measure/watch.h"
#include "burnish/runtime/framework.h"
#include "burnish/runtime/proxy.h"
#include "burnish/search/options.h"
#include "burnish/search/policy/facts.h"
#include "burnish/workloads/generator.h"

namespace burnish {

// All that a search is handed.
struct Job {
  std::string name;
  std::vector<fs::path> files;  // the source as the user has it: the model, then its data
  Model model;
  // If the source lives in a framework, there are no files, and `model` has only its outputs.
  const FrameworkModel* framework = nullptr;
  const Dataset& data;
  bool random_inputs = false;
  OptimizeOptions options;            // with the metric named
  std::optional<double> temperature;  // for top1, if there are no labels to fit it to
  TaskFacts task_facts;

  // It evaluates graphs for the passes, and runs a source that is an ONNX file.
  std::shared_ptr<Runtime> reference;
  Runtimes runtimes;  // of the processor, in the order of racing; the reference is among them
  // The workers' deadlines, which the search tightens once it knows how long the source takes.
  std::shared_ptr<WorkerLimits> limits = std::make_shared<WorkerLimits>();
  // The model at that opset, with its functions inlined. Throws Unsupported if it cannot be had.
  std::function<Model(const Model&, int64_t opset)> convert;

  Watch& watch;
  ScratchFolder& scratch;  // receives the candidates' files

  Runtimes gpu_runtimes;
  bool on_gpu = false;  // whether a search tries those, in place of the processor's
  std::shared_ptr<Cache> cache = std::make_shared<Cache>();
  // Is told of each decision of the search.
  std::function<void(const Facts&, const std::optional<Step>&)> observe;

  // Of a source that generates text. If it is a package's, `files` are its step graph's.
  std::optional<Generator> generator;
  std::vector<fs::path> encoder;
  bool drawn = false;  // whether all the samples' continuations were drawn from the source

  // That of the options, which the testbed may raise once it has timed the source.
  mutable double time_limit = options.time_limit;

  // Null unless the source generates text.
  const Generator* generation() const { return generator ? &*generator : nullptr; }

  // A generating call meets a new shape in each step anyway.
  bool times_each_shape() const { return data.shapes_vary() && !generation(); }

  // It gives the reference outputs and the baseline.
  Runtime& source_runtime() const {
    return framework ? *framework->runners.front().runtime : *reference;
  }

  // Of either device, or the framework's. Null if there is none of that name.
  Runtime* runtime_named(std::string_view runtime) const {
    if (const auto found = find_runtime(runtimes, runtime)) return found.get();
    if (const auto found = find_runtime(gpu_runtimes, runtime)) return found.get();
    return framework ? framework->runner_named(runtime) : nullptr;
  }

  // The defaults, if there is no runtime of that name.
  RuntimeTraits traits(std::string_view runtime) const {
    const Runtime* found = runtime_named(runtime);
    return found ? found->traits() : RuntimeTraits{};
  }
};

}  // namespace burnish
