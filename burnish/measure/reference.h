#pragma once

#include <map>

#include "burnish/formats/cache.h"
#include "burnish/formats/spool.h"
#include "burnish/measure/dataset.h"
#include "burnish/measure/watch.h"
#include "burnish/runtime/runtime.h"

namespace burnish {

// The source's outputs, each computed once and kept on disk.
class Reference {
 public:
  Reference(const Dataset& data, std::shared_ptr<Session> source, Watch& watch)
      : data_(data), source_(std::move(source)), watch_(watch) {}

  const Dataset& data() const { return data_; }
  // From now on, the source runs only on inputs that the memo lacks.
  void remember_in(std::unique_ptr<Memo> memo) { memo_ = std::move(memo); }
  // Runs the calls that are new. Throws InputError if the source fails on one.
  void compute(const Calls& calls);
  // Likewise with a session that was shown to answer as the source does.
  void compute(const Calls& calls, Session& stand_in);
  // The call must have been computed.
  TensorMap outputs(const Call& call) const { return outputs_.get(places_.at(call)); }

 private:
  const Dataset& data_;
  std::shared_ptr<Session> source_;
  Watch& watch_;
  std::unique_ptr<Memo> memo_;
  Spool outputs_;
  std::map<Call, size_t> places_;
};

// A call's output cut into its samples, each with a first axis of 1. An output without a batch
// axis stays whole.
std::vector<Tensor> split_samples(const Tensor& output, const Call& call);

}  // namespace burnish
