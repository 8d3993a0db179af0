#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "burnish/ir/samples.h"
#include "burnish/ir/value_info.h"
#include "burnish/search/options.h"

namespace burnish {

// Files that travel with a model, such as its tokenizer, by their usual names.
using SideFiles = std::map<std::string, std::filesystem::path>;

struct HubModel {
  std::filesystem::path model;
  SideFiles side_files;
  std::string metric;  // the default for this kind of model, or empty
};

// What the program around Burnish provides. Every member may be left empty; a job that needs a
// missing service says which. Services are called on the caller's thread.
struct Host {
  // Fetches the model that "hf:NAME" stands for.
  std::function<HubModel(const std::string& name)> download;
  // Tokenizes a text file, one sample a line.
  std::function<std::shared_ptr<const Samples>(const std::filesystem::path& text,
                                               const SideFiles& side_files,
                                               const std::vector<ValueInfo>& inputs)>
      read_text;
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
};

}  // namespace burnish
