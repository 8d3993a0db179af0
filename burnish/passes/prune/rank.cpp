#include "burnish/passes/prune/rank.h"

#include <algorithm>

#include "burnish/passes/prune/saliency.h"

namespace burnish {
namespace {

constexpr size_t kMostLevels = 16;
constexpr size_t kCheckRows = 768;
// The outputs are measured at the first level with this error, or else at the last.
constexpr double kProbeError = 0.05;
// Beyond this error, only the level that removes a whole branch is of any use.
constexpr double kHopelessError = 0.5;

// Kernels work on blocks of channels, and larger layers on larger blocks.
size_t block_for(size_t channels) {
  if (channels >= 1024) return 64;
  if (channels >= 512) return 32;
  return channels >= 32 ? 16 : 4;
}

}  // namespace

std::vector<size_t> levels_of(const ChannelGroup& group) {
  const size_t count = group.units.size();
  const size_t block = (block_for(count * group.width) + group.width - 1) / group.width;
  const size_t step = block * std::max<size_t>(1, (count / block + kMostLevels - 1) / kMostLevels);
  std::vector<size_t> levels;
  for (size_t kept = (count - 1) / step * step; kept > 0; kept -= step)
    levels.push_back(count - kept);
  if (!group.branch.empty()) levels.push_back(count);
  return levels;
}

Ranking Ranker::rank(const ChannelGroup& group, const Judge& judge) {
  const std::vector<size_t> levels = levels_of(group);
  if (levels.empty()) return {};
  std::vector<Regression> regressions;
  Stepper::Request request{.settled = couplings_.layers[group.consumers.front()].node};
  for (size_t i : group.consumers) {
    regressions.emplace_back(model_.graph, couplings_.layers[i]);
    request.values.push_back(couplings_.layers[i].input);
  }
  std::vector<Matrix> fit(regressions.size());
  std::vector<Matrix> check(regressions.size());
  stepper_.run(model_, request, [&](size_t call, const TensorMap& values) {
    for (size_t i = 0; i < regressions.size(); ++i) {
      const Regression& own = regressions[i];
      const bool fits = call < calls_.fit;
      own.sample_inputs((fits ? fit : check)[i], values.at(own.layer().input),
                        fits ? own.rows_per_call(calls_.fit) : 1 + kCheckRows / calls_.check, call);
    }
  });
  Surgeon surgeon;
  for (size_t i = 0; i < regressions.size(); ++i) {
    surgeon.add(regressions[i], couplings_.inputs[group.consumers[i]], std::move(fit[i]), check[i]);
  }

  Ranking ranking;
  Model probe = model_;
  double probed = -1;
  Units left = group.units;
  for (size_t level : levels) {
    const double so_far = ranking.levels.empty() ? 0 : ranking.levels.back().damage;
    if (so_far > kHopelessError && level < group.units.size()) continue;
    const Units gone = surgeon.remove(left, level - ranking.order.size());
    std::erase_if(left, [&](Unit unit) { return std::ranges::count(gone, unit) > 0; });
    ranking.order.insert(ranking.order.end(), gone.begin(), gone.end());
    const double error = std::max(so_far, surgeon.error());
    ranking.levels.push_back({level, error});
    if (probed < 0 && (error >= kProbeError || level == levels.back())) {
      surgeon.store(probe);
      probed = error;
    }
  }

  std::vector<TensorMap> outputs;
  const std::vector<std::string> names = names_of(model_.graph.outputs);
  stepper_.run(
      probe, {names, 0, [&](size_t call) { return call >= calls_.fit; }},
      [&](size_t, const TensorMap& values) { outputs.push_back(outputs_among(values, model_)); });
  const double sensitivity = judge(calls_.fit, outputs) / std::max(probed, 1e-12);
  for (Ranking::Level& level : ranking.levels) level.damage *= sensitivity;
  return ranking;
}

}  // namespace burnish
