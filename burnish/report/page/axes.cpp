#include "burnish/report/page/axes.h"

#include <algorithm>
#include <cmath>

#include "burnish/base/format.h"

namespace burnish::page {
namespace {

constexpr double kWidestLinearTimes = 10;  // the slowest over the fastest
constexpr double kWidestLinearDrops = 2;   // in budgets
constexpr double kLengthBeyondBudget = 0.8;
constexpr double kMargin = 1.08;

// 1, 2 and 5 times each power of ten from `low` to `high`, which are positive.
std::vector<double> round_values(double low, double high) {
  std::vector<double> values;
  const auto last = static_cast<int>(std::min(std::log10(high), 300.0));
  for (auto power = static_cast<int>(std::floor(std::log10(low))); power <= last; ++power) {
    for (const double digit : {1, 2, 5}) {
      const double value = digit * std::pow(10.0, power);
      if (value >= low && value <= high) values.push_back(value);
    }
  }
  return values;
}

// Up to six multiples of a round step.
std::vector<double> even_values(double low, double high) {
  const double step = round_values((high - low) / 6, high - low).front();
  std::vector<double> values;
  for (auto i = static_cast<int>(std::ceil(low / step)); i * step <= high; ++i) {
    values.push_back(i * step);
  }
  return values;
}

// Takes the values in order, leaving out each that is nearer than `gap` to a tick.
void add_ticks(Axis& axis, const std::vector<double>& values, double gap,
               std::string (*text)(double)) {
  for (const double value : values) {
    const bool crowded = std::ranges::any_of(axis.ticks, [&](const Tick& tick) {
      return std::abs(axis.place(tick.value) - axis.place(value)) < gap;
    });
    if (!crowded) axis.ticks.push_back({value, text(value)});
  }
}

std::string time_text(double milliseconds) {
  if (milliseconds == 0) return "0";
  if (milliseconds < 0.0999) return strf("{:g} us", milliseconds * 1e3);
  return milliseconds < 1e3 ? strf("{:g} ms", milliseconds) : strf("{:g} s", milliseconds / 1e3);
}

std::string drop_text(double drop) { return drop == 0 ? "0" : strf("{:g}%", 100 * drop); }

std::string bytes_text(double bytes) {
  if (bytes == 0) return "0";
  if (bytes < 1e6) return strf("{:g} kB", bytes / 1e3);
  return bytes < 1e9 ? strf("{:g} MB", bytes / 1e6) : strf("{:g} GB", bytes / 1e9);
}

Axis cost_axis(double least, double most, std::string (*text)(double)) {
  if (most <= kWidestLinearTimes * least) {
    Axis axis{.high = most * kMargin};
    add_ticks(axis, even_values(0, axis.high), 0.1, text);
    return axis;
  }
  const double margin = std::pow(most / least, kMargin - 1);
  Axis axis{.low = least / margin, .high = most * margin, .knee = least / margin};
  add_ticks(axis, round_values(axis.low, axis.high), 0.1, text);
  return axis;
}

}  // namespace

double Axis::place(double value) const {
  const auto warp = [&](double x) {
    if (!knee || std::abs(x) <= *knee) return x;
    return std::copysign(*knee * (1 + squeeze * std::log(std::abs(x) / *knee)), x);
  };
  return (warp(std::clamp(value, low, high)) - warp(low)) / (warp(high) - warp(low));
}

Axis time_axis(double fastest, double slowest) { return cost_axis(fastest, slowest, time_text); }

Axis size_axis(double smallest, double largest) { return cost_axis(smallest, largest, bytes_text); }

Axis drop_axis(double least, double most, std::optional<double> budget) {
  constexpr double kGap = 0.15;
  const double limit = budget.value_or(0);
  Axis axis{.low = std::min(least, 0.0), .high = std::max(most, limit) * kMargin};
  if (axis.high <= 0 && axis.low == 0) return {.ticks = {{0, "0"}}};
  axis.high = std::max(axis.high, -axis.low * (kMargin - 1));

  const double reach = std::max(axis.high, -axis.low);
  if (limit > 0 && reach > kWidestLinearDrops * limit) {
    axis.knee = limit;
    axis.squeeze = std::min(1.0, kLengthBeyondBudget / std::log(reach / limit));
    add_ticks(axis, {0, limit, limit / 2}, kGap, drop_text);
    if (axis.high > limit) add_ticks(axis, round_values(limit, axis.high), kGap, drop_text);
  } else {
    add_ticks(axis, {0, limit}, kGap, drop_text);
    add_ticks(axis, even_values(axis.low, axis.high), kGap, drop_text);
  }
  return axis;
}

}  // namespace burnish::page
