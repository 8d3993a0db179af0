// Merging tokens. The stretch after each cut has a knob, whose options keep fewer and fewer.

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "burnish/base/format.h"
#include "burnish/passes/tokens/merge.h"
#include "burnish/techniques/plain_tuner.h"

namespace burnish {
namespace {

constexpr double kUsualMergingGain = 1.35;
constexpr auto kTokenShares =
    std::to_array({1.0, .93, .86, .78, .7, .62, .55, .48, .4, .32, .25, .18, .12, .06});
constexpr std::array kProbedDepths = {0.25, 0.5, 0.7, 1.0};
// Before the first of those, each cut is taken to matter this much more than the next.
constexpr double kEarlyDecay = 2;
constexpr size_t kTokenProbeCalls = 32;
constexpr double kProbedShare = 0.5;
// A merge takes time too, so a smaller step waits for the next cut.
constexpr double kLeastTokenStep = 0.89;
// Each cut is taken to matter at least this much more than the next.
constexpr double kLeastDecay = 1.12;

// How damage grows as tokens go. The exponent is empirical; the real damage of each version that is
// built corrects the scale.
double token_damage(double share) { return std::pow(-std::log(share), 2.2); }

class TokenTuner final : public Tuner {
 public:
  TokenTuner(Study& study, std::vector<TokenCut> cuts)
      : study_(study), structure_(study.shared<Structure>()), cuts_(std::move(cuts)) {}

  double usual_gain() const override {
    return structure_.is_worth_reducing ? kUsualMergingGain : 1;
  }

  std::optional<double> measure_seconds() const override {
    return kProbedDepths.size() *
           (study_.load_seconds() + kProbedShare * kTokenProbeCalls * study_.call_seconds);
  }

  // The damage at each cut is shared out over the stretches from it to the end, which makes them
  // independent.
  std::vector<Knob> measure(const Worth& worth, double /*seconds*/) override {
    const std::vector<double> logs = log_damage_by_cut();
    std::vector<Knob> knobs;
    for (size_t i = 0; i < cuts_.size(); ++i) {
      const double own = std::exp(logs[i]);
      const double later =
          i + 1 < cuts_.size() ? std::min(std::exp(logs[i + 1]), own / kLeastDecay) : 0;
      double stake = 0;
      for (const std::string& name : cuts_[i].layers) stake += worth_of(worth.layers, name);
      Knob& knob = knobs.emplace_back();
      for (double share : kTokenShares)
        knob.push_back({stake * (1 - share), (own - later) * token_damage(share)});
    }
    return knobs;
  }

  std::string apply(Draft& draft, const Choice& choice) override {
    std::map<std::string, double> shares;
    double share = 1;
    double sum = 0;
    for (size_t i = 0; i < choice.size(); ++i) {
      // What a later stretch needs cannot be merged away before it.
      const double wanted = kTokenShares[std::ranges::min(std::span(choice).subspan(i))];
      if (wanted <= kLeastTokenStep * share) share = shares[cuts_[i].value] = wanted;
      sum += 1 - share;
    }
    if (shares.empty()) return "";
    const auto fixed_but_batch = [](const ValueInfo& input) {
      return input.shape && std::ranges::all_of(*input.shape | std::views::drop(1), &Dim::is_fixed);
    };
    draft.model = merge_tokens(draft.model, structure_.shapes, shares,
                               std::ranges::all_of(draft.model.graph.inputs, fixed_but_batch));
    draft.changed = true;
    return strf("merged {:.0f}%", 100 * sum / static_cast<double>(choice.size()));
  }

 private:
  // Halving the tokens at one cut alone is measured at a few cuts, and interpolated for the others.
  std::vector<double> log_damage_by_cut() {
    std::vector<size_t> probed;
    for (double depth : kProbedDepths) {
      const auto at =
          static_cast<size_t>(std::lround(depth * static_cast<double>(cuts_.size() - 1)));
      if (probed.empty() || at > probed.back()) probed.push_back(at);
    }
    const bool fixed = !study_.reference.data().shapes_vary();
    Stepper stepper(*study_.evaluator, std::min(kTokenProbeCalls, study_.calls.size()));
    std::vector<double> logs(cuts_.size());
    study_.watch.each("Measuring what tokens matter", probed.size(), [&](size_t probe) {
      const size_t at = probed[probe];
      const Model model =
          merge_tokens(study_.model, structure_.shapes, {{cuts_[at].value, kProbedShare}}, fixed);
      const auto settled =
          GraphIndex(model.graph).producer(cuts_[at].value) - model.graph.nodes.data();
      std::vector<TensorMap> outputs;
      stepper.run(model, {names_of(model.graph.outputs), static_cast<size_t>(settled)},
                  [&](size_t, const TensorMap& values) {
                    outputs.push_back(outputs_among(values, model));
                  });
      logs[at] = std::log(std::max(study_.damage(0, outputs), 1e-12) / token_damage(kProbedShare));
      const size_t first = probe == 0 ? 0 : probed[probe - 1] + 1;
      const double step = probe == 0
                              ? std::log(kEarlyDecay)
                              : (logs[first - 1] - logs[at]) / static_cast<double>(at + 1 - first);
      for (size_t i = first; i < at; ++i) logs[i] = logs[at] + step * static_cast<double>(at - i);
    });
    return logs;
  }

  Study& study_;
  const Structure& structure_;
  std::vector<TokenCut> cuts_;
};

}  // namespace

std::shared_ptr<Tuner> token_merging(Study& study, const Target& /*target*/) {
  require(!study.by_size && !study.generates, "merging tokens saves only the time of one call.");
  TokenCuts found = find_token_cuts(study.model, study.shared<Structure>().shapes);
  if (found.exposed)
    study.note("No tokens were merged: the outputs depend on each token's position.");
  require(!found.cuts.empty(), "the model has no tokens to merge.");
  return std::make_shared<TokenTuner>(study, std::move(found.cuts));
}

}  // namespace burnish
