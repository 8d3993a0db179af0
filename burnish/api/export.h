#pragma once

#include <string>
#include <vector>

#include "burnish/api/job_resources.h"
#include "burnish/api/package.h"
#include "burnish/api/workload.h"
#include "burnish/ir/graph.h"
#include "burnish/measure/dataset.h"
#include "burnish/runtime/json.h"

// What the forms of an export share.

namespace burnish {

// A variant of the package, in the runtime that it is exported for.
struct Deployed {
  size_t variant = 0;
  std::string runtime;
  Settings settings;

  // Then its file needs the engine's library.
  bool on_engine() const { return !traits_of(runtime).operator_library.empty(); }
};

// On one thread, a synchronous call of OpenVINO that fails returns the last call's outputs.
// Triton's calls are asynchronous.
bool hides_failures(const Deployed& deployed, const ExportOptions& options);

class ExportJob {
 public:
  // Why a variant cannot serve the export, or nothing.
  using Objection = std::function<std::string(const LoadedVariant&)>;

  ExportJob(const Package& package, const Data& data, const ExportOptions& options,
            const Host& host);

  // The best variant that a file can stand for and that has no objection, or else the lossless one
  // in `runtime`. A note says what that costs. Calls outside its sizes are not made from then on.
  // `without_engine` says why the engine's library cannot go along, and is empty if it can. The
  // engine has no lossless variant to fall back on, so Unsupported is thrown instead.
  Deployed choose(const Objection& objection, const std::string& runtime,
                  const std::string& without_engine);
  // The variant's own, in the package.
  Graphs graphs(const Deployed& deployed) const;
  // One of them, with the guards that make it fail where the package would turn to another variant.
  Model guarded_model(const Deployed& deployed, const fs::path& graph) const;
  // With its weights beside it if they need a file, and so the engine's library.
  fs::path write_model(const Deployed& deployed, const Model& model, const fs::path& file) const;
  // Beside the model, and never in the place of a file that is there.
  void write_side_files(const fs::path& folder) const;
  // Loads the files as a user would, and throws unless they answer as the package does.
  void check(const Deployed& deployed, const Graphs& files);
  // The variant's own files, in the deployed runtime.
  std::unique_ptr<Session> open(const Deployed& deployed);
  Runtime& runtime(const std::string& name);
  const TensorMap& usual_call() const { return calls_.front(); }
  // A usual call with so many samples. Nothing if the model takes no such batch.
  std::optional<TensorMap> call_of(size_t rows) const;
  // `details` are further keys of the report.
  Exported finish(const Deployed& deployed, std::vector<fs::path> files, const Json& details) const;

  const Package::State& state;
  const ExportOptions& options;
  const Host& host;
  const std::unique_ptr<const Workload> workload;
  JobResources resources;
  std::vector<std::string> notes;

 private:
  std::string export_fault(const LoadedVariant& variant) const;
  // The first variant that runs in the runtime that verified it. `faults` has each one's.
  Deployed first_as_verified(const std::vector<std::string>& faults,
                             const std::string& runtime) const;
  // A lossless variant of the engine's, in a stock runtime, if that is faster than `rival`.
  std::optional<Deployed> moved_to_stock(size_t index, const Deployed& rival);
  // The second's time over the first's, on the usual call.
  double time_ratio(const Deployed& first, const Deployed& second, const std::string& step);
  // How the files' answers differ from the package's; empty if they do not.
  std::string mismatch(const Deployed& deployed, const Graphs& files);
  void note_cost(const Deployed& deployed, const std::string& reason);

  std::optional<Dataset> data_;
  std::vector<TensorMap> calls_;  // the first is a usual one
  double largest_difference_ = 0;
  double relative_time_ = 1;
};

Exported export_folder(ExportJob& job, const fs::path& folder);
Exported export_triton(ExportJob& job, const fs::path& repository);

}  // namespace burnish
