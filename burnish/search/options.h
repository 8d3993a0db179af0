#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "burnish/ir/metric_function.h"
#include "burnish/ir/samples.h"

namespace burnish {

// Whether a candidate is acceptable, from its outputs and the source's, an item per call.
using VerifyFunction = std::function<bool(std::shared_ptr<const Samples> outputs,
                                          std::shared_ptr<const Samples> expected)>;

// How images, text and tables become samples. What is left empty comes from the model's own files.
struct DataOptions {
  std::vector<int64_t> image_size;  // the side, or the height and the width
  std::optional<int> resize;        // the short side before the centre crop; 0 for no crop
  std::optional<double> scale;      // of pixel values from 0 to 255
  std::vector<double> mean;         // after scaling, for all channels or for each
  std::vector<double> std;
  std::string interpolation;  // "nearest", "bilinear", "bicubic" or "lanczos"
  std::optional<bool> bgr;
  std::filesystem::path classes;  // a text file with the names of each class on a line

  std::filesystem::path tokenizer;  // tokenizer.json, or its folder
  std::optional<int> max_length;    // in tokens
  std::vector<std::string> text_columns;
  std::string label_column;

  std::string task;  // such as "embedding"; docs/tasks.md has the names
  // An embedder's texts before each query and each passage.
  std::string query_prompt;
  std::string passage_prompt;
};

// Ten minutes, or up to thirty if a slow model needs them to run the samples that its budget takes.
// It is a hair off 600, so that a limit of exactly that holds.
inline constexpr double kFittedTimeLimit = 600.000001;

struct OptimizeOptions {
  // The budget, as a share: 0.01 is 1%. Without one, nothing lossy can win.
  std::optional<double> max_drop;
  // "error", "top1", "cosine", "perplexity" or a task's. Empty picks perplexity for a model that
  // generates text, else the task's, else top1 with labels, else the hub's, else error.
  std::string metric;
  MetricFunction metric_function;  // in place of `metric`
  VerifyFunction verify;           // one more gate
  std::vector<int64_t> labels;     // a class per sample, in place of the array named "labels"

  // What counts as lossless.
  double atol = 1e-3;
  double rtol = 1e-3;

  std::optional<int> batch;    // samples per call; the default is 1, or the model's fixed size
  std::optional<int> threads;  // the default tries several counts, up to the usable cores
  double time_limit = kFittedTimeLimit;  // seconds
  uint64_t seed = 0;
  std::vector<std::string> runtimes;    // that may win; empty for all that work here
  std::map<std::string, Shape> shapes;  // of random inputs, when there are no samples
  DataOptions data_options;
  // If not empty, `verify` sees all the samples in order, in calls of these sizes, in place of the
  // held-out ones.
  std::vector<size_t> verify_batches;

  // "latency": the shortest call. "throughput": the most samples a second, for which the search
  // also chooses the batch size, and how many concurrent callers share the threads. "size": the
  // fewest bytes.
  std::string goal = "latency";
  // For throughput: the seconds that 9 calls in 10 may take under that load.
  std::optional<double> max_latency;
  // "cpu" or "cuda". Empty is the processor, unless `runtimes` names a GPU's.
  std::string device;

  // Names this kind of machine in the package. Without a name, it is known by its hardware.
  std::string machine;
  // Keeps exports and statistics for the next run. Empty for "burnish" in the user's cache folder.
  std::filesystem::path cache;
  uint64_t cache_limit = 5'000'000'000;  // bytes; zero for no cache
};

struct BenchOptions {
  // "cpu", "cuda", "tensorrt", "quantization", "dynamic_quantization" or "pruning". Empty for all
  // that have a device.
  std::vector<std::string> types;
  std::string device;  // where static int8 is measured: "cpu", "cuda", or empty for both
  bool use_fp16 = false;
  bool use_jit = false;
  std::filesystem::path model_dir = ".";  // receives the TorchScript file
  std::filesystem::path model_filename;   // empty for "NAME.torchscript.pt"
  double pruning_ratio = 0.2;
  bool structural_pruning = false;

  std::vector<int> batch_sizes;  // empty for 1, or the model's fixed size
  int n_runs = 1;                // passes over the scored samples
  int dataset_size = 150;        // the samples that are scored
  int calibration_size = 100;    // the others that calibrate
  std::filesystem::path
      data_dir;             // in place of the data: a folder with a folder or file per subset
  std::string subset_name;  // empty for "val", or else "test"
  int max_length = 100;     // in tokens, unless data_options has one

  std::string pretrained_model_name;  // a hub model, in place of a short name's own
  bool random_weights = false;

  std::string metric;
  std::vector<int64_t> labels;
  std::optional<int> threads;
  uint64_t seed = 0;
  std::map<std::string, Shape> shapes;
  DataOptions data_options;
};

// A long step's state. A step ends with done == total.
struct Progress {
  std::string step;
  size_t done = 0;
  size_t total = 0;
};

}  // namespace burnish
