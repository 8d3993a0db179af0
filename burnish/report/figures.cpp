#include "burnish/report/figures.h"

#include <cmath>

#include "burnish/base/format.h"

namespace burnish {

std::string three_digits(double value) {
  if (!std::isfinite(value)) return "?";
  const double size = std::abs(value);
  if (size >= 1e6) return strf("{:.0e}", value);
  if (size >= 99.95) return strf("{:.0f}", value);
  return size >= 9.995 ? strf("{:.1f}", value) : strf("{:.2f}", value);
}

std::string duration_text(double seconds) {
  if (seconds < 0.9995e-3) return three_digits(seconds * 1e6) + " us";
  if (seconds < 0.9995) return three_digits(seconds * 1e3) + " ms";
  return three_digits(seconds) + " s";
}

std::string size_text(uint64_t bytes) {
  if (bytes < 1000) return strf("{} B", bytes);
  const auto size = static_cast<double>(bytes);
  if (size < 999.5e3) return three_digits(size / 1e3) + " kB";
  if (size < 999.5e6) return three_digits(size / 1e6) + " MB";
  return three_digits(size / 1e9) + " GB";
}

std::string quantity_text(double count) {
  if (count < 999.5) return strf("{:.0f}", count);
  if (count < 999.5e3) return three_digits(count / 1e3) + " k";
  if (count < 999.5e6) return three_digits(count / 1e6) + " M";
  if (count < 999.5e9) return three_digits(count / 1e9) + " G";
  return three_digits(count / 1e12) + " T";
}

std::string rate_text(double rate) {
  return rate >= 999.5 ? quantity_text(rate) : three_digits(rate);
}

std::string share_text(double share) { return strf("{:.1f}%", 100 * share); }

std::string points_text(double share) {
  const double points = 100 * share;
  if (points == 0) return "0";
  return std::abs(points) < 0.0095 ? strf("{:.1g}", points) : three_digits(points);
}

std::string estimate_text(const Estimate& estimate, std::string (*figure)(double), char unit) {
  return strf("{}{} [{}, {}]", figure(estimate.value), unit, figure(estimate.low),
              figure(estimate.high));
}

std::string cell_text(std::optional<double> value, std::string (*figure)(double)) {
  return value ? figure(*value) : "-";
}

std::string size_cell(uint64_t bytes) { return bytes == 0 ? "-" : size_text(bytes); }

}  // namespace burnish
