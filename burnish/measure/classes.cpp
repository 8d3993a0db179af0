#include "burnish/measure/classes.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "burnish/base/random.h"

namespace burnish {

std::vector<size_t> order_across_classes(const Dataset& data, uint64_t seed) {
  std::vector<size_t> order(data.size());
  std::iota(order.begin(), order.end(), 0);
  Random(seed).shuffle(order);
  if (!data.labelled()) return order;
  std::map<std::string, size_t> seen;
  std::vector<size_t> turns(order.size());
  for (const size_t sample : order) turns[sample] = seen[std::string(data.label(sample).bytes())]++;
  std::ranges::stable_sort(order, {}, [&](size_t sample) { return turns[sample]; });
  return order;
}

std::optional<ClassScores> score_classes(const std::vector<int64_t>& answers,
                                         const std::vector<int64_t>& labels) {
  struct Counts {
    double right = 0;
    double answered = 0;
    double labelled = 0;

    double f1() const { return 2 * right / (answered + labelled); }
  };
  std::map<int64_t, Counts> classes;
  Counts all;
  for (size_t i = 0; i < labels.size(); ++i) {
    if (labels[i] < 0) continue;
    const double right = answers.at(i) == labels[i] ? 1 : 0;
    classes[labels[i]].right += right;
    classes[labels[i]].labelled += 1;
    classes[answers[i]].answered += 1;
    all = {all.right + right, all.answered + 1, all.labelled + 1};
  }
  if (classes.empty()) return std::nullopt;
  ClassScores scores{all.right / all.labelled, all.f1()};
  for (const auto& [name, counts] : classes) scores.f1_macro += counts.f1();
  scores.f1_macro /= static_cast<double>(classes.size());
  return scores;
}

}  // namespace burnish
