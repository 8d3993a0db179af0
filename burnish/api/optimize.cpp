#include "burnish/api/optimize.h"

#include <utility>

#include "burnish/api/package.h"
#include "burnish/api/subject.h"
#include "burnish/base/format.h"
#include "burnish/search/search.h"

namespace burnish {
namespace {

Package optimize_source(Source source, const Data& data, const OptimizeOptions& options,
                        const Host& host, ScratchFolder& scratch, std::vector<std::string> notes) {
  prefer_generator(source, options);
  std::optional<Package> package;
  with_job(source, data, options, host, scratch, notes, [&](const Job& job) {
    Result result = search(job);
    result.notes.insert(result.notes.begin(), notes.begin(), notes.end());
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
  ScratchFolder scratch;
  std::vector<std::string> notes;
  Source source = open_model(model, host, scratch, notes);
  return optimize_source(std::move(source), data, options, host, scratch, std::move(notes));
}

Package optimize(std::shared_ptr<const Framework> model, const Data& data,
                 const OptimizeOptions& options, const Host& host) {
  return optimize(Source{.name = model->name, .framework = std::move(model)}, data, options, host);
}

Package optimize(Source source, const Data& data, const OptimizeOptions& options,
                 const Host& host) {
  check_options(options, data);
  ScratchFolder scratch;
  return optimize_source(std::move(source), data, options, host, scratch, {});
}

}  // namespace burnish
