#pragma once

#include <optional>
#include <string>
#include <vector>

#include "burnish/api/data.h"
#include "burnish/api/job_resources.h"
#include "burnish/api/source.h"
#include "burnish/search/job.h"

// What readies a source and its samples for a job that runs them.

namespace burnish {

// Every ONNX Runtime that Burnish can drive reads these. A later IR version adds only types.
inline constexpr int64_t kSafeIrVersion = 11;
inline constexpr int64_t kSafeOpset = 23;
inline constexpr int64_t kOldestOpset = 7;

// Throws InputError for an option out of range, or options that exclude each other.
void check_options(const OptimizeOptions& options, const Data& data);

// The given samples, else those that came with the model, which `data` then holds, else random
// ones. A source in a framework is bound to them.
Dataset dataset_for(Source& source, Data& data, OptimizeOptions& options,
                    std::optional<FrameworkModel>& bound, const Host& host);

// Whether one of its runners works on a GPU here. It may be null.
bool runs_on_gpu(const FrameworkModel* framework);

// Replaces files that the first runtime would refuse for their links or their version.
void make_loadable(Source& source, JobResources& resources, const Host& host);

// Throws InputError for a name that is neither a built-in runtime's, of either device, nor one of
// the framework's.
void check_runtimes(const std::vector<std::string>& names, const FrameworkModel* framework);

// Does all of the above, and hands the job to `work`. Its files last until that returns.
void with_job(Source& source, Data data, OptimizeOptions options, const Host& host,
              const std::function<void(const Job&)>& work);

// The first ONNX export that succeeds. No gate has checked it.
fs::path first_export(const FrameworkModel& model, Watch& watch, ScratchFolder& scratch);

}  // namespace burnish
