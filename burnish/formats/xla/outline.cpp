#include "burnish/formats/xla/outline.h"

#include <set>

#include "burnish/base/format.h"
#include "burnish/formats/xla/interface.h"

namespace burnish::xla {

std::string scope_name(std::string_view name) {
  return std::string(name.substr(name.starts_with("jit(") ? name.find('/') + 1 : 0));
}

std::vector<std::string> plain_names(const std::vector<std::string_view>& paths) {
  std::vector<std::string> names;
  std::set<std::string> taken = {""};
  for (const std::string_view path : paths) {
    std::string name = plain_name(path);
    if (taken.contains(name)) name = strf("arg{}", names.size());
    while (!taken.insert(name).second) name += '_';
    names.push_back(std::move(name));
  }
  return names;
}

}  // namespace burnish::xla
