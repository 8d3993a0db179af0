#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "burnish/ir/samples.h"
#include "burnish/runtime/runtime.h"

// A model that lives in a framework, in the caller's process.

namespace burnish {

// A way for the framework to run the model. Its runtime needs no file.
struct FrameworkRunner {
  std::shared_ptr<Runtime> runtime;
  // Estimates for one that is slow to build; zero for the others.
  double build_seconds = 0;
  double most_gain = 0;  // over the baseline

  std::string precision = "f32";  // any other is lossy
  bool usual = false;             // it is the framework's plain call, on some device and type
  bool raced = true;              // whether a search tries it
  uint64_t bytes = 0;             // of its weights, if that is known
  // Writes its TorchScript. It is empty for a runner of another kind.
  std::function<void(const std::filesystem::path& file)> save;
};

struct Export {
  std::filesystem::path model;
  // Input shapes that the export never saw, and may be wrong at. The source need not take them.
  std::vector<std::map<std::string, Shape>> unseen_shapes;
  std::filesystem::path encoder;  // of a text model that has one; `model` is then its step graph
};

struct Exporter {
  std::string name;
  // Writes ONNX into an empty folder. Throws Unsupported with the reason.
  std::function<Export(const std::filesystem::path& folder)> write;
  // A hash of what the export depends on, as far as that can be told; empty for one not to keep.
  std::function<std::string()> identity;
};

// What a model that generates text adds. Its runners take the samples of
// generation/teacher_forcing.h.
struct Generation {
  std::vector<ValueInfo> inputs;                      // of its decoder
  std::function<std::unique_ptr<Decoder>()> decoder;  // in the framework itself
  // JSON: the arguments of `generate` with which a runner's lap generates. Empty if that is for as
  // many greedy tokens as the continuation has.
  std::string in_full;
};

// The model, once the samples have shown how it is called.
struct FrameworkModel {
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
  std::string call;         // JSON: how arguments map to inputs
  int threads = 1;          // that the framework uses now
  double call_seconds = 0;  // that a package adds to a call, to convert tensors

  std::vector<FrameworkRunner> runners;  // the first is the reference and the baseline
  std::vector<Exporter> exporters;       // in order of preference
  std::vector<std::string> notes;
  std::optional<Generation> generation;

  // Null if no runner has that name.
  Runtime* runner_named(std::string_view name) const {
    for (const FrameworkRunner& runner : runners) {
      if (runner.runtime->name() == name) return runner.runtime.get();
    }
    return nullptr;
  }
};

struct Framework {
  std::string name;
  std::vector<ValueInfo> inputs;  // as far as they are known without samples
  std::vector<std::string> optional_inputs;
  std::function<FrameworkModel(std::shared_ptr<const Samples>)> bind;
};

}  // namespace burnish
