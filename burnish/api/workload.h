#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "burnish/api/data.h"
#include "burnish/api/job_resources.h"
#include "burnish/package/manifest.h"
#include "burnish/workloads/generator.h"
#include "burnish/workloads/phases.h"

namespace burnish {

// What a package's graphs do for a sample: one call, or generating text.
class Workload {
 public:
  using Loader = std::function<std::unique_ptr<Session>(const fs::path& graph)>;

  virtual ~Workload() = default;

  virtual std::optional<Generator> generator() const { return std::nullopt; }

  // For the user's samples, or with `random` for made-up ones. `notes` must outlast it.
  virtual Intake intake(Intake of_inputs, bool random, std::vector<std::string>& notes) const = 0;
  // The package's own inputs, for a call of such samples.
  virtual TensorMap inputs_for(TensorMap samples) const = 0;
  // Samples that its sessions take: enough of the first to compare two sessions on.
  virtual Dataset compared_samples(Dataset samples, const Graphs& lossless,
                                   JobResources& resources) const = 0;

  // A run gives what the gate judges, and a timed call does the real job.
  virtual std::unique_ptr<Session> open(Runtime& runtime, const Graphs& graphs,
                                        const Settings& settings) const = 0;
  // One that only runs, from the files that `own` were exported to, each loaded by itself.
  virtual std::unique_ptr<Session> open_exported(const Graphs& exported, const Graphs& own,
                                                 const Loader& load) const = 0;

  // `shapes` and `batch` are as for fixed_inputs().
  virtual std::vector<Phase> phases(const Graphs& graphs, const Shapes& shapes,
                                    std::optional<int64_t> batch) const = 0;
};

// The report is that of one of the manifest's machines.
std::unique_ptr<Workload> workload_of(const Manifest& manifest, const Report& report);

Graphs graphs_of(const fs::path& folder, const Variant& variant);

// Those of the report's timed call, for the intake's inputs.
Shapes timed_shapes(const Report& report, const Intake& intake);

}  // namespace burnish
