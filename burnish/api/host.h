#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "burnish/ir/samples.h"
#include "burnish/ir/value_info.h"
#include "burnish/search/options.h"

namespace burnish {

// Files that travel with a model, such as its tokenizer, by their usual names.
using SideFiles = std::map<std::string, std::filesystem::path>;

struct Framework;
class Package;
class Tokenizer;

// A model that the host has fetched or unpacked.
struct FoundModel {
  std::filesystem::path model;  // an ONNX file
  SideFiles side_files;
  std::string metric;                          // the default for this kind of model, or empty
  std::shared_ptr<const Samples> samples;      // that came with it
  std::shared_ptr<const Framework> framework;  // in place of `model`; not promised
  std::shared_ptr<const Framework> generator;  // the same model generating text; likewise
  std::vector<std::string> notes;              // for the report
};

struct NamedModel {
  FoundModel found;
  std::string dataset;  // the usual name of its samples' folder
  bool trained = true;
};

// Models to optimize on a Ray cluster, each into its package.
struct FleetOrder {
  std::string address;
  std::vector<std::string> nodes;  // the kinds: "each", or labels as "KEY=VALUE,KEY=VALUE"
  std::vector<std::string> models;
  std::vector<std::filesystem::path> packages;
  std::filesystem::path data;  // may be empty
  OptimizeOptions options;
  bool quiet = false;
};

// What the program around Burnish provides. Every member may be left empty; a job that needs a
// missing service says which. Services are called on the caller's thread.
struct Host {
  // Fetches the ONNX model that "hf:NAME" stands for.
  std::function<FoundModel(const std::string& name)> download;
  // Opens an archive, a model's folder, StableHLO, "file.py:factory" or "hf:NAME". It may write
  // into the empty `folder`, which lasts as long as the job. It gives nothing for a model that the
  // core or `download` should open.
  std::function<std::optional<FoundModel>(const std::string& model,
                                          const std::filesystem::path& folder)>
      import_model;
  // What `burnish show` prints for a TensorFlow SavedModel.
  std::function<std::string(const std::filesystem::path& folder, bool json)> describe_saved_model;
  // Reads images, text, recordings or a table. All options but the columns are in the side files
  // too.
  std::function<std::shared_ptr<const Samples>(
      const std::filesystem::path& path, const SideFiles& side_files,
      const std::vector<ValueInfo>& inputs, const DataOptions& options)>
      read_samples;
  // Writes the model with its local functions inlined, converted to `opset`.
  std::function<void(const std::filesystem::path& from, const std::filesystem::path& to,
                     int64_t opset)>
      convert_onnx;

  std::function<void(const Progress&)> progress;
  // Without it, warnings go to stderr.
  std::function<void(const std::string&)> warn;
  // Polled often. Once it is true, the search ends and keeps the best verified result.
  std::function<bool()> stop_requested;

  // The runtimes' shared libraries, by the runtime's name, in place of the usual search.
  std::map<std::string, std::filesystem::path> libraries;

  // Builds one of bench's models by its short name, with the weights of the hub's model
  // `pretrained`, its usual ones if that is empty, or random ones. `folder` is as for import_model.
  std::function<NamedModel(const std::string& name, const std::string& pretrained, bool random,
                           const std::filesystem::path& folder)>
      open_named;
  // Converts an ONNX file to OpenVINO's IR: the .xml, and the .bin beside it.
  std::function<void(const std::filesystem::path& from, const std::filesystem::path& to)>
      write_openvino;
  // Returns once all packages are saved. If it throws, those that were finished are saved too.
  std::function<void(const FleetOrder&)> optimize_on_ray;
  // Turns text into tokens and back, as these files say. Not promised.
  std::function<std::shared_ptr<Tokenizer>(const SideFiles& side_files)> open_tokenizer;
  // Hands over the features of a recording, or of each one in a folder, for a model whose window
  // has those bands and frames. Not promised.
  std::function<void(
      const std::filesystem::path& path, const SideFiles& side_files, const Shape& window,
      const std::function<void(const std::filesystem::path&, const Tensor&)>& receive)>
      read_recordings;
  // The default metric of the task of that name. Throws InputError if there is no such task. Not
  // promised, and neither are the next three.
  std::function<std::string(const std::string& task)> task_metric;
  // As read_samples, for the model's task, in which an input may make several samples. Null if it
  // has no task.
  decltype(read_samples) read_task_samples;
  // Hands over the answer to each raw input in a file or a folder, as a line of JSON.
  std::function<void(const Package&, const std::filesystem::path& path, const SideFiles& side_files,
                     const DataOptions& options, std::optional<int> batch,
                     const std::function<void(const std::string&)>& receive)>
      predict;
  // A page with those of them whose answers the winner changes most.
  std::function<std::string(const Package&, const std::filesystem::path& path,
                            const SideFiles& side_files, const DataOptions& options)>
      show_changes;
};

}  // namespace burnish
