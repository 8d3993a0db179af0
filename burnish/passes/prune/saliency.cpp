#include "burnish/passes/prune/saliency.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "burnish/passes/analysis/operands.h"

namespace burnish {
namespace {

using Problem = Surgeon::Problem;

// Saliencies are found again so many times while some units are removed.
constexpr size_t kSubsteps = 8;
// Two units that repeat each other both look free until one is gone. Those whose squared partial
// correlation is above this do not go at once.
constexpr float kAlike = 0.1F;

template <typename T>
std::vector<T> at(const std::vector<T>& items, const Positions& positions) {
  std::vector<T> picked;
  picked.reserve(positions.size());
  for (size_t position : positions) picked.push_back(items[position]);
  return picked;
}

// The columns that belong to these units, and the rest.
std::pair<Positions, Positions> partition(const Problem& problem, const Units& units) {
  const std::set<Unit> wanted(units.begin(), units.end());
  std::pair<Positions, Positions> parts;
  for (size_t i = 0; i < problem.units.size(); ++i) {
    (wanted.contains(problem.units[i]) ? parts.first : parts.second).push_back(i);
  }
  return parts;
}

Problem restricted(const Problem& problem, const Positions& kept) {
  return {.units = at(problem.units, kept),
          .columns = at(problem.columns, kept),
          .inverse = select(problem.inverse, kept, kept),
          .weights = select_rows(problem.weights, kept),
          .importance = problem.importance};
}

// With H the inverse covariance and c the columns that go, the weights change by -H[:,c] H[c,c]^-1
// W[c], and the inverse for the rest is the Schur complement of H[c,c].
void remove_from(Problem& problem, const Units& units) {
  const auto [gone, kept] = partition(problem, units);
  if (gone.empty()) return;
  const Matrix corner = select(problem.inverse, gone, gone);
  const Matrix step = solve(corner, select_rows(problem.weights, gone));
  const Matrix side = select(problem.inverse, kept, gone);
  Problem next = restricted(problem, kept);
  add_product(next.weights, -1, side, step);
  add_product(next.inverse, -1, side, solve(corner, transposed(side)));
  if (problem.check.rows > 0) {
    next.errors = std::move(problem.errors);
    add_product(next.errors, -1, product(problem.check, select_columns(problem.inverse, gone)),
                step);
    next.check = select_columns(problem.check, kept);
  }
  problem = std::move(next);
}

// The cost of removing a unit alone is trace(W[c]' H[c,c]^-1 W[c]).
Units least_salient(const std::vector<Problem>& problems, Units among, size_t count) {
  std::map<Unit, double> saliency;
  for (const Problem& problem : problems) {
    std::map<Unit, Positions> columns;
    for (size_t i : partition(problem, among).first) columns[problem.units[i]].push_back(i);
    for (const auto& [unit, own] : columns) {
      const Matrix weights = select_rows(problem.weights, own);
      const Matrix step = product(inverse(select(problem.inverse, own, own)), weights);
      saliency[unit] += problem.importance * dot(weights, step);
    }
  }
  std::ranges::stable_sort(among, {}, [&](Unit unit) { return saliency[unit]; });
  among.resize(std::min(count, among.size()));
  return among;
}

// The first so many units that are not alike, judged by their first columns.
Units unlike(const Problem& problem, const Units& units, size_t count) {
  const Matrix& inverse = problem.inverse;
  Units chosen;
  Positions columns;
  for (Unit unit : units) {
    const auto own =
        static_cast<size_t>(std::ranges::find(problem.units, unit) - problem.units.begin());
    const auto is_alike = [&](size_t other) {
      return inverse(own, other) * inverse(own, other) >
             kAlike * inverse(own, own) * inverse(other, other);
    };
    if (std::ranges::any_of(columns, is_alike)) continue;
    chosen.push_back(unit);
    columns.push_back(own);
    if (chosen.size() == count) break;
  }
  return chosen;
}

}  // namespace

void Surgeon::add(const Regression& regression, const Units& units, Matrix fit,
                  const Matrix& check) {
  const Matrix weights = regression.weights();
  const size_t first = problems_.size();
  double variance = 0;
  for (size_t group = 0; group < regression.groups(); ++group) {
    const Positions inputs = regression.inputs_of(group);
    Matrix rows = regression.groups() == 1 ? std::exchange(fit, {}) : select_columns(fit, inputs);
    const Standard standard = standardize(rows);
    Problem problem{.columns = run_of(0, inputs.size()),
                    .inverse = ridged_covariance(rows),
                    .weights = select_columns(weights, regression.outputs_of(group)),
                    .check = select_columns(check, inputs)};
    rows = {};
    problem.inverse = inverse(std::move(problem.inverse));
    for (size_t column : inputs) problem.units.push_back(units[column / regression.taps()]);
    standard.apply(problem.check);
    scale_rows(problem.weights, standard.spreads);
    const Matrix outputs = product(problem.check, problem.weights);
    variance += dot(outputs, outputs);
    problem.errors = Matrix(outputs.rows, outputs.columns);
    problems_.push_back(std::move(problem));
    origins_.push_back({regressions_.size(), group, standard});
  }
  for (Problem& problem : std::span(problems_).subspan(first)) {
    problem.importance = static_cast<double>(check.rows) / std::max(variance, 1e-30);
  }
  regressions_.push_back(regression);
}

Units Surgeon::remove(const Units& among, size_t count) {
  Units near = least_salient(problems_, among, 2 * count);
  std::vector<Problem> trials;
  trials.reserve(problems_.size());
  for (const Problem& problem : problems_) {
    trials.push_back(restricted(problem, partition(problem, near).first));
  }
  Units chosen;
  const size_t at_once = (count + kSubsteps - 1) / kSubsteps;
  while (chosen.size() < count) {
    const Units next = unlike(trials.front(), least_salient(trials, near, near.size()),
                              std::min(at_once, count - chosen.size()));
    chosen.insert(chosen.end(), next.begin(), next.end());
    std::erase_if(near, [&](Unit unit) { return std::ranges::count(next, unit) > 0; });
    if (chosen.size() == count) break;
    for (Problem& trial : trials) remove_from(trial, next);
  }
  for (Problem& problem : problems_) remove_from(problem, chosen);
  return chosen;
}

double Surgeon::error() const {
  double sum = 0;
  for (const Problem& problem : problems_) {
    const auto rows = static_cast<double>(std::max<size_t>(problem.errors.rows, 1));
    sum += problem.importance * dot(problem.errors, problem.errors) / rows;
  }
  return sum;
}

void Surgeon::store(Model& model) const {
  for (size_t r = 0; r < regressions_.size(); ++r) {
    const Regression& regression = regressions_[r];
    const Matrix before = regression.weights();
    Matrix after(before.rows, before.columns);
    std::vector<float> bias = regression.bias();
    for (size_t p = 0; p < problems_.size(); ++p) {
      if (origins_[p].regression != r) continue;
      const Problem& problem = problems_[p];
      const Standard& standard = origins_[p].standard;
      const Positions outputs = regression.outputs_of(origins_[p].group);
      for (size_t i = 0; i < problem.columns.size(); ++i) {
        const size_t column = problem.columns[i];
        for (size_t k = 0; k < outputs.size(); ++k) {
          after(column, outputs[k]) = problem.weights(i, k) / standard.spreads[column];
        }
      }
      for (size_t column = 0; column < before.rows; ++column) {
        for (size_t k : outputs)
          bias[k] += standard.means[column] * (before(column, k) - after(column, k));
      }
    }
    regression.store(model, after, bias);
  }
}

}  // namespace burnish
