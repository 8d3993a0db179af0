#include "burnish/runtime/runtime.h"

#include <chrono>

#include "burnish/base/error.h"
#include "burnish/base/format.h"

namespace burnish {

double Session::time(size_t first, size_t count) {
  if (staged_.empty() || count == 0) throw InternalError("there are no calls to time.");
  run(staged_[(first + staged_.size() - 1) % staged_.size()]);
  const auto start = std::chrono::steady_clock::now();
  for (size_t i = 0; i < count; ++i) run(staged_[(first + i) % staged_.size()]);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  return elapsed.count() / static_cast<double>(count);
}

std::vector<ValueInfo> Runtime::infer_outputs(const std::filesystem::path& /*model*/) {
  throw RuntimeFailure(strf("{} does not infer types.", name()));
}

}  // namespace burnish
