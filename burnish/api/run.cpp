#include "burnish/api/run.h"

#include <numeric>
#include <set>
#include <utility>

#include "burnish/api/data.h"
#include "burnish/api/job_resources.h"
#include "burnish/api/package.h"
#include "burnish/base/atomic.h"
#include "burnish/base/format.h"
#include "burnish/formats/arrays.h"
#include "burnish/formats/spool.h"
#include "burnish/measure/reference.h"

namespace burnish {
namespace {

// Outputs in the order of the samples, which calls do not keep when shapes vary. An output loses
// its first axis if that was the batch in every call.
class Results final : public Samples {
 public:
  explicit Results(size_t count) : places_(count) {}

  void add(const Call& call, const TensorMap& outputs) {
    std::vector<TensorMap> samples(call.samples.size());
    for (const auto& [name, tensor] : outputs) {
      if (tensor.rank() == 0 || std::cmp_not_equal(tensor.shape()[0], call.rows)) {
        if (call.rows > 1) {
          throw InputError(strf(
              "the output '{}' ({}) has no row for each sample of a batch.\nRun with --batch 1.",
              name, describe(tensor)));
        }
        unbatched_.insert(name);
      }
      const auto parts = split_samples(tensor, call);
      for (size_t row = 0; row < samples.size(); ++row) samples[row][name] = parts[row];
    }
    for (size_t row = 0; row < samples.size(); ++row) {
      places_[call.samples[row]] = spool_.size();
      spool_.append(samples[row]);
    }
  }

  size_t size() const override { return places_.size(); }

  TensorMap get(size_t index) const override {
    TensorMap sample = spool_.get(places_[index]);
    for (const auto& [name, shape] : shapes(index)) sample[name] = sample[name].reshaped(shape);
    return sample;
  }

  Shapes shapes(size_t index) const override {
    Shapes shapes = spool_.shapes(places_[index]);
    for (auto& [name, shape] : shapes) {
      if (!unbatched_.contains(name)) shape.erase(shape.begin());
    }
    return shapes;
  }

 private:
  Spool spool_;
  std::vector<size_t> places_;
  std::set<std::string> unbatched_;
};

}  // namespace

size_t run_to_file(const Package& package, const Data& data, const DataOptions& options,
                   std::optional<int> batch, const fs::path& output, const Host& host) {
  check_file_target(output);
  const Package::State& state = package.state();
  std::vector<std::string> notes;
  ScratchFolder scratch;
  Intake intake = intake_of(package, options, scratch);
  intake.by_task = false;
  const Dataset dataset = open_dataset(data, intake, {}, host, notes);
  for (const std::string& note : notes) warn(host, note);
  if (!batch) batch = state.report.batch;

  std::vector<size_t> all(dataset.size());
  std::iota(all.begin(), all.end(), 0);
  const Calls calls = dataset.calls(all, dataset.batch(batch));
  Results results(all.size());
  try {
    const LoadedVariant& variant =
        state.variants[variant_for(package.state(), dataset.feed(calls.front()))];
    const auto streams = static_cast<size_t>(variant.settings.streams);
    watch_for(host).each("Running", (calls.size() + streams - 1) / streams, [&](size_t round) {
      const size_t first = round * streams;
      std::vector<TensorMap> tensors(std::min(streams, calls.size() - first));
      for (size_t i = 0; i < tensors.size(); ++i) tensors[i] = dataset.feed(calls[first + i]);
      as_callers(tensors.size(), [&](size_t i) { tensors[i] = package.run(tensors[i]); });
      for (size_t i = 0; i < tensors.size(); ++i) results.add(calls[first + i], tensors[i]);
    });
  } catch (const Stopped&) {
    throw RuntimeFailure("the run was interrupted, and nothing was written.");
  }
  write_npz(results, output);
  return all.size();
}

}  // namespace burnish
