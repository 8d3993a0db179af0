#pragma once

#include <optional>
#include <string>

#include "burnish/base/file.h"
#include "burnish/burnish.h"
#include "burnish/package/manifest.h"
#include "cli/options.h"
#include "cli/progress.h"

namespace burnish::cli {

// Exit statuses.
inline constexpr int kDone = 0;
inline constexpr int kCheckFailed = 1;
inline constexpr int kBadInput = 2;
inline constexpr int kOurFault = 3;

// What every command is given.
struct Context {
  Host host;
  ProgressDisplay& display;  // a step that was cut short leaves its bar to be erased
  bool json = false;
  bool quiet = false;
};

// What the command line sets. Each command has rows for the members that it reads.
struct Arguments {
  std::string model;
  std::string model_name;           // bench's model, as a flag
  std::vector<std::string> models;  // optimize's
  fs::path package;
  Data data;
  std::optional<fs::path> output;
  std::vector<fs::path> outputs;
  std::optional<fs::path> changes;
  std::string ray;
  std::vector<std::string> nodes;
  std::optional<int> batch;  // of run
  std::optional<std::string> prompt;
  bool greedy = false;
  bool no_chat = false;
  std::string language;
  bool timestamps = false;
  fs::path cache;
  bool markdown = false;
  bool verbose = false;
  bool graph = false;
  bool clear = false;

  LoadOptions load;
  DataOptions data_options;  // of run
  GenerateOptions generate;
  OptimizeOptions optimize;
  VerifyOptions verify;
  ExportOptions exported;
  PruneOptions prune;
  QuantizeOptions quantize;
  BenchOptions bench;
  ProfileOptions profile;
  CostOptions cost;
};

// Prints its result, and returns the exit status.
using Run = int(const Arguments& args, const Context& context);
// The part of `run` for a package that transcribes speech.
int run_recordings(const Arguments& args, const GenerateOptions& settings, const Context& context);
// And for one that answers raw inputs in one call.
Run run_task;

// For --changes, if it is given: before any work, and after it. With the host that the first
// returns, reading the samples fails if the model has no task.
Host ready_for_changes(const Arguments& args, const Context& context);
void write_changes(const Package& package, const DataOptions& options, const Arguments& args,
                   const Context& context);

Run optimize_command, run_command, verify_command, export_command, prune_command, quantize_command,
    bench_command, profile_command, cost_command, show_command, cache_command, doctor_command;

struct Command {
  std::string name;
  std::string help;
  Run* run = nullptr;
  Options options;
  std::string footer;
};

// All of them, with options that fill these structs.
std::vector<Command> commands_for(Arguments& args, Context& context);

// Sets the options of the command that the arguments name, from them and from burnish.toml. Null if
// they only asked for a text, which has been printed.
const Command* parse_command_line(const std::vector<Command>& commands,
                                  const std::vector<std::string>& args, const Context& context);

// A row for each machine of the package, with its winner.
std::string machines_text(const Manifest& manifest);

}  // namespace burnish::cli
