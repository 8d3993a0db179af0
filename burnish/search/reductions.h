#pragma once

#include <string>
#include <vector>

#include "burnish/passes/prune/rank.h"
#include "burnish/passes/tokens/merge.h"
#include "burnish/search/allocation.h"
#include "burnish/search/pace.h"

namespace burnish {

struct Reduced {
  Model model;
  std::string suffix;  // ", pruned 31%, merged 20%"
  double pruned = 0;   // the share that went
};

// The ways in which a model can do less arithmetic, what each saves, and what it costs.
class Reductions {
 public:
  // The evaluator's calls are the steering ones.
  Reductions(Arena& arena, Model model, Evaluator& evaluator);

  bool has_channels() const { return !couplings_.groups.empty(); }
  bool has_tokens() const { return !tokens_.cuts.empty(); }
  // It would have some to merge, but its outputs depend on each one's position.
  bool exposes_tokens() const { return tokens_.exposed; }
  // By layer: the number of its weights, or its multiplications.
  LayerWorth weight_counts() const;
  LayerWorth multiplications() const;

  // Each adds knobs, as many as about that time allows.
  void measure_tokens(const LayerWorth& worth);
  void measure_channels(const LayerWorth& worth, double seconds);
  const std::vector<Knob>& knobs() const { return knobs_; }

  // The steering calls that no refit sees.
  Exam check_exam() const;
  // `choice` may go on beyond these knobs. What was pruned is given as a share of `counts`.
  Reduced build(const Choice& choice, const LayerWorth& counts);
  // With about that share of the weights gone. The knobs must have been measured in weights.
  Reduced without_weights(double ratio);

 private:
  Units units_of(const Choice& choice) const;
  double pruned_share(const Model& pruned, const LayerWorth& worth) const;
  double judge(size_t first, const std::vector<TensorMap>& outputs) const;
  Knob knob_for(const ChannelGroup& group, const Ranking& ranking, const LayerWorth& worth) const;

  Arena& arena_;
  Model model_;
  Evaluator& evaluator_;
  ValueShapes shapes_;
  Couplings couplings_;
  TokenCuts tokens_;
  FitCalls calls_;
  std::vector<Knob> knobs_;  // those of the token cuts first, if they were measured
  size_t token_knobs_ = 0;
  std::vector<Ranking> rankings_;  // for each of the rest
};

}  // namespace burnish
