#include "burnish/formats/xla/curves.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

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
    {"Gelu", "none", [](double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; }, 1},
    {"Gelu", "tanh",
     [](double x) {
       return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
     },
     1},
    {"Sigmoid", nullptr, [](double x) { return 1 / (1 + std::exp(-x)); }, 1e-30},
});

bool matches(const Activation& activation, const std::vector<double>& values) {
  return std::ranges::equal(kProbes, values, [&](double probe, double value) {
    const double wanted = activation.value(probe);
    return std::abs(value - wanted) <= kTolerance * std::max(std::abs(wanted), activation.floor);
  });
}

std::optional<double> evaluate_unary(std::string_view op, double x) {
  if (op == "Neg") return -x;
  if (op == "Abs") return std::abs(x);
  if (op == "Exp") return std::exp(x);
  if (op == "Tanh") return std::tanh(x);
  if (op == "Erf") return std::erf(x);
  if (op == "Sqrt") return std::sqrt(x);
  if (op == "Reciprocal") return 1 / x;
  if (op == "Not") return x == 0;
  return std::nullopt;
}

std::optional<double> evaluate_binary(std::string_view op, double a, double b) {
  if (op == "Add") return a + b;
  if (op == "Sub") return a - b;
  if (op == "Mul") return a * b;
  if (op == "Div") return a / b;
  if (op == "Pow") return std::pow(a, b);
  if (op == "Max") return std::isnan(b) ? b : std::max(a, b);
  if (op == "Min") return std::isnan(b) ? b : std::min(a, b);
  if (op == "Equal") return a == b;
  if (op == "Less") return a < b;
  if (op == "LessOrEqual") return a <= b;
  if (op == "Greater") return a > b;
  if (op == "GreaterOrEqual") return a >= b;
  if (op == "And") return a != 0 && b != 0;
  if (op == "Or") return a != 0 || b != 0;
  return std::nullopt;
}

}  // namespace

std::optional<double> evaluate(std::string_view op, std::span<const double> x) {
  if (x.size() == 1) return evaluate_unary(op, x[0]);
  if (x.size() == 2) return evaluate_binary(op, x[0], x[1]);
  if (x.size() == 3 && op == "Where") return x[0] != 0 ? x[1] : x[2];
  return std::nullopt;
}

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
    const auto value = evaluate(op, row);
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
