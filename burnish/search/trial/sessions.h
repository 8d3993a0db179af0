#pragma once

#include <memory>

#include "burnish/search/job.h"
#include "burnish/search/result.h"

namespace burnish {

// The source in its runtime. The job cannot go on without it, so a worker that dies is
// started again, once. Throws InputError if the runtime refuses the model.
std::shared_ptr<Session> open_source(const Job& job, const Settings& settings);

// The candidate, loaded. For a text model, a run is teacher-forced and a timed call generates.
std::unique_ptr<Session> open_session(const Job& job, Runtime& runtime, const Candidate& candidate);

}  // namespace burnish
