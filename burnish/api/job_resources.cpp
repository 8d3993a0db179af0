#include "burnish/api/job_resources.h"

#include <iostream>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/measure/contention.h"
#include "burnish/report/printable.h"

namespace burnish {

void warn(const Host& host, const std::string& message) {
  const std::string line = printable(message);
  if (host.warn) {
    host.warn(line);
  } else {
    std::cerr << "warning: " << line << '\n';
  }
}

Watch watch_for(const Host& host) {
  Watch::Hooks hooks{.stop_requested = host.stop_requested, .free_share = free_share_of_cores};
  if (host.progress) {
    hooks.progress = [&host](const std::string& step, size_t done, size_t total) {
      host.progress({step, done, total});
    };
  }
  return Watch(std::move(hooks));
}

void require_service(bool present, std::string_view name, std::string_view task,
                     std::string_view instead) {
  if (present) return;
  throw Unsupported(strf("{} needs the service {}.\nUse the burnish command that pip installs{}{}.",
                         task, name, instead.empty() ? "" : ", or ", instead));
}

JobResources::JobResources(const Host& host) : watch(watch_for(host)) {
  for (const auto& [name, path] : host.libraries) make_runtime(name);
  for (const std::string& name : runtime_names())
    runtimes.push_back(make_worker(name, host.libraries, limits));
  for (const std::string& name : gpu_runtime_names())
    gpu_runtimes.push_back(make_worker(name, host.libraries, limits));
  reference = find_runtime(runtimes, kReferenceRuntime);
  if (const Availability state = reference->availability(); !state.available) {
    throw Unsupported(state.reason);
  }
  limits->poll = [this] { watch.check(); };
}

void check_budget(std::optional<double> max_drop) {
  if (!max_drop || (*max_drop >= 0 && *max_drop < 1)) return;
  if (*max_drop >= 1 && *max_drop < 100) {
    throw InputError(strf("the budget {0:g} is not a share below 1.\nWrite {0:g}% or {1:g}.",
                          *max_drop, *max_drop / 100));
  }
  throw InputError(
      strf("the budget {:g} is not a share below 1.\nWrite it as 1% or 0.01.", *max_drop));
}

}  // namespace burnish
