#pragma once

#include <string>
#include <vector>

#include "burnish/search/job.h"
#include "burnish/search/result.h"

namespace burnish {

// The fastest candidate that passes the gate. At the time limit, or when the user asks, it ends
// with the best so far.
Result search(const Job& job);

struct Recheck {
  Result result;
  std::vector<std::string> failures;  // a clause each
};

// Gates and races the given candidates on all the samples, against the job's source.
Recheck recheck(const Job& job, const std::vector<Candidate>& candidates,
                std::optional<double> min_speedup);

}  // namespace burnish
