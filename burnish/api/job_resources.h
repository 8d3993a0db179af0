#pragma once

#include <string>

#include "burnish/api/host.h"
#include "burnish/backends/backends.h"
#include "burnish/base/file.h"
#include "burnish/measure/watch.h"

namespace burnish {

// The clock, the scratch folder and the workers' runtimes of one job.
struct JobResources {
  explicit JobResources(const Host& host);

  Watch watch;
  ScratchFolder scratch;
  std::shared_ptr<WorkerLimits> limits = std::make_shared<WorkerLimits>();
  Runtimes runtimes;
  Runtimes gpu_runtimes;
  std::shared_ptr<Runtime> reference;  // one of `runtimes`
};

void warn(const Host& host, const std::string& message);
Watch watch_for(const Host& host);
// Throws Unsupported unless the host has the service. `instead` is a way to do without it.
void require_service(bool present, std::string_view name, std::string_view task,
                     std::string_view instead = "");

// Throws InputError unless it is a share between 0 and 1.
void check_budget(std::optional<double> max_drop);

}  // namespace burnish
