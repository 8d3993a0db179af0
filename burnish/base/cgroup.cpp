#include "burnish/base/cgroup.h"

#include <algorithm>
#include <charconv>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "burnish/base/file.h"

namespace burnish {
namespace {

std::vector<std::string> words_in(std::istream&& text) {
  std::vector<std::string> words;
  for (std::string word; text >> word;) words.push_back(word);
  return words;
}

// Nothing if the file is absent, or says "max" or -1.
std::optional<uint64_t> number_in(const fs::path& file, size_t position = 0) {
  const auto words = words_in(std::ifstream(file));
  if (position >= words.size()) return std::nullopt;
  const std::string& word = words[position];
  uint64_t number = 0;
  const bool valid =
      std::from_chars(word.data(), word.data() + word.size(), number).ec == std::errc();
  return valid ? std::optional(number) : std::nullopt;
}

bool lists(const std::string& names, const std::string& name) {
  return ("," + names + ",").find("," + name + ",") != std::string::npos;
}

// The process's group for a controller of version 1, or for an empty name in version 2.
fs::path own_group(const fs::path& process, const std::string& controller) {
  std::ifstream file(process / "cgroup");
  for (std::string id, names, path;
       std::getline(file, id, ':') && std::getline(file, names, ':') && std::getline(file, path);) {
    if (lists(names, controller)) return path;
  }
  return {};
}

// The folders from the top of each mount down to that group. A mount may show only a subtree.
std::vector<fs::path> group_folders(const fs::path& process, const std::string& controller) {
  constexpr size_t kRoot = 3;
  constexpr size_t kMountPoint = 4;
  const fs::path group = own_group(process, controller);
  std::vector<fs::path> folders;
  std::ifstream mounts(process / "mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    if (line.find(controller.empty() ? " - cgroup2 " : " - cgroup ") == std::string::npos) continue;
    const auto words = words_in(std::istringstream(line));
    if (!controller.empty() && !lists(words.back(), controller)) continue;
    const fs::path inside = group.lexically_relative(words.at(kRoot));
    if (inside.empty() || *inside.begin() == "..") continue;
    folders.emplace_back(words.at(kMountPoint));
    for (const fs::path& part : inside) {
      if (part != ".") folders.push_back(folders.back() / part);
    }
  }
  return folders;
}

void tighten(std::optional<uint64_t>& limit, uint64_t value) {
  limit = std::min(limit.value_or(value), value);
}

void limit_cores(GroupLimits& limits, std::optional<uint64_t> quota,
                 std::optional<uint64_t> period) {
  if (quota && period && *period > 0) tighten(limits.cores, *quota / *period);
}

// `prefix` starts the names in memory.stat that count the groups below too.
void limit_memory(GroupLimits& limits, const fs::path& limit_file, const char* usage_name,
                  const std::string& prefix) {
  const auto limit = number_in(limit_file);
  if (!limit) return;
  uint64_t used = number_in(limit_file.parent_path() / usage_name).value_or(0);
  std::ifstream figures(limit_file.parent_path() / "memory.stat");
  std::string name;
  for (uint64_t bytes = 0; figures >> name >> bytes;) {
    if (name == prefix + "inactive_file" || name == prefix + "active_file")
      used -= std::min(used, bytes);
  }
  tighten(limits.free_memory, *limit - std::min(*limit, used));
}

}  // namespace

GroupLimits group_limits(const fs::path& process) {
  GroupLimits limits;
  for (const fs::path& folder : group_folders(process, "")) {
    limit_cores(limits, number_in(folder / "cpu.max"), number_in(folder / "cpu.max", 1));
    limit_memory(limits, folder / "memory.max", "memory.current", "");
  }
  for (const fs::path& folder : group_folders(process, "cpu")) {
    limit_cores(limits, number_in(folder / "cpu.cfs_quota_us"),
                number_in(folder / "cpu.cfs_period_us"));
  }
  for (const fs::path& folder : group_folders(process, "memory"))
    limit_memory(limits, folder / "memory.limit_in_bytes", "memory.usage_in_bytes", "total_");
  return limits;
}

}  // namespace burnish
