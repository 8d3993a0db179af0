#include "burnish/measure/reference.h"

#include <utility>

#include "burnish/base/error.h"
#include "burnish/base/excuse.h"
#include "burnish/base/format.h"

namespace burnish {
namespace {

constexpr size_t kQuietCalls = 32;

}  // namespace

void Reference::compute(const Calls& calls) { compute(calls, *source_); }

void Reference::compute(const Calls& calls, Session& stand_in) {
  Calls missing;
  for (const Call& call : calls) {
    if (!places_.contains(call)) missing.push_back(call);
  }
  const auto run = [&](size_t i) {
    const TensorMap inputs = data_.feed(missing[i]);
    TensorMap outputs;
    try {
      const auto answer = [&] { return stand_in.run(inputs); };
      outputs = memo_ ? memo_->get(inputs, answer) : answer();
    } catch (const RuntimeFailure& failure) {
      excuse(failure);
      throw InputError(
          strf("the model fails on sample {}: {}\nCheck that the samples have the "
               "shapes and values that the model was made for.",
               missing[i].samples.front(), failure.what()));
    }
    places_[missing[i]] = outputs_.size();
    outputs_.append(outputs);
  };
  watch_.each(missing.size() > kQuietCalls ? "Running the source" : "", missing.size(), run);
  stand_in.pause();
}

std::vector<Tensor> split_samples(const Tensor& output, const Call& call) {
  if (call.rows == 1 || output.rank() == 0 || std::cmp_not_equal(output.shape()[0], call.rows)) {
    return {output};
  }
  std::vector<Tensor> samples;
  for (int64_t row = 0; row < std::ssize(call.samples); ++row) {
    samples.push_back(output.rows(row, 1));
  }
  return samples;
}

}  // namespace burnish
