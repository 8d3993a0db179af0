#pragma once

#include <string>
#include <vector>

#include "burnish/api/model_files.h"
#include "burnish/base/file.h"
#include "burnish/burnish.h"
#include "burnish/ir/graph.h"
#include "burnish/runtime/framework.h"
#include "burnish/workloads/generator.h"

namespace burnish {

inline constexpr std::string_view kHubPrefix = "hf:";

struct Source {
  // For the files that are made of it on the way to a job.
  std::shared_ptr<ScratchFolder> scratch = std::make_shared<ScratchFolder>();
  std::string name;
  std::vector<fs::path> files;
  Model model;  // an input with a default has become a constant
  SideFiles side_files;
  std::string metric;                          // the hub's default, or empty
  std::shared_ptr<const Samples> samples;      // that came with the model
  std::shared_ptr<const Framework> framework;  // in place of `files` and `model`
  std::shared_ptr<const Framework> generator;  // the same model generating text
  bool trained = true;
  std::vector<std::string> defaults;  // the inputs that have become constants
  bool is_translation = false;        // by Burnish, of a file that nothing here runs
  std::vector<std::string> notes;     // for the report
  // Of a package that is optimized again.
  std::string call;
  std::optional<double> temperature;
  std::vector<fs::path> encoder;
  // If it generates text. A framework's model has it once it is bound to its samples.
  std::optional<Generator> generation;
};

bool is_mlir(const fs::path& file);

// Whether it holds a TensorFlow SavedModel, itself or in a folder for each version.
bool is_saved_model(const fs::path& folder);
// Whether it holds that, or what transformers, timm or sentence-transformers saved.
bool is_model_folder(const fs::path& folder);

// Reads an ONNX file, or what the host can fetch or import. Throws for inputs and outputs that are
// not plain tensors.
Source open_model(const std::string& model, const Host& host);
Source open_model(std::shared_ptr<const Framework> model);
// Likewise for what the host has found, into a source that has only its name.
void open_found(FoundModel found, Source& source);

// A model that can generate text does so, unless the options name a metric for one call.
void prefer_generator(Source& source, const OptimizeOptions& options);

// The model at another opset, with its local functions inlined, through the host's converter.
Model convert_model(const Model& model, int64_t opset, const Host& host, ScratchFolder& scratch);

}  // namespace burnish
