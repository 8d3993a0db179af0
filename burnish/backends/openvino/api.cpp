#include "burnish/backends/openvino/api.h"

#include <sstream>
#include <vector>

#include "burnish/base/error.h"
#include "burnish/base/format.h"

namespace burnish::openvino {
namespace {

// A message has a line of source location for each layer that rethrew it.
std::string without_locations(const std::string& message) {
  std::istringstream stream(message);
  std::vector<std::string> lines;
  for (std::string line; std::getline(stream, line);) {
    const bool location = line.starts_with("Exception from") || line.starts_with("Check '");
    if (!line.empty() && !location) lines.push_back(line);
  }
  return lines.empty() ? message : join(lines, " ");
}

}  // namespace

Api::Api(const fs::path& library)
    : library_({"openvino", "openvino/libs", "libopenvino_c.so"}, library) {
#define BURNISH_LOAD(name) name = library_.symbol<decltype(ov_##name)>("ov_" #name);  // NOLINT
  BURNISH_OPENVINO_FUNCTIONS(BURNISH_LOAD)
#undef BURNISH_LOAD
  core_ = {get<ov_core_t*>(core_create), core_free};
}

void Api::check(ov_status_e status) const {
  if (status == OK) return;
  const std::string message = without_locations(take(get_last_err_msg()));
  throw RuntimeFailure("openvino: " +
                       (message.empty() ? strf("error {}", static_cast<int>(status)) : message));
}

std::string Api::take(const char* text) const {
  if (!text) return "";
  std::string copy = text;
  free(text);
  return copy;
}

}  // namespace burnish::openvino
