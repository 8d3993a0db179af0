#include "cli/cli.h"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "burnish/base/format.h"
#include "burnish/report/printable.h"
#include "cli/commands.h"
#include "cli/config.h"
#include "cli/errors.h"
#include "cli/flags.h"
#include "cli/interrupt.h"
#include "cli/output.h"

namespace burnish::cli {
namespace {

// "--batch_size=8" is "--batch-size=8".
std::vector<std::string> with_hyphens(std::vector<std::string> args) {
  for (std::string& arg : args) {
    if (arg == "--") break;
    if (arg.starts_with("--")) std::replace(arg.begin(), std::ranges::find(arg, '='), '_', '-');
  }
  return args;
}

// Returns false if the arguments only asked for a text, which has been printed.
bool parse(CLI::App& app, const std::vector<std::string>& args) {
  if (!args.empty() && !args[0].starts_with('-') && !app.get_subcommand_no_throw(args[0])) {
    std::vector<std::string> names;
    for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
    throw InputError(
        strf("there is no command '{}'.\nUse one of {}.", args[0], quoted_list(names)));
  }
  try {
    app.parse(std::vector<std::string>(args.rbegin(), args.rend()));
    return true;
  } catch (const CLI::CallForHelp&) {
    print_result(app.help());
  } catch (const CLI::CallForVersion& version) {
    print_result(version.what());
  } catch (const CLI::ParseError& error) {
    const auto chosen = app.get_subcommands();
    throw InputError(strf("{}.\nRun `burnish {}--help` for the usage.", error.what(),
                          chosen.empty() ? "" : chosen[0]->get_name() + " "));
  }
  return false;
}

int dispatch(const std::vector<std::string>& args, Host host) {
  ProgressDisplay display;
  Context context{std::move(host), display};
  OptimizeArgs optimize_args;
  ChangeArgs change_args;
  PruneOptions prune_options;
  QuantizeOptions quantize_options;
  BenchArgs bench_args;
  ExportArgs export_args;
  CacheArgs cache_args;
  RunArgs run_args;
  VerifyArgs verify_args;
  ProfileArgs profile_args;
  CostArgs cost_args;
  ShowArgs show_args;

  CLI::App app("Finds the fastest version of a model that still gives the right answers here.",
               "burnish");
  app.set_version_flag("--version", strf("burnish {}", kVersion), "Print the version and exit");
  app.require_subcommand(1);
  const std::vector<std::pair<CLI::App*, std::function<int()>>> commands = {
      {&add_optimize(app, optimize_args), [&] { return optimize_command(optimize_args, context); }},
      {&add_run(app, run_args), [&] { return run_command(run_args, context); }},
      {&add_verify(app, verify_args), [&] { return verify_command(verify_args, context); }},
      {&add_export(app, export_args), [&] { return export_command(export_args, context); }},
      {&add_prune(app, change_args, prune_options),
       [&] { return prune_command(change_args, prune_options, context); }},
      {&add_quantize(app, change_args, quantize_options),
       [&] { return quantize_command(change_args, quantize_options, context); }},
      {&add_bench(app, bench_args), [&] { return bench_command(bench_args, context); }},
      {&add_profile(app, profile_args), [&] { return profile_command(profile_args, context); }},
      {&add_cost(app, cost_args), [&] { return cost_command(cost_args, context); }},
      {&add_show(app, show_args), [&] { return show_command(show_args, context); }},
      {&add_cache(app, cache_args), [&] { return cache_command(cache_args, context); }},
      {app.add_subcommand("doctor", "Say which runtimes work here, and why the others do not"),
       [&] { return doctor_command(context); }},
  };
  for (const auto& [command, run] : commands) add_common(*command, context);
  const Configured configured = with_config(app, with_hyphens(args));
  const auto silences = [](const std::string& arg) { return arg == "--quiet" || arg == "-q"; };
  if (!configured.file.empty() && std::ranges::none_of(configured.args, silences))
    print_status(strf("Options from {}\n", printable(configured.file)));
  if (!parse(app, configured.args)) return kDone;

  context.host.progress = [&](const Progress& progress) {
    if (!context.quiet) display.update(progress);
  };
  context.host.warn = [&](const std::string& message) {
    display.erase();
    print_warning(message);
  };
  for (const auto& [command, run] : commands) {
    if (command->parsed()) return run();
  }
  throw InternalError("no command was parsed.");
}

}  // namespace
}  // namespace burnish::cli

namespace burnish {

int run_cli(const std::vector<std::string>& args, Host host) {
  const cli::OnInterrupt interrupt(cli::OnInterrupt::Action::end_process);
  try {
    return cli::dispatch(args, std::move(host));
  } catch (...) {
    return cli::report_current_exception(std::ranges::count(args, "--json") > 0);
  }
}

}  // namespace burnish
