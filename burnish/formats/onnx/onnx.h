#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "burnish/base/file.h"
#include "burnish/ir/graph.h"

namespace burnish {

// Maps the file and its external data; weights are not copied. Nodes come back in topological
// order and the domain "ai.onnx" as "". Throws InputError for a damaged or incomplete model.
// `files`, if given, receives the model's path and then those of its data files.
Model read_onnx(const fs::path& path, std::vector<fs::path>* files = nullptr);

// A model that holds all of its weights, which then point into `bytes`.
Model parse_onnx(std::string_view bytes);
std::string onnx_bytes(const Model& model);

struct OnnxWriteOptions {
  // A model with more bytes of weights than this keeps them in a file beside it.
  uint64_t inline_limit = uint64_t{1800} << 20;
  // That file's name. The default is the model's file name with ".data" added.
  std::string data_name;
};

// Returns the files written, the model first. The same model gives the same bytes.
std::vector<fs::path> write_onnx(const Model& model, const fs::path& path,
                                 const OnnxWriteOptions& options = {});

// Writes many versions of a model into one folder cheaply: each large tensor goes to disk once,
// as external data that all of them share. It keeps no tensor alive.
class SharedWeightsWriter {
 public:
  explicit SharedWeightsWriter(const fs::path& folder);
  SharedWeightsWriter(const SharedWeightsWriter&) = delete;
  SharedWeightsWriter& operator=(const SharedWeightsWriter&) = delete;
  ~SharedWeightsWriter();

  // Returns the model's path, valid for as long as the folder exists.
  fs::path write(const Model& model);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace burnish
