#include "burnish/measure/compare.h"

#include <algorithm>
#include <cmath>

#include "burnish/base/format.h"

namespace burnish {
namespace {

Difference compare_values(const Tensor& output, const Tensor& expected,
                          std::optional<Tolerance> tolerance) {
  if (output == expected) return {};
  const bool floats = is_float(expected.dtype());
  if (!is_numeric(expected.dtype())) {
    return {"differs"};
  }
  const auto got = output.to_doubles();
  const auto want = expected.to_doubles();
  double peak = 0;
  for (double value : want) {
    if (std::isfinite(value)) peak = std::max(peak, std::abs(value));
  }
  const double atol = tolerance ? tolerance->atol * (peak > 0 ? std::min(1.0, peak) : 1) : 0;

  Difference difference;
  double squares = 0;
  size_t changed = 0;
  for (size_t i = 0; i < want.size(); ++i) {
    if (got[i] == want[i] || (std::isnan(got[i]) && std::isnan(want[i]))) continue;
    const double gap = std::abs(got[i] - want[i]);
    if (!std::isfinite(gap))
      return {strf("has {:.4g} where the source has {:.4g}", got[i], want[i])};
    if (tolerance && floats && gap > atol + tolerance->rtol * std::abs(want[i]) &&
        difference.fault.empty()) {
      difference.fault = strf("has {:.6g} where the source has {:.6g}", got[i], want[i]);
    }
    difference.largest = std::max(difference.largest, gap);
    squares += gap * gap;
    ++changed;
  }
  if (tolerance && !floats) {
    difference.fault = strf("differs in {}", counted(std::max<size_t>(changed, 1), "element"));
  }
  difference.rms = std::sqrt(squares / static_cast<double>(want.size()));
  return difference;
}

}  // namespace

Difference compare(const TensorMap& outputs, const TensorMap& expected,
                   std::optional<Tolerance> tolerance) {
  Difference total;
  for (const auto& [name, want] : expected) {
    const auto found = outputs.find(name);
    Difference difference;
    if (found == outputs.end()) {
      difference.fault = "is missing";
    } else if (found->second.dtype() != want.dtype() || found->second.shape() != want.shape()) {
      difference.fault = strf("is {}, not {}", describe(found->second), describe(want));
    } else {
      difference = compare_values(found->second, want, tolerance);
    }
    total.largest = std::max(total.largest, difference.largest);
    total.rms = std::max(total.rms, difference.rms);
    if (!difference.fault.empty()) {
      total.fault = strf("'{}' {}", name, difference.fault);
      break;
    }
  }
  return total;
}

}  // namespace burnish
