#pragma once

#include <string>

#include "burnish/api/host.h"
#include "burnish/base/file.h"
#include "burnish/measure/watch.h"
#include "burnish/runtime/proxy.h"

namespace burnish {

// The clock, the scratch folder and the workers' runtimes of one job.
struct Workshop {
  explicit Workshop(const Host& host);

  Watch watch;
  ScratchFolder scratch;
  std::shared_ptr<WorkerLimits> limits = std::make_shared<WorkerLimits>();
  Runtimes runtimes;
  Runtimes gpu_runtimes;
};

void warn(const Host& host, const std::string& message);
std::shared_ptr<Runtime> worker_for(const std::string& name, const Host& host,
                                    std::shared_ptr<const WorkerLimits> limits = nullptr);
Watch watch_for(const Host& host);

// Throws InputError unless it is a share between 0 and 1.
void check_budget(std::optional<double> max_drop);

}  // namespace burnish
