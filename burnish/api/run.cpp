#include "burnish/api/run.h"

#include <nlohmann/json.hpp>
#include <numeric>
#include <utility>

#include "burnish/api/data.h"
#include "burnish/api/package.h"
#include "burnish/api/workshop.h"
#include "burnish/base/atomic.h"
#include "burnish/formats/arrays.h"
#include "burnish/formats/spool.h"

namespace burnish {
namespace {

// Outputs in the order of the samples, which calls do not keep when shapes vary.
class Reordered final : public Samples {
 public:
  explicit Reordered(size_t count) : places_(count) {}

  void put(size_t sample, const TensorMap& outputs) {
    places_[sample] = spool_.size();
    spool_.append(outputs);
  }
  size_t size() const override { return places_.size(); }
  TensorMap get(size_t index) const override { return spool_.get(places_[index]); }
  Shapes shapes(size_t index) const override { return spool_.shapes(places_[index]); }

 private:
  Spool spool_;
  std::vector<size_t> places_;
};

Tensor part_for(const std::string& name, const Tensor& output, const Call& call, size_t row) {
  if (output.rank() > 0 && std::cmp_equal(output.shape()[0], call.rows)) {
    return output.rows(static_cast<int64_t>(row), 1)
        .reshaped({output.shape().begin() + 1, output.shape().end()});
  }
  if (call.rows == 1) return output;
  throw InputError("the output '" + name + "' (" + describe(output) +
                   ") has no row for each sample of a batch.\nRun with --batch 1.");
}

}  // namespace

size_t run_to_file(const Package& package, const Data& data, std::optional<int> batch,
                   const fs::path& output, const Host& host) {
  check_file_target(output);
  const Package::State& state = package.state();
  std::vector<std::string> notes;
  const Dataset dataset = open_dataset(data, state.inputs, {}, state.side_files, host, notes);
  for (const std::string& note : notes) warn(host, note);
  if (!batch) batch = nlohmann::json::parse(state.report).at("samples").at("batch");

  std::vector<size_t> all(dataset.size());
  std::iota(all.begin(), all.end(), 0);
  const Calls calls = dataset.calls(all, dataset.batch(batch));
  Reordered results(all.size());
  try {
    watch_for(host).each("Running", calls.size(), [&](size_t i) {
      const TensorMap outputs = package.run(dataset.feed(calls[i]));
      for (size_t row = 0; row < calls[i].samples.size(); ++row) {
        TensorMap sample;
        for (const auto& [name, tensor] : outputs)
          sample[name] = part_for(name, tensor, calls[i], row);
        results.put(calls[i].samples[row], sample);
      }
    });
  } catch (const Stopped&) {
    throw RuntimeFailure("the run was interrupted, and nothing was written.");
  }
  write_npz(results, output);
  return all.size();
}

}  // namespace burnish
