#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "burnish/base/hardware.h"
#include "burnish/measure/evidence.h"
#include "burnish/measure/latency.h"
#include "burnish/measure/profile.h"
#include "burnish/runtime/runtime.h"
#include "burnish/search/goals.h"

namespace burnish {

enum class Outcome {
  winner,
  lost,      // as right as far as it was checked, but slower, or tied with a more faithful one
  rejected,  // its answers are wrong, or over the budget
  failed,    // it could not be built, crashed or hung
  untested,  // it was not tried, or not gated in time
};

// A row of the table.
struct Candidate {
  std::string name;     // the recipe: "original", "cleaned", "int8 static, 3 layers float"
  std::string runtime;  // empty for a recipe that could not be built
  Settings settings;
  bool lossless = true;
  std::vector<std::filesystem::path> files;  // the model, then its external data; may be gone
  uint64_t bytes = 0;                        // of those files

  Outcome outcome = Outcome::untested;
  std::string reason;  // one line on why it lost; empty for the winner

  std::optional<double> seconds;    // per call
  std::optional<Estimate> speedup;  // over the baseline, with a 95% interval
  std::optional<Evidence> evidence;
  bool verified = false;                  // it passed the gate on the held-out samples
  std::optional<double> integer_share;    // of multiplications, as the runtime tells it
  std::vector<std::string> float_layers;  // layers that were kept in float for accuracy
  std::optional<double> p90_seconds;      // of a call, if it was held to a latency limit

  // Of a text model, whose `files` are its step graph's.
  std::vector<std::filesystem::path> encoder;
  std::optional<double> first_token_seconds;
  std::string hash;  // of its files

  Loses loses = Loses::precision;  // if it is lossy
  // By dynamic input, the sizes that it may serve. Empty for all.
  std::map<std::string, ShapeRange> verified_sizes;
};

// A verified candidate that goes into the package.
struct Shipped {
  size_t candidate = 0;
  std::vector<ValueInfo> accepts;  // the input shapes that it may serve
};

struct CandidateProfile {
  size_t candidate = 0;
  ModelProfile profile;
};

// What it is like to serve a candidate.
struct Serving {
  size_t candidate = 0;
  std::optional<double> load_seconds;  // absent, like the memory, for a framework's runner
  std::optional<uint64_t> peak_bytes;
  std::vector<Latency> batches;
};

struct Result {
  std::string source;  // the model's file name or hub name, never a path
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;

  std::vector<Candidate> candidates;  // the baseline first
  size_t winner = 0;
  // In order of preference: the winner first, and a lossless one that takes every shape last. A
  // framework's runner has no files and is never among them, so there may be none.
  std::vector<Shipped> shipped;
  std::string export_failure;                   // why there is none
  std::map<std::string, Shape> typical_shapes;  // of one timed call

  std::optional<double> max_drop;
  std::string metric;                 // as in OptimizeOptions, or "custom"
  std::string metric_detail;          // a sentence on how the outputs were read
  std::optional<double> temperature;  // of top1's probabilities
  double atol = 0;
  double rtol = 0;

  size_t sample_count = 0;
  bool random_inputs = false;
  bool labelled = false;
  uint64_t seed = 0;
  std::vector<size_t> calibration;  // indices of the samples that the search decided on
  std::vector<size_t> held_out;     // and of those that the gate used
  int batch = 1;
  std::vector<int> batches_checked;

  std::optional<CandidateProfile> before;  // the ONNX model that the search began with
  std::optional<CandidateProfile> after;   // the first one shipped, if that is another
  std::vector<Serving> serving;            // the baseline, then the winner

  Hardware hardware;
  std::map<std::string, std::string> runtime_versions;
  double elapsed = 0;              // seconds
  std::string ended_early;         // "time limit" or "interrupted"; empty if the search finished
  std::vector<std::string> notes;  // sentences that the user should read

  Goal goal = kGoals.front();
  std::optional<double> max_latency;  // seconds
  size_t new_tokens = 0;              // that a timed call generates for each prompt
  std::string machine;
  size_t cache_hits = 0;
  // The export misses the lossless tolerance by rounding, so that no variant is lossless.
  bool inexact_export = false;
  std::vector<std::string> skipped;  // what there was no time for: "try bolder versions"
  std::string failure;               // that ended the search, if one did
  size_t copies = 0;   // samples that were left out as copies or near-copies of others
  bool noisy = false;  // other work disturbed every race that the verdict rests on
  // The samples with which a better candidate would probably pass, and its place.
  std::optional<std::pair<size_t, size_t>> more_samples;
};

// Sizes that are closer than this ratio are a tie.
inline constexpr double kLeastSaving = 1.01;

// The samples in one of its calls.
int batch_of(const Result& result, const Candidate& candidate);
// The samples that it works on at once, over those of the baseline.
double relative_load(const Result& result, const Candidate& candidate);
// Of all its streams together, once the result has its times.
std::optional<double> samples_per_second(const Result& result, const Candidate& candidate);
// Of the source, or of its first verified export if it lives in a framework.
uint64_t source_bytes(const Result& result);
// How many times better than the source it is at the goal; zero if that is not known.
double merit(const Result& result, const Candidate& candidate);
// Whether there is no latency limit, or it was measured to meet it.
bool meets_limit(const Result& result, const Candidate& candidate);

}  // namespace burnish
