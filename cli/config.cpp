#include "cli/config.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <optional>
#include <set>
#include <sstream>

#include "burnish/base/error.h"
#include "burnish/base/file.h"
#include "burnish/base/format.h"

namespace burnish::cli {
namespace {

constexpr const char* kUsualFile = "burnish.toml";

struct Given {
  std::set<const CLI::Option*> options;
  bool has_subject = false;  // the positional argument
  std::optional<std::string> config;
  bool ignores_config = false;
};

const CLI::Option* option_of(const CLI::App& command, const std::string& name) {
  return command.get_option_no_throw(name);
}

Given read_given(const CLI::App& command, const std::vector<std::string>& args) {
  Given given;
  for (size_t i = 1; i < args.size(); ++i) {
    const std::string& arg = args[i];
    const size_t end = arg.starts_with("--") ? arg.find('=') : 2;
    const std::string name = arg.substr(0, end);
    const CLI::Option* option = arg.starts_with('-') ? option_of(command, name) : nullptr;
    given.has_subject |= !arg.starts_with('-');
    given.ignores_config |= name == "--no-config" || name == "--help" || name == "-h";
    if (!option) continue;
    given.options.insert(option);
    const bool is_inline = end < arg.size();
    if (name == "--config" && (is_inline || i + 1 < args.size()))
      given.config = is_inline ? arg.substr(end + 1) : args[i + 1];
    if (is_inline || option->get_items_expected_max() == 0) continue;
    ++i;
    while (option->get_allow_extra_args() && i + 1 < args.size() && !args[i + 1].starts_with('-'))
      ++i;
  }
  return given;
}

std::vector<CLI::ConfigItem> read_items(const fs::path& file) {
  std::string text = read_file(file);
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  if (text.find('\0') != std::string::npos) {
    throw InputError(strf("{} has a zero byte, as UTF-16 does.\nSave it as UTF-8.", file.string()));
  }
  std::erase_if(text, [](char letter) { return letter == '\r' || letter == '\x1a'; });
  std::istringstream lines(text);
  try {
    return CLI::ConfigTOML().from_config(lines);
  } catch (const std::exception& error) {
    throw InputError(strf("{} is not TOML: {}.\nCorrect it.", file.string(), error.what()));
  }
}

const CLI::Option* option_for(const CLI::App& command, std::string key) {
  std::ranges::replace(key, '_', '-');
  if (key == "config" || key == "no-config" || key == "help") return nullptr;
  if (const CLI::Option* option = option_of(command, "--" + key)) return option;
  return key == "model"     ? option_of(command, "MODEL")
         : key == "package" ? option_of(command, "PACKAGE")
                            : nullptr;
}

class Reader {
 public:
  Reader(const CLI::App& app, const CLI::App& command, Given given, fs::path file)
      : app_(app), command_(command), given_(std::move(given)), file_(std::move(file)) {}

  std::vector<std::string> arguments() && {
    std::vector<CLI::ConfigItem> items = read_items(file_);
    std::erase_if(items, [](const auto& item) { return item.name == "++" || item.name == "--"; });
    // A command's own section goes before the keys that all share.
    std::ranges::stable_sort(items, {}, [](const auto& item) { return item.parents.empty(); });
    for (const CLI::ConfigItem& item : items) {
      check(item);
      if (item.parents.empty() || item.parents.front() == command_.get_name()) add(item);
    }
    return std::move(added_);
  }

 private:
  [[noreturn]] void refuse(const std::string& fault, const std::string& step) const {
    throw InputError(strf("{}: {}.\n{}.", file_.string(), fault, step));
  }

  void check(const CLI::ConfigItem& item) const {
    auto commands = app_.get_subcommands({});
    if (!item.parents.empty()) {
      std::erase_if(commands, [&](const CLI::App* own) {
        return own->get_name() != join(item.parents, ".");
      });
      if (commands.empty())
        refuse(strf("[{}] is not a command", join(item.parents, ".")),
               "Name one, such as [optimize]");
    }
    if (std::ranges::none_of(commands,
                             [&](const CLI::App* own) { return option_for(*own, item.name); })) {
      refuse(strf("there is no option '{}'{}", item.name,
                  item.parents.empty() ? "" : " of " + item.parents.front()),
             "Write a flag's name without its dashes, as in max-drop = \"1%\"");
    }
    if (item.name == "library")
      refuse("a library is code, so only the command line may name one", "Give --library there");
  }

  // A relative path starts from the file's folder.
  std::string placed(const CLI::Option& option, const std::string& value) const {
    const fs::path path = file_.parent_path() / value;
    if (option.get_type_name() == "PATH" && option.get_single_name() != "model-filename")
      return path.string();
    const bool is_short_name = value.find_first_of("./") == std::string::npos && !fs::exists(path);
    return option.get_positional() && !value.starts_with("hf:") && !is_short_name ? path.string()
                                                                                  : value;
  }

  void add(const CLI::ConfigItem& item) {
    const CLI::Option* option = option_for(command_, item.name);
    if (!option || !given_.options.insert(option).second) return;
    const std::string flag = "--" + option->get_single_name();
    if (option->get_positional()) {
      for (size_t i = 0; !given_.has_subject && i < item.inputs.size(); ++i)
        added_.push_back(placed(*option, item.inputs[i]));
    } else if (option->get_items_expected_max() == 0) {
      const std::string value = join(item.inputs);
      if (value != "true" && value != "false")
        refuse(strf("{} is '{}'", item.name, value), "Write true or false");
      if (value == "true") added_.push_back(flag);
    } else if (option->get_trigger_on_parse() || option->get_allow_extra_args()) {
      for (const std::string& value : item.inputs)
        added_.push_back(flag + "=" + placed(*option, value));
    } else {
      const std::string value = join(item.inputs, item.name.ends_with("size") ? "x" : ",");
      if (value.empty()) refuse(strf("{} is empty", item.name), "Give it a value, or remove it");
      added_.push_back(flag + "=" + placed(*option, value));
    }
  }

  const CLI::App& app_;
  const CLI::App& command_;
  Given given_;
  fs::path file_;
  std::vector<std::string> added_;
};

}  // namespace

Configured with_config(const CLI::App& app, std::vector<std::string> args) {
  const CLI::App* command = args.empty() ? nullptr : app.get_subcommand_no_throw(args.front());
  if (!command) return {args};
  const Given given = read_given(*command, args);
  const fs::path file = given.config.value_or(kUsualFile);
  if (std::error_code ignored;
      given.ignores_config || (!given.config && !fs::exists(file, ignored)))
    return {args};
  std::vector<std::string> added = Reader(app, *command, given, file).arguments();
  // An option that takes several values would take a subject that followed it.
  std::ranges::stable_partition(added,
                                [](const std::string& arg) { return !arg.starts_with("--"); });
  const auto flags =
      std::ranges::find_if(added, [](const std::string& arg) { return arg.starts_with("--"); });
  args.insert(std::ranges::find(args, "--"), flags, added.end());
  args.insert(args.begin() + 1, added.begin(), flags);
  return {args, added.empty() ? "" : file.string()};
}

}  // namespace burnish::cli
