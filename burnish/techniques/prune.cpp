// Pruning. A group of channels has a knob, whose options remove more and more of it.

#include "burnish/passes/prune/prune.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "burnish/base/format.h"
#include "burnish/passes/pipeline.h"
#include "burnish/techniques/plain_tuner.h"

namespace burnish {
namespace {

constexpr double kUsualPruningGain = 1.15;
// A pruned share that is further below the user's ratio than this gets a note.
constexpr double kNearEnough = 0.9;
constexpr int kRatioCorrections = 6;

double share_in(const Units& units, const std::set<Unit>& group) {
  const auto members =
      std::ranges::count_if(units, [&](Unit unit) { return group.contains(unit); });
  return static_cast<double>(members) / static_cast<double>(units.size());
}

// Versions for several runtimes share the one pruning to the user's ratio.
struct PrunedToRatio {
  explicit PrunedToRatio(Study& /*study*/) {}
  Draft draft;
  std::string label;
};

class ChannelTuner final : public Tuner {
 public:
  ChannelTuner(Study& study, double ratio)
      : study_(study),
        ratio_(ratio),
        structure_(study.shared<Structure>()),
        couplings_(find_couplings(study.model, structure_.shapes)) {
    std::erase_if(couplings_.groups, [&](const ChannelGroup& group) {
      return structure_.calls.fit == 0 || levels_of(group).empty();
    });
  }

  double usual_gain() const override {
    return structure_.is_worth_reducing && !couplings_.groups.empty() ? kUsualPruningGain : 1;
  }

  // For each group, a stretch of the model runs on all calls, and the rest on those that check.
  std::optional<double> measure_seconds() const override {
    const auto groups = static_cast<double>(couplings_.groups.size());
    const auto [fit, check] = structure_.calls;
    return groups *
           (2 * study_.load_seconds() + static_cast<double>(fit + check) * study_.call_seconds);
  }

  // Later layers can usually lose more, so where time is short it is the early ones that are
  // skipped.
  std::vector<Knob> measure(const Worth& worth, double seconds) override {
    Watch& watch = study_.watch;
    const std::vector<ChannelGroup>& groups = couplings_.groups;
    Ranker ranker(study_.model, couplings_, *study_.evaluator, structure_.calls);
    const double end = watch.elapsed() + seconds;
    double spent = 0;
    std::vector<Knob> knobs;
    watch.each("Measuring what channels matter", groups.size(), [&](size_t i) {
      const double start = watch.elapsed();
      const double each = spent / static_cast<double>(std::max<size_t>(knobs.size(), 1));
      if (start + each * static_cast<double>(knobs.size() < 2 ? 1 : groups.size() - i) > end)
        return study_.lacks_time_to("try pruning every layer");
      rankings_.push_back(ranker.rank(groups[i], std::bind_front(&Study::damage, &study_)));
      knobs.push_back(knob_for(groups[i], rankings_.back(), worth.layers));
      spent += watch.elapsed() - start;
    });
    return knobs;
  }

  std::string apply(Draft& draft, const Choice& choice) override {
    if (!choice.empty()) {
      return cut(draft, units_of(choice),
                 study_.by_size
                     ? weight_counts(study_.model)
                     : multiplication_counts(find_layers(study_.model.graph, structure_.shapes)));
    }
    auto& kept = study_.shared<PrunedToRatio>();
    if (kept.label.empty()) {
      kept.draft = draft;
      kept.label = cut(kept.draft, units_for_ratio(), weight_counts(study_.model));
    }
    draft = kept.draft;
    return kept.label;
  }

 private:
  Knob knob_for(const ChannelGroup& group, const Ranking& ranking, const LayerWorth& worth) const {
    const auto of_layer = [&](size_t i) { return worth_of(worth, couplings_.layers[i].name); };
    const std::set<Unit> units(group.units.begin(), group.units.end());
    double stake = 0;
    for (const std::string& name : group.attention_products) stake += worth_of(worth, name);
    double branch = stake;
    for (size_t i : group.branch) branch += of_layer(i);
    for (size_t i : group.producers) stake += of_layer(i) * share_in(couplings_.outputs[i], units);
    for (size_t i : group.consumers) stake += of_layer(i) * share_in(couplings_.inputs[i], units);
    Knob knob = {{}};
    for (const auto& [removed, damage] : ranking.levels) {
      const double share = static_cast<double>(removed) / static_cast<double>(units.size());
      knob.push_back({removed == units.size() ? std::max(stake, branch) : share * stake, damage});
    }
    return knob;
  }

  Units units_of(const Choice& choice) const {
    Units removed;
    for (size_t i = 0; i < choice.size(); ++i) {
      if (choice[i] == 0) continue;
      const size_t count = rankings_[i].levels[choice[i] - 1].removed;
      std::ranges::copy(std::span(rankings_[i].order).first(count), std::back_inserter(removed));
    }
    return removed;
  }

  double pruned_share(const Model& pruned, const LayerWorth& worth) const {
    const LayerWorth before = weight_counts(study_.model);
    double left = 0;
    for (const auto& [name, count] : weight_counts(pruned))
      left += worth_of(worth, name) * count / before.at(name);
    return 1 - left / sum_of(worth);
  }

  // A layer that loses both inputs and outputs saves less than the sum of the two.
  Units units_for_ratio() {
    const LayerWorth weights = weight_counts(study_.model);
    const std::vector<Knob> knobs = measure({weights}, INFINITY);
    double asked = ratio_;
    Units best;
    double best_share = 0;
    for (int i = 0; i < kRatioCorrections && !knobs.empty(); ++i) {
      Units units = units_of(reach(knobs, asked * sum_of(weights)));
      const double share = pruned_share(cut_units(study_.model, couplings_, units), weights);
      asked += ratio_ - share;
      if (std::abs(ratio_ - share) >= std::abs(ratio_ - best_share)) continue;
      best = std::move(units);
      best_share = share;
    }
    require(!best.empty(),
            strf("no channels, heads or blocks of this model can go within a ratio of {:g}.\nGive "
                 "a larger ratio or more samples, or use --unstructured.",
                 ratio_));
    if (best_share < kNearEnough * ratio_) {
      study_.note(
          strf("Only {} of the weights could go: the rest is in channels that must stay, or "
               "in steps that are too large.",
               percent(best_share)));
    }
    return best;
  }

  // Its name gives what went as a share of `counts`.
  std::string cut(Draft& draft, const Units& removed, const LayerWorth& counts) {
    const Model pruned = prune_units(draft.model, couplings_, removed, *study_.evaluator,
                                     structure_.calls.fit, [&](size_t done, size_t all) {
                                       study_.watch.show("Pruning", done, all);
                                       study_.watch.check();
                                     });
    draft.model = fold_leftovers(pruned, *study_.evaluator);
    draft.changed = draft.refitted = true;
    return strf("pruned {:.2g}%", std::min(99.0, 100 * pruned_share(pruned, counts)));
  }

  Study& study_;
  double ratio_;
  const Structure& structure_;
  Couplings couplings_;
  std::vector<Ranking> rankings_;  // one for each knob
};

}  // namespace

std::shared_ptr<Tuner> prune_channels(Study& study, const Target& target) {
  require(!study.generates, "channels and heads are not cut from a graph with a cache.");
  return std::make_shared<ChannelTuner>(study, target.ratio);
}

std::shared_ptr<Tuner> zero_weights(Study& study, const Target& target) {
  require(!find_layers(study.model.graph, {}).empty(),
          "the model has no convolution or matrix product with constant float32 weights.\nThere is "
          "nothing to prune.");
  const auto change = [&study, ratio = target.ratio](Draft& draft) {
    study.note(
        "These runtimes store and multiply zeros like any other weight, so only a compressed copy "
        "of the file is smaller.");
    draft.model = prune_by_magnitude(draft.model, ratio);
    draft.changed = true;
  };
  return std::make_shared<PlainTuner>(1, strf("{:.3g}% of weights zero", 100 * target.ratio),
                                      change);
}

}  // namespace burnish
