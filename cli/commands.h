#pragma once

#include <optional>
#include <string>

#include "burnish/base/file.h"
#include "burnish/burnish.h"
#include "burnish/package/manifest.h"
#include "cli/progress.h"

namespace burnish::cli {

// Exit statuses.
inline constexpr int kDone = 0;
inline constexpr int kCheckFailed = 1;
inline constexpr int kBadInput = 2;
inline constexpr int kOurFault = 3;

inline constexpr std::string_view kHubPrefix = "hf:";

// What every command is given.
struct Context {
  Host host;
  ProgressDisplay& display;  // a step that was cut short leaves its bar to be erased
  bool json = false;
  bool quiet = false;
};

struct OptimizeArgs {
  std::vector<std::string> models;
  Data data;
  std::optional<fs::path> output;
  OptimizeOptions options;
  std::string ray;
  std::vector<std::string> nodes;
};

struct ExportArgs {
  fs::path package;
  Data data;
  std::optional<fs::path> output;
  ExportOptions options;
  LoadOptions load;
};

struct CacheArgs {
  fs::path folder;
  bool clear = false;
};

struct ChangeArgs {
  std::string model;
  fs::path data;
  std::optional<fs::path> output;
};

struct BenchArgs {
  std::string model;
  std::string model_name;  // the same, as a flag
  Data data;
  std::vector<fs::path> outputs;
  bool markdown = false;
  BenchOptions options;
};

struct RunArgs {
  fs::path package;
  fs::path data;
  fs::path output;
  std::optional<int> batch;
  DataOptions data_options;
  LoadOptions load;
};

struct VerifyArgs {
  fs::path package;
  fs::path data;
  VerifyOptions options;
  LoadOptions load;
  bool markdown = false;
  std::vector<fs::path> outputs;
};

struct ProfileArgs {
  std::string subject;
  Data data;
  ProfileOptions options;
};

struct CostArgs {
  std::string subject;
  Data example;
  std::optional<fs::path> output;
  CostOptions options;
};

struct ShowArgs {
  std::string subject;
  bool graph = false;
};

// A row for each machine of the package, with its winner.
std::string machines_text(const Manifest& manifest);

// Each prints its result and returns the exit status.
int optimize_command(const OptimizeArgs& args, const Context& context);
int prune_command(const ChangeArgs& args, const PruneOptions& options, const Context& context);
int quantize_command(const ChangeArgs& args, const QuantizeOptions& options,
                     const Context& context);
int bench_command(const BenchArgs& args, const Context& context);
int export_command(const ExportArgs& args, const Context& context);
int cache_command(const CacheArgs& args, const Context& context);
int run_command(const RunArgs& args, const Context& context);
int verify_command(const VerifyArgs& args, const Context& context);
int profile_command(const ProfileArgs& args, const Context& context);
int cost_command(const CostArgs& args, const Context& context);
int show_command(const ShowArgs& args, const Context& context);
int doctor_command(const Context& context);

}  // namespace burnish::cli
