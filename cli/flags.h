#pragma once

#include "cli/commands.h"

namespace CLI {
class App;
}

// Each adds a command with its flags, which fill the given structs when they are parsed.

namespace burnish::cli {

CLI::App& add_optimize(CLI::App& app, OptimizeArgs& args);
CLI::App& add_run(CLI::App& app, RunArgs& args);
CLI::App& add_verify(CLI::App& app, VerifyArgs& args);
CLI::App& add_export(CLI::App& app, ExportArgs& args);
CLI::App& add_prune(CLI::App& app, ChangeArgs& args, PruneOptions& options);
CLI::App& add_quantize(CLI::App& app, ChangeArgs& args, QuantizeOptions& options);
CLI::App& add_bench(CLI::App& app, BenchArgs& args);
CLI::App& add_profile(CLI::App& app, ProfileArgs& args);
CLI::App& add_cost(CLI::App& app, CostArgs& args);
CLI::App& add_show(CLI::App& app, ShowArgs& args);
CLI::App& add_cache(CLI::App& app, CacheArgs& args);

// The flags that every command takes.
void add_common(CLI::App& command, Context& context);

}  // namespace burnish::cli
