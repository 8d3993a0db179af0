#pragma once

#include <functional>
#include <vector>

#include "burnish/passes/fit/stepper.h"
#include "burnish/passes/prune/couplings.h"

namespace burnish {

// The calibration calls that fit, from the first on, and those after them that check a fit.
struct FitCalls {
  size_t fit = 0;
  size_t check = 0;
};

// What it costs to remove more and more of a group.
struct Ranking {
  struct Level {
    size_t removed = 0;  // so many of `order`; what remains is a multiple that kernels like
    double damage = 0;
  };
  Units order;
  std::vector<Level> levels;
};

// The damage that a model's outputs show, on the calls from `first` on.
using Judge = std::function<double(size_t first, const std::vector<TensorMap>& outputs)>;

// Each level's damage is its error in the layers that read the group, on calls that the fit has not
// seen, times what such error was measured to do to the model's outputs at one level.
class Ranker {
 public:
  Ranker(const Model& model, const Couplings& couplings, Evaluator& evaluator, FitCalls calls)
      : model_(model),
        couplings_(couplings),
        calls_(calls),
        stepper_(evaluator, calls.fit + calls.check) {}

  // Groups must come in their order, though some may be left out.
  Ranking rank(const ChannelGroup& group, const Judge& judge);

 private:
  const Model& model_;
  const Couplings& couplings_;
  FitCalls calls_;
  Stepper stepper_;
};

// The numbers of units that may be removed from the group, in rising order.
std::vector<size_t> levels_of(const ChannelGroup& group);

}  // namespace burnish
