#include "burnish/formats/xla/curves.h"

#include <algorithm>
#include <array>
#include <cmath>
#include "burnish/ir/operators.h"

namespace burnish::xla {
namespace {

constexpr size_t kMostRoots = 6;
// Float32 coefficients are this far from the exact ones.
constexpr double kTolerance = 2e-6;

constexpr auto kProbes =
    std::to_array<double>({-1e6, -3e3,  -41,  -13,   -8.3, -5.9, -4.4, -3.1, -2.6, -1.9, -1.3,
                           -0.9, -0.55, -0.2, -0.01, 0,    0.02, 0.25, 0.6,  0.85, 1.2,  1.7,
                           2.3,  2.9,   3.7,  5.1,   6.7,  9.2,  17,   53,   2e3,  1e6});

struct Activation {
  const char* op;
  const char* approximate;
  double (*value)(double);
  double floor;  // below this size, errors count as absolute
};

constexpr auto kActivations = std::to_array<Activation>({
    {"Gelu", "none", [](double x) { return gelu_value(x, false); }, 1},
    {"Gelu", "tanh", [](double x) { return gelu_value(x, true); }, 1},
    {"Sigmoid", nullptr, [](double x) { return 1 / (1 + std::exp(-x)); }, 1e-30},
});

bool matches(const Activation& activation, const std::vector<double>& values) {
  return std::ranges::equal(kProbes, values, [&](double probe, double value) {
    const double wanted = activation.value(probe);
    return std::abs(value - wanted) <= kTolerance * std::max(std::abs(wanted), activation.floor);
  });
}

}  // namespace

// The earliest roots first, and the value itself last.
std::vector<Curves::Curve> Curves::curves_of(const std::string& name) const {
  const auto known = curves_.find(name);
  std::vector<Curve> curves = known == curves_.end() ? std::vector<Curve>() : known->second;
  curves.push_back({name, {kProbes.begin(), kProbes.end()}});
  return curves;
}

std::optional<Curves::Curve> Curves::follow(const std::string& op, const Inputs& inputs,
                                            const Curve& first) const {
  std::vector<std::vector<double>> columns;
  for (const std::string& input : inputs) {
    const Tensor* constant = builder_.constant_of(input);
    if (constant && constant->rank() == 0) {
      columns.emplace_back(kProbes.size(), constant->to_doubles().front());
      continue;
    }
    const auto curves = curves_of(input);
    const auto same = std::ranges::find(curves, first.root, &Curve::root);
    if (same == curves.end()) return std::nullopt;
    columns.push_back(same->values);
  }
  Curve curve{first.root};
  for (size_t probe = 0; probe < kProbes.size(); ++probe) {
    std::vector<double> row;
    for (const auto& column : columns) row.push_back(column[probe]);
    const auto value = evaluate_operator(op, row);
    if (!value) return std::nullopt;
    curve.values.push_back(*value);
  }
  return curve;
}

std::string Curves::add(const std::string& op, const Inputs& inputs) {
  const auto varying = std::ranges::find_if(
      inputs, [&](const std::string& input) { return !builder_.constant_of(input); });
  if (varying == inputs.end()) return builder_.add(op, inputs);
  std::vector<Curve> curves;
  for (const Curve& first : curves_of(*varying)) {
    auto curve = follow(op, inputs, first);
    if (!curve) continue;
    for (const Activation& activation : kActivations) {
      if (!matches(activation, curve->values)) continue;
      Attributes attributes;
      if (activation.approximate) attributes["approximate"] = std::string(activation.approximate);
      return builder_.add(activation.op, {curve->root}, attributes);
    }
    if (curves.size() < kMostRoots) curves.push_back(std::move(*curve));
  }
  std::string name = builder_.add(op, inputs);
  curves_[name] = std::move(curves);
  return name;
}

}  // namespace burnish::xla
