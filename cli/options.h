#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "burnish/burnish.h"
#include "cli/values.h"

namespace burnish::cli {

// A row of the table from which come the flags, burnish.toml's keys and Python's keywords. It
// refers to its member, so it must not outlive the struct.
struct Option {
  // The types that Python can set.
  using Member =
      std::variant<bool*, int*, uint64_t*, double*, std::string*, fs::path*, std::optional<bool>*,
                   std::optional<int>*, std::optional<double>*, std::vector<int>*, Shape*,
                   std::vector<double>*, std::vector<std::string>*, std::map<std::string, Shape>*,
                   decltype(WhatIf::layers)*>;

  // `usage` is as the help shows it: "MODEL", "--bgr" or "-o,--output PATH". With "..." at its end,
  // several values may follow. `keyword` is needed only if Python's name is not the flag's.
  template <typename Value, typename Target>
  Option(std::string_view usage, const Kind<Value>& kind, Target& target, std::string help,
         std::string_view keyword = "")
      : Option(usage, kind.traits, std::move(help), keyword) {
    repeats = !std::is_assignable_v<Target&, Value>;
    if constexpr (std::is_constructible_v<Member, Target*>) member = &target;
    set_ = [&target, &kind](std::string_view name, std::string_view text) {
      Value value = kind.parse(name, text);
      if constexpr (std::is_assignable_v<Target&, Value>) {
        target = std::move(value);
      } else if constexpr (requires { target.push_back(value); }) {
        target.push_back(std::move(value));
      } else {
        target[value.first] = std::move(value.second);
      }
    };
  }

  // Sets the member, or adds to it if the option repeats. Errors call the option `name`.
  void parse(std::string_view name, std::string_view text) const;
  bool is_positional() const { return !flags.starts_with('-'); }

  std::string flags;        // "-o,--output"
  std::string placeholder;  // "PATH"
  std::string key;          // in burnish.toml
  std::string keyword;      // in Python
  std::string help;
  std::string group;  // the heading in the help, if it has its own
  KindTraits traits;
  std::optional<Member> member;
  bool repeats = false;
  bool takes_several = false;
  bool required = false;

 private:
  Option(std::string_view usage, KindTraits traits, std::string help, std::string_view keyword);

  std::function<void(std::string_view name, std::string_view text)> set_;
};

using Options = std::vector<Option>;

Options operator+(Options first, const Options& second);
Option required(Option option);
Options grouped(const std::string& heading, Options options);

Options options_of(DataOptions& options);
Options options_of(OptimizeOptions& options);
Options options_of(GenerateOptions& options);
Options options_of(VerifyOptions& options);
Options options_of(ExportOptions& options);
Options options_of(PruneOptions& options);
Options options_of(QuantizeOptions& options);
Options options_of(BenchOptions& options);
Options options_of(ProfileOptions& options);
Options options_of(CostOptions& options);

}  // namespace burnish::cli
