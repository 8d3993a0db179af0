#pragma once

#include <memory>

#include "burnish/search/job.h"

namespace burnish {

// The source in its runtime. The job cannot go on without it, so a worker that dies is
// started again, once. Throws InputError if the runtime refuses the model.
std::shared_ptr<Session> open_source(const Job& job, const Settings& settings);

}  // namespace burnish
