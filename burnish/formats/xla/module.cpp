#include "burnish/formats/xla/module.h"

#include <algorithm>

#include "burnish/base/error.h"
#include "burnish/base/format.h"

namespace burnish::xla {
namespace {

constexpr int kDeepestLocation = 32;

std::string_view resolved(const Module& module, std::string_view location) {
  const auto alias = module.locations.find(trimmed(location));
  return alias == module.locations.end() ? trimmed(location) : alias->second;
}

// The innermost "file":line among names and call sites.
std::string source_line(const Module& module, std::string_view location) {
  for (int depth = 0; depth < kDeepestLocation; ++depth) {
    location = resolved(module, location);
    if (location.starts_with("callsite(")) {
      location = inside(location);
      location = location.substr(0, find_outside(location, 0, " "));
    } else if (location.starts_with('"')) {
      const std::string_view file = inside(location);
      const std::string_view rest = location.substr(after_group(location, 0));
      if (rest.starts_with(':')) {
        return strf("{}{}", file.substr(file.rfind('/') + 1), rest.substr(0, rest.find(':', 1)));
      }
      location = inside(rest);
    }
  }
  return "";
}

}  // namespace

std::string_view Op::text(std::string_view key, std::string_view other_key) const {
  auto found = attributes.find(key);
  if (found == attributes.end()) found = attributes.find(other_key);
  return found == attributes.end() ? std::string_view() : found->second;
}

Ints Op::ints(std::string_view key, std::string_view other_key) const {
  return parse_ints(text(key, other_key));
}

int64_t Op::integer(std::string_view key, std::string_view other_key) const {
  const Ints values = ints(key, other_key);
  return values.empty() ? 0 : values.front();
}

std::string_view Op::symbol(std::string_view key) const {
  std::string_view name = text(key);
  if (name.empty()) return words.empty() ? name : words.front();
  if (name.starts_with('[')) name = inside(name);
  if (name.starts_with('@')) name.remove_prefix(1);
  return name.starts_with('"') ? inside(name) : name;
}

const Function& Module::main() const {
  const auto found = functions.find("main");
  if (found != functions.end()) return found->second;
  throw InputError(
      "the text has no function @main.\nGive the StableHLO text that jax.export makes.");
}

std::string_view Module::name_at(std::string_view location) const {
  location = resolved(*this, location);
  if (!location.starts_with('"')) return {};
  return location.substr(after_group(location, 0)).starts_with(':') ? "" : inside(location);
}

std::string Module::place_of(const std::vector<const Op*>& calls) const {
  const auto line = std::ranges::count(text.substr(0, calls.back()->offset), '\n') + 1;
  // The functions of JAX's own library have no source lines.
  std::string source;
  for (auto op = calls.rbegin(); op != calls.rend() && source.empty(); ++op) {
    source = source_line(*this, (*op)->location);
  }
  return source.empty() ? strf("line {} of the StableHLO", line)
                        : strf("{} (line {} of the StableHLO)", source, line);
}

}  // namespace burnish::xla
