#include "cli/cli.h"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "burnish/base/format.h"
#include "burnish/report/printable.h"
#include "cli/commands.h"
#include "cli/config.h"
#include "cli/errors.h"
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

// CLI11 only collects the texts. It is not told what is required, since the file may give that.
const CLI::Option* add_flag(CLI::App& command, const Option& option) {
  const bool is_switch = option.placeholder.empty() && !option.is_positional();
  const std::string help =
      option.help + (option.repeats && !option.takes_several ? "; may be repeated" : "");
  CLI::Option* flag =
      is_switch ? command.add_flag(option.flags, help) : command.add_option(option.flags, help);
  flag->type_name(option.placeholder + (option.required ? " REQUIRED" : ""));
  if (option.repeats) flag->take_all();
  if (option.takes_several) flag->expected(1, -1)->allow_extra_args();
  return option.group.empty() ? flag : flag->group(option.group);
}

[[noreturn]] void refuse_usage(const CLI::App& app, std::string_view fault) {
  const auto chosen = app.get_subcommands();
  throw InputError(strf("{}.\nRun `burnish {}--help` for the usage.", fault,
                        chosen.empty() ? "" : chosen[0]->get_name() + " "));
}

// Returns false if the arguments only asked for a text, which has been printed.
bool parse_flags(CLI::App& app, const std::vector<std::string>& args) {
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
    refuse_usage(app, error.what());
  }
  return false;
}

int dispatch(const std::vector<std::string>& args, Host host) {
  ProgressDisplay display;
  Context context{std::move(host), display};
  Arguments arguments;
  const std::vector<Command> commands = commands_for(arguments, context);
  const Command* command = parse_command_line(commands, args, context);
  if (!command) return kDone;

  context.host.progress = [&](const Progress& progress) {
    if (!context.quiet) display.update(progress);
  };
  context.host.warn = [&](const std::string& message) {
    display.erase();
    print_warning(message);
  };
  return command->run(arguments, context);
}

}  // namespace

const Command* parse_command_line(const std::vector<Command>& commands,
                                  const std::vector<std::string>& args, const Context& context) {
  CLI::App app("Finds the fastest version of a model that still gives the right answers here.",
               "burnish");
  app.set_version_flag("--version", strf("burnish {}", kVersion), "Print the version and exit");
  app.require_subcommand(1);
  std::map<const Option*, const CLI::Option*> flags;
  std::string file = "burnish.toml";
  for (const Command& command : commands) {
    CLI::App& own = *app.add_subcommand(command.name, command.help)->footer(command.footer);
    for (const Option& option : command.options) flags[&option] = add_flag(own, option);
    own.add_option("--config", file, strf("Takes further options from it (default: {})", file))
        ->type_name("FILE");
    own.add_flag("--no-config", "Takes none from any file");
  }
  if (!parse_flags(app, with_hyphens(args))) return nullptr;

  const CLI::App& chosen = *app.get_subcommands().front();
  const Command& command = *std::ranges::find(commands, chosen.get_name(), &Command::name);
  std::set<const Option*> given;
  for (const Option& option : command.options) {
    for (const std::string& text : flags[&option]->results()) {
      option.parse(flags[&option]->get_name(), text);
      given.insert(&option);
    }
  }
  if (std::error_code ignored; chosen.count("--no-config") == 0 &&
                               (chosen.count("--config") > 0 || fs::exists(file, ignored))) {
    const size_t typed = given.size();
    apply_config(file, commands, command, given);
    if (given.size() > typed && !context.quiet)
      print_status(strf("Options from {}\n", printable(file)));
  }
  for (const Option& option : command.options) {
    if (option.required && !given.contains(&option))
      refuse_usage(app, flags[&option]->get_name() + " is required");
  }
  return &command;
}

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
