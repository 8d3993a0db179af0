#include "burnish/search/result.h"

namespace burnish {

int batch_of(const Result& result, const Candidate& candidate) {
  return candidate.settings.batch > 0 ? candidate.settings.batch : result.batch;
}

double relative_load(const Result& result, const Candidate& candidate) {
  return static_cast<double>(batch_of(result, candidate) * candidate.settings.streams) /
         batch_of(result, result.candidates.front());
}

std::optional<double> samples_per_second(const Result& result, const Candidate& candidate) {
  if (!candidate.seconds) return std::nullopt;
  return batch_of(result, candidate) * candidate.settings.streams / *candidate.seconds;
}

uint64_t source_bytes(const Result& result) {
  for (const Candidate& candidate : result.candidates) {
    if (candidate.verified && candidate.bytes > 0) return candidate.bytes;
  }
  return 0;
}

double merit(const Result& result, const Candidate& candidate) {
  if (!result.goal.by_size) return candidate.speedup ? candidate.speedup->value : 0;
  if (candidate.bytes == 0) return 0;
  return static_cast<double>(source_bytes(result)) / static_cast<double>(candidate.bytes);
}

bool meets_limit(const Result& result, const Candidate& candidate) {
  if (!result.max_latency) return true;
  return candidate.p90_seconds && *candidate.p90_seconds <= *result.max_latency;
}

}  // namespace burnish
