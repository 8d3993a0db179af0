#include "cli/config.h"

#include <toml++/toml.h>

#include <algorithm>

#include "burnish/api/source.h"
#include "burnish/base/format.h"

namespace burnish::cli {
namespace {

using Entries = std::map<std::string, const toml::node*>;

std::string place_of(const toml::source_region& source) {
  return strf("{}, line {}", *source.path, source.begin.line);
}

[[noreturn]] void refuse_at(const toml::source_region& source, std::string_view fault,
                            std::string_view step) {
  throw InputError(strf("{}: {}.\n{}.", place_of(source), fault, step));
}

toml::table read_toml(const fs::path& file) {
  const std::string text = read_file(file);
  if (text.find('\0') != std::string::npos) {
    throw InputError(strf("{} has a zero byte, as UTF-16 does.\nSave it as UTF-8.", file.string()));
  }
  try {
    return toml::parse(text, file.string());
  } catch (const toml::parse_error& error) {
    throw InputError(
        strf("{}, line {}, is not TOML. {}.\nCorrect it, and save it as UTF-8. Text goes in "
             "quotes, as in max-drop = \"1%\".",
             file.string(), error.source().begin.line, error.description()));
  }
}

// The keys of a command's section, or with no `section` those that all commands share.
Entries entries_of(const toml::table& table, std::span<const Command> commands,
                   const std::string& section) {
  Entries entries;
  for (const auto& [name, node] : table) {
    std::string key(name.str());
    const bool is_section = section.empty() && node.is_table();
    if (is_section && std::ranges::count(commands, key, &Command::name) > 0) continue;
    std::ranges::replace(key, '_', '-');
    const toml::source_region& at = name.source();
    if (std::ranges::none_of(commands, [&](const Command& command) {
          return std::ranges::count(command.options, key, &Option::key) > 0;
        })) {
      if (is_section)
        refuse_at(at, strf("[{}] is not a command", key), "Name one, such as [optimize]");
      refuse_at(at, strf("there is no option '{}'{}", key, section.empty() ? "" : " of " + section),
                "Write a flag's name without its dashes, as in max-drop = \"1%\"");
    }
    if (key == "library")
      refuse_at(at, "a library is code, so only the command line may name one",
                "Give --library there");
    if (!entries.emplace(key, &node).second)
      refuse_at(at, strf("{} is given twice", key), "Remove one of them");
  }
  return entries;
}

// The value as the command line would have it.
std::string text_of(const toml::node& node, const std::string& key) {
  if (const auto* whole = node.as_integer()) return std::to_string(whole->get());
  if (const auto* number = node.as_floating_point()) return strf("{}", number->get());
  if (const auto* truth = node.as_boolean()) return truth->get() ? "true" : "false";
  if (!node.is_string()) {
    refuse_at(node.source(), strf("{} is not text, a number or a list of them", key),
              "Write its value as on the command line, in quotes");
  }
  return node.as_string()->get();
}

std::vector<std::string> texts_of(const toml::node& node, const Option& option) {
  if (!node.is_array()) return {text_of(node, option.key)};
  std::vector<std::string> texts;
  for (const toml::node& item : *node.as_array()) texts.push_back(text_of(item, option.key));
  return option.repeats ? texts : std::vector{join(texts, ",")};
}

std::string from_folder(const fs::path& folder, Refers refers, const std::string& text) {
  const fs::path path = folder / text;
  if (refers != Refers::to_model) return refers == Refers::to_path ? path.string() : text;
  const bool is_short_name = text.find_first_of("./") == std::string::npos && !fs::exists(path);
  return is_short_name || text.starts_with(kHubPrefix) ? text : path.string();
}

}  // namespace

void apply_config(const fs::path& file, std::span<const Command> commands, const Command& command,
                  std::set<const Option*>& given) {
  const toml::table root = read_toml(file);
  Entries entries;
  for (const Command& each : commands) {
    const toml::table* section = root[each.name].as_table();
    if (!section) continue;
    Entries own = entries_of(*section, {&each, 1}, each.name);
    if (&each == &command) entries = std::move(own);
  }
  // A key of the command's own section stays.
  entries.merge(entries_of(root, commands, ""));

  for (const Option& option : command.options) {
    if (given.contains(&option) || !entries.contains(option.key)) continue;
    const toml::node& node = *entries.at(option.key);
    for (const std::string& text : texts_of(node, option)) {
      if (text.empty())
        refuse_at(node.source(), option.key + " is empty", "Give it a value, or remove it");
      option.parse(place_of(node.source()) + ": " + option.key,
                   from_folder(file.parent_path(), option.traits.refers, text));
      given.insert(&option);
    }
  }
}

}  // namespace burnish::cli
