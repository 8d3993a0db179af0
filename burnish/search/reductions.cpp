#include "burnish/search/reductions.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>
#include <set>

#include "burnish/base/format.h"
#include "burnish/passes/analysis/operands.h"
#include "burnish/passes/pipeline.h"
#include "burnish/passes/prune/prune.h"
#include "burnish/search/outlook.h"

namespace burnish {
namespace {

constexpr double kCheckShare = 0.3;
constexpr size_t kMostCheckCalls = 64;
// A pass over the calls that fit may take this share of the time limit.
constexpr double kFitShareOfTime = 0.02;
constexpr double kLeastFitCalls = 24;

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

// How damage grows as tokens go. The exponent is empirical; each rung's real damage corrects the
// scale.
double token_damage(double share) { return std::pow(-std::log(share), 2.2); }

double worth_of(const LayerWorth& worth, const std::string& name) {
  const auto found = worth.find(name);
  return found == worth.end() ? 0 : found->second;
}

double share_in(const Units& units, const std::set<Unit>& group) {
  return static_cast<double>(
             std::ranges::count_if(units, [&](Unit unit) { return group.contains(unit); })) /
         static_cast<double>(units.size());
}

LayerWorth weights_of(const Model& model) {
  LayerWorth counts;
  for (const Layer& layer : find_layers(model.graph, {})) {
    counts[layer.name] = static_cast<double>(model.graph.constants.at(layer.weight).size());
  }
  return counts;
}

}  // namespace

Reductions::Reductions(Arena& arena, Model model, Evaluator& evaluator)
    : arena_(arena),
      model_(std::move(model)),
      evaluator_(evaluator),
      shapes_(observed_shapes(model_, evaluator)),
      couplings_(find_couplings(model_, shapes_)),
      tokens_(find_token_cuts(model_, shapes_)) {
  std::erase_if(couplings_.groups,
                [](const ChannelGroup& group) { return levels_of(group).empty(); });
  const size_t all = evaluator.call_count();
  calls_.check = std::min(kMostCheckCalls,
                          static_cast<size_t>(std::ceil(kCheckShare * static_cast<double>(all))));
  const double affordable =
      planned_calls(arena, find_layers(model_.graph, shapes_), kFitShareOfTime);
  calls_.fit = static_cast<size_t>(
      std::min(static_cast<double>(all - calls_.check), std::max(kLeastFitCalls, affordable)));
  if (calls_.fit == 0) couplings_.groups.clear();
  // A bench runs the source only on the samples that it needs.
  arena.course().reference->compute(arena.course().steering.calls);
}

LayerWorth Reductions::weight_counts() const { return weights_of(model_); }

LayerWorth Reductions::multiplications() const {
  LayerWorth counts;
  for (const Layer& layer : find_layers(model_.graph, shapes_))
    counts[layer.name] = layer.multiplications;
  return counts;
}

Exam Reductions::check_exam() const {
  const auto calls = std::span(arena_.course().steering.calls).subspan(calls_.fit, calls_.check);
  return {{calls.begin(), calls.end()}, {}, arena_.course().steering.extremes};
}

double Reductions::judge(size_t first, const std::vector<TensorMap>& outputs) const {
  return read_outputs(arena_.course(), std::span(arena_.course().steering.calls).subspan(first),
                      outputs)
      .distance;
}

// Halving the tokens at one cut alone is measured at a few cuts, and interpolated for the others.
// That damage is shared out over the stretches from each cut to the next, which makes them
// independent.
void Reductions::measure_tokens(const LayerWorth& worth) {
  const std::vector<TokenCut>& cuts = tokens_.cuts;
  std::vector<size_t> probed;
  for (double depth : kProbedDepths) {
    const auto at = static_cast<size_t>(std::lround(depth * static_cast<double>(cuts.size() - 1)));
    if (probed.empty() || at > probed.back()) probed.push_back(at);
  }
  const bool fixed = !arena_.job().data.shapes_vary();
  Stepper stepper(evaluator_, std::min(kTokenProbeCalls, evaluator_.call_count()));
  std::vector<double> logs(cuts.size());
  arena_.job().watch.each("Measuring what tokens matter", probed.size(), [&](size_t probe) {
    const size_t at = probed[probe];
    const Model model = merge_tokens(model_, shapes_, {{cuts[at].value, kProbedShare}}, fixed);
    const auto settled =
        GraphIndex(model.graph).producer(cuts[at].value) - model.graph.nodes.data();
    std::vector<TensorMap> outputs;
    stepper.run(
        model, {names_of(model.graph.outputs), static_cast<size_t>(settled)},
        [&](size_t, const TensorMap& values) { outputs.push_back(outputs_among(values, model)); });
    logs[at] = std::log(std::max(judge(0, outputs), 1e-12) / token_damage(kProbedShare));
    const size_t first = probe == 0 ? 0 : probed[probe - 1] + 1;
    const double step = probe == 0
                            ? std::log(kEarlyDecay)
                            : (logs[first - 1] - logs[at]) / static_cast<double>(at + 1 - first);
    for (size_t i = first; i < at; ++i) logs[i] = logs[at] + step * static_cast<double>(at - i);
  });
  for (size_t i = 0; i < cuts.size(); ++i) {
    const double own = std::exp(logs[i]);
    const double later =
        i + 1 < cuts.size() ? std::min(std::exp(logs[i + 1]), own / kLeastDecay) : 0;
    double stake = 0;
    for (const std::string& name : cuts[i].layers) stake += worth_of(worth, name);
    Knob& knob = knobs_.emplace_back();
    for (double share : kTokenShares)
      knob.push_back({stake * (1 - share), (own - later) * token_damage(share)});
  }
  token_knobs_ = knobs_.size();
}

Knob Reductions::knob_for(const ChannelGroup& group, const Ranking& ranking,
                          const LayerWorth& worth) const {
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

// Later layers can usually lose more, so where time is short it is the early ones that are skipped.
void Reductions::measure_channels(const LayerWorth& worth, double seconds) {
  Watch& watch = arena_.job().watch;
  const std::vector<ChannelGroup>& groups = couplings_.groups;
  Ranker ranker(model_, couplings_, evaluator_, calls_);
  const double end = watch.elapsed() + seconds;
  double spent = 0;
  watch.each("Measuring what channels matter", groups.size(), [&](size_t i) {
    const double start = watch.elapsed();
    const double each = spent / static_cast<double>(std::max<size_t>(rankings_.size(), 1));
    if (start + each * static_cast<double>(rankings_.size() < 2 ? 1 : groups.size() - i) > end) {
      return note_lack_of_time(arena_, "try pruning every layer");
    }
    rankings_.push_back(ranker.rank(
        groups[i], [&](size_t first, const auto& outputs) { return judge(first, outputs); }));
    knobs_.push_back(knob_for(groups[i], rankings_.back(), worth));
    spent += watch.elapsed() - start;
  });
}

Units Reductions::units_of(const Choice& choice) const {
  Units removed;
  for (size_t i = 0; i < rankings_.size(); ++i) {
    const size_t option = choice[token_knobs_ + i];
    if (option == 0) continue;
    const auto gone = std::span(rankings_[i].order).first(rankings_[i].levels[option - 1].removed);
    removed.insert(removed.end(), gone.begin(), gone.end());
  }
  return removed;
}

double Reductions::pruned_share(const Model& pruned, const LayerWorth& worth) const {
  const LayerWorth before = weights_of(model_);
  double left = 0;
  for (const auto& [name, count] : weights_of(pruned))
    left += worth_of(worth, name) * count / before.at(name);
  return 1 - left / sum_of(worth);
}

// A layer that loses both inputs and outputs saves less than the sum of the two.
Reduced Reductions::without_weights(double ratio) {
  constexpr int kCorrections = 6;
  const LayerWorth weights = weight_counts();
  double asked = ratio;
  Choice best;
  double least_miss = INFINITY;
  for (int i = 0; i < kCorrections; ++i) {
    const Choice choice = reach(knobs_, asked * sum_of(weights));
    const double miss =
        ratio - pruned_share(cut_units(model_, couplings_, units_of(choice)), weights);
    if (std::abs(miss) < least_miss) best = choice;
    least_miss = std::min(least_miss, std::abs(miss));
    asked += miss;
  }
  return build(best, weights);
}

Reduced Reductions::build(const Choice& choice, const LayerWorth& counts) {
  Reduced reduced{model_};
  const Units removed = units_of(choice);
  if (!removed.empty()) {
    Watch& watch = arena_.job().watch;
    const Model pruned = prune_units(model_, couplings_, removed, evaluator_, calls_.fit,
                                     [&](size_t done, size_t all) {
                                       watch.show("Pruning", done, all);
                                       watch.check();
                                     });
    reduced = {fold_leftovers(pruned, evaluator_),
               strf(", pruned {:.2g}%", std::min(99.0, 100 * pruned_share(pruned, counts))),
               pruned_share(pruned, counts)};
  }

  std::map<std::string, double> shares;
  double share = 1;
  double sum = 0;
  for (size_t i = 0; i < token_knobs_; ++i) {
    // What a later stretch needs cannot be merged away before it.
    const auto later = std::span(choice).subspan(i, token_knobs_ - i);
    const double wanted = kTokenShares[std::ranges::min(later)];
    if (wanted <= kLeastTokenStep * share) share = shares[tokens_.cuts[i].value] = wanted;
    sum += 1 - share;
  }
  if (shares.empty()) return reduced;
  const auto fixed_but_batch = [](const ValueInfo& input) {
    return input.shape && std::ranges::all_of(*input.shape | std::views::drop(1), &Dim::is_fixed);
  };
  reduced.model = merge_tokens(reduced.model, shapes_, shares,
                               std::ranges::all_of(model_.graph.inputs, fixed_but_batch));
  reduced.suffix += strf(", merged {:.0f}%", 100 * sum / static_cast<double>(token_knobs_));
  return reduced;
}

}  // namespace burnish
