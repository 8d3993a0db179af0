#pragma once

// The promised C++ interface: this file and the ones that it includes.

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "burnish/api/host.h"
#include "burnish/base/error.h"
#include "burnish/base/version.h"
#include "burnish/cost/model_cost.h"
#include "burnish/generation/options.h"
#include "burnish/ir/samples.h"
#include "burnish/ir/tensor.h"
#include "burnish/ir/value_info.h"
#include "burnish/search/options.h"

namespace burnish {

// No samples, a file of them, or a source.
using Data = std::variant<std::monostate, std::filesystem::path, std::shared_ptr<const Samples>>;

// The verified versions of a model, with their evidence. Copies share one state.
class Package {
 public:
  struct State;
  explicit Package(std::shared_ptr<State> state) : state_(std::move(state)) {}

  // Runs the fastest version that takes these shapes, in this process. Safe from several threads.
  // A package that generates text takes whole sequences, and gives their next token's logits.
  TensorMap run(const TensorMap& inputs) const;
  // Continues each prompt, or answers it if the model has an encoder. It gives num_return_sequences
  // for each, in the prompts' order. Safe from several threads.
  std::vector<Continuation> generate(const std::vector<Tokens>& prompts,
                                     const GenerateOptions& options = {}) const;
  // Writes a folder. It replaces a package or an empty folder, and nothing else. A package of the
  // same model keeps its other machines' winners, and one that beats a search that was cut short.
  // Returns where this package's winner is: in that case a folder beside the one given.
  std::filesystem::path save(const std::filesystem::path& folder) const;

  const std::vector<ValueInfo>& inputs() const;
  const std::vector<ValueInfo>& outputs() const;
  std::string report() const;   // JSON
  std::string summary() const;  // the table and the verdict, as text

  // Not promised.
  State& state() const { return *state_; }

 private:
  std::shared_ptr<State> state_;
};

// `model` is an ONNX file, or what the host can fetch or import, such as "hf:owner/name".
Package optimize(const std::string& model, const Data& data, const OptimizeOptions& options = {},
                 const Host& host = {});

struct LoadOptions {
  std::optional<int> threads;  // in place of the count that was measured
  std::string machine;         // whose winner to use; empty for the one that is most like this
};

Package load(const std::filesystem::path& folder, const LoadOptions& options = {},
             const Host& host = {});

// Adds this machine's winner to a copy of the package, from its lossless model. Options that are
// left at their defaults are those that it was made with.
Package optimize(const Package& package, const Data& data, const OptimizeOptions& options = {},
                 const Host& host = {});

// One package with the machines of all, which must be of one model. Of two of a kind, the earlier
// in the list stays.
Package merge(const std::vector<Package>& packages, const Host& host = {});

struct ExportOptions {
  std::string to = "onnx";  // or "engine", "openvino" or "triton"
  DataOptions data_options;

  // For Triton.
  std::string name;
  std::optional<int> version;    // the default is the next
  std::string backend;           // "engine", "onnxruntime", "openvino"; empty for the best
  std::optional<int> max_batch;  // in place of the one that is measured; zero for no batching
  bool warmup = false;
  bool response_cache = false;
  bool replace = false;  // that version and the config, if they exist
};

struct Exported {
  std::vector<std::filesystem::path> files;
  std::string report;   // JSON
  std::string summary;  // as text
};

// Writes a folder for a stock runtime, or adds a version to a Triton repository. The files are
// first compared with the package on the samples, or on random inputs.
Exported export_package(const Package& package, const std::filesystem::path& output,
                        const ExportOptions& options = {}, const Data& data = {},
                        const Host& host = {});

struct VerifyOptions {
  std::optional<double> max_drop;     // in place of the package's budget
  std::optional<double> min_speedup;  // over the lossless model in plain ONNX Runtime
  MetricFunction metric_function;     // needed again if the package was made with one
  std::vector<int64_t> labels;
  DataOptions data_options;  // in place of those that the package keeps
};

struct Verification {
  bool passed = false;
  std::string report;   // JSON
  std::string summary;  // the table and the verdict, as text
  std::string markdown;
};

// Runs the gate and the race again, on this machine and all of these samples.
Verification verify(const Package& package, const Data& data, const VerifyOptions& options = {},
                    const Host& host = {});

// How one change to a model is measured. The fields are those of OptimizeOptions.
struct TrialOptions {
  std::optional<double> max_drop;  // without it, any drop passes
  std::string metric;
  std::vector<int64_t> labels;
  std::string runtime = "onnxruntime";
  std::optional<int> batch;
  std::optional<int> threads;
  uint64_t seed = 0;
  DataOptions data_options;
};

struct PruneOptions {
  double ratio = 0.2;         // of the weights of convolutions and matrix products
  bool unstructured = false;  // the smallest become zero; otherwise channels, heads and blocks go
  TrialOptions trial;
};

struct QuantizeOptions {
  std::string ranges;  // "static" or "dynamic"; empty for what the runtime runs well, by layer
  TrialOptions trial;
};

struct Model;

struct Changed {
  bool passed = false;  // its answers are not broken, and within the budget if there is one
  std::string report;   // JSON
  std::string summary;  // the table and the verdict, as text
  std::shared_ptr<const Model> model;  // not promised

  // Writes an ONNX file, and returns it with the file of its weights if they need one. A model that
  // did not pass is refused.
  std::vector<std::filesystem::path> save(const std::filesystem::path& file) const;
};

// Each fits its change on a quarter of the samples, and measures it on the rest.
Changed prune(const std::string& model, const Data& data, const PruneOptions& options = {},
              const Host& host = {});
Changed quantize(const std::string& model, const Data& data, const QuantizeOptions& options = {},
                 const Host& host = {});

struct Bench {
  std::string report;   // JSON
  std::string summary;  // the tables, as text
  std::string markdown;
  std::string html;

  // Writes the form that the ending names: .json, .txt, .md or .html.
  void save(const std::filesystem::path& file) const;
  // Throws InputError if `save` is bound to fail there.
  static void check_target(const std::filesystem::path& file);
};

// Measures what each technique buys, with no gate. `model` is what optimize takes, or a short name.
Bench bench(const std::string& model, const Data& data = {}, const BenchOptions& options = {},
            const Host& host = {});

// What is left empty is as a package runs it. A model runs in ONNX Runtime, on all usable cores.
struct ProfileOptions {
  std::string runtime;
  std::string precision;  // of float arithmetic: "f32", "bf16" or "f16"
  std::optional<int> batch;
  std::optional<int> threads;
  std::map<std::string, Shape> shapes;  // of random inputs, when there are no samples
  int top = 25;                         // the slowest layers that the summary shows; 0 for all
  DataOptions data_options;
};

struct Profile {
  std::string report;   // JSON
  std::string summary;  // the table, and what is left to gain
};

// Times each layer in a call of median size. `model` is what optimize takes, or a package's folder.
Profile profile(const std::string& model, const Data& data = {}, const ProfileOptions& options = {},
                const Host& host = {});
Profile profile(const Package& package, const Data& data = {}, const ProfileOptions& options = {},
                const Host& host = {});

struct CostOptions {
  std::map<std::string, Shape> shapes;  // of an input, or the one size of a named axis
  std::optional<int> batch;             // the samples in the inputs, if not their first axis
  std::vector<std::string> inputs;      // the arguments of HLO or StableHLO that are no weights
  WhatIf what_if;
};

struct Cost {
  ModelCost model;                    // of a package, its winner
  std::optional<ModelCost> lossless;  // of a package whose winner is another model
  std::string report;                 // JSON
  std::string summary;                // the table and the totals, as text

  // Writes AQT's six figures to compute_memory_cost.json in the folder.
  void save(const std::filesystem::path& folder) const;
};

// Counts from the graph alone. `model` is what optimize takes, a package's folder, or a serialized
// HLO module proto. An example gives the inputs' shapes.
Cost cost(const std::string& model, const Data& example = {}, const CostOptions& options = {},
          const Host& host = {});
Cost cost(const Package& package, const Data& example = {}, const CostOptions& options = {},
          const Host& host = {});

}  // namespace burnish
