#include "burnish/api/optimize.h"

#include <algorithm>
#include <ctime>
#include <utility>

#include "burnish/api/changed_words.h"
#include "burnish/api/job_setup.h"
#include "burnish/api/package.h"
#include "burnish/base/format.h"
#include "burnish/search/search.h"

namespace burnish {
namespace {

// Hashing, probing and writing a package go through its source's bytes at about this rate.
constexpr double kPackagedBytesPerSecond = 6e7;
// By which a job may overrun its time limit, in all.
constexpr double kLateSeconds = 2;
constexpr double kLateShare = 0.04;

// What must be left over after the search, beyond what a job may be late.
double packaging_seconds(const Job& job) {
  uint64_t bytes = job.framework ? job.framework->runners.front().bytes : 0;
  for (const fs::path& file : job.files) bytes += fs::file_size(file);
  const double limit = job.options.time_limit;
  return std::clamp(static_cast<double>(bytes) / kPackagedBytesPerSecond -
                        std::max(kLateSeconds, kLateShare * limit),
                    0.0, limit / 4);
}

Package optimize_source(Source source, const Data& data, const OptimizeOptions& options,
                        const Host& host, double opening_seconds = 0) {
  prefer_generator(source, options);
  std::optional<Package> package;
  with_job(source, data, options, host, [&](const Job& job) {
    job.watch.start_earlier(opening_seconds);
    job.watch.postpone_limit(-packaging_seconds(job));
    Result result = search(job);
    note_changed_words(job, source.side_files, host, result);
    result.notes.insert(result.notes.begin(), source.notes.begin(), source.notes.end());
    if (result.max_latency && !meets_limit(result, result.candidates[result.winner])) {
      warn(host, strf("no version was shown to meet the latency limit of {:g} ms.",
                      1e3 * *result.max_latency));
    }
    package = make_package(result, source.side_files, host, job.framework, source.call);
  });
  if (!package) throw InternalError("the search gave no package.");
  return *package;
}

}  // namespace

Package optimize(const std::string& model, const Data& data, const OptimizeOptions& options,
                 const Host& host) {
  check_options(options, data);
  // Loading a framework's model takes long, and a mistyped path should not wait for that.
  if (const auto* path = std::get_if<fs::path>(&data)) {
    if (std::error_code ignored; !fs::is_directory(*path, ignored)) File::open(*path);
  }
  if (is_package(model)) return optimize(load_quietly(model, host), data, options, host);
  // Opening counts against the time limit only while the processor works, which leaves out
  // downloads.
  const double start = steady_seconds();
  const std::clock_t used = std::clock();
  Source source = open_model(model, host);
  const double seconds =
      std::min(steady_seconds() - start, static_cast<double>(std::clock() - used) / CLOCKS_PER_SEC);
  return optimize_source(std::move(source), data, options, host, seconds);
}

Package optimize(std::shared_ptr<const Framework> model, const Data& data,
                 const OptimizeOptions& options, const Host& host) {
  return optimize(open_model(std::move(model)), data, options, host);
}

Package optimize(Source source, const Data& data, const OptimizeOptions& options,
                 const Host& host) {
  check_options(options, data);
  return optimize_source(std::move(source), data, options, host);
}

}  // namespace burnish
