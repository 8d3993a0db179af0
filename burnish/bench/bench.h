#pragma once

#include <optional>
#include <string>
#include <vector>

#include "burnish/measure/classes.h"
#include "burnish/search/options.h"
#include "burnish/search/result.h"

namespace burnish {

struct Job;

// One version of the model at one batch size.
struct BenchRow {
  std::string technique;
  Candidate version;    // its name, runtime, settings and files
  std::string skipped;  // why it has no figures
  size_t batch = 1;

  Estimate seconds;  // the median call, with a 95% interval
  Latency latency;
  Estimate speedup;  // over the source; for text, by the token
  std::optional<double> tokens_per_second;
  uint64_t host_bytes = 0;  // zero where it is not known
  uint64_t device_bytes = 0;

  std::optional<ClassScores> scores;
  std::optional<double> agreement;  // the share of the source's answers, or of its greedy tokens
  std::optional<double> drop;       // in a metric other than top1
};

struct BenchResult {
  Result job;  // its calibration samples calibrated, and the held-out ones were scored
  size_t passes = 1;
  std::vector<BenchRow> rows;  // by batch size, each time with the source first
};

// The techniques in the order of the table. Underscores join their words.
const std::vector<std::string>& bench_types();

// Where the TorchScript of the model `name` is kept: the file that the options name, or else one
// that does not exist yet.
std::filesystem::path torchscript_file(const BenchOptions& options, const std::string& name);

// Builds each version that the options ask for, and measures it with no gate. A model that is not
// `trained` gets no accuracy.
BenchResult run_bench(const Job& job, const BenchOptions& options, bool trained);

}  // namespace burnish
