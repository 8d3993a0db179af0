#include "burnish/package/probe.h"

#include <algorithm>
#include <cmath>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/base/random.h"

namespace burnish {
namespace {

constexpr size_t kKeptValues = 256;

// Enough for sums in another order, and too little for another rounding to 8 or 16 bits.
constexpr double kProbeTolerance = 1e-3;

// Twelve uniform draws less six have mean 0 and variance 1. The arithmetic is exact, so the result
// does not depend on a mathematics library.
double exact_normal(Random& random) {
  uint64_t sum = 0;
  for (int draw = 0; draw < 3; ++draw) {
    const uint64_t bits = random.next();
    for (int shift = 0; shift < 64; shift += 16) sum += (bits >> shift) & 0xffff;
  }
  return static_cast<double>(sum) * 0x1p-16 - 6;
}

// Drawn at random, since an even stride could fall on one channel every time.
std::vector<double> drawn_values(const Tensor& tensor, uint64_t seed, size_t count) {
  if (count >= tensor.size()) return tensor.to_doubles();
  const Tensor flat = tensor.reshaped({static_cast<int64_t>(tensor.size())});
  Random random(seed);
  std::vector<double> values(count);
  for (double& value : values) {
    value = flat.rows(static_cast<int64_t>(random.next() % tensor.size()), 1).to_doubles()[0];
  }
  return values;
}

// Infinite if only one of a pair is finite.
double relative_distance(const std::vector<double>& values, const std::vector<double>& expected) {
  if (values.size() != expected.size()) return INFINITY;
  double error = 0;
  double norm = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    if (std::isfinite(values[i]) != std::isfinite(expected[i])) return INFINITY;
    if (!std::isfinite(values[i])) continue;
    error += (values[i] - expected[i]) * (values[i] - expected[i]);
    norm += expected[i] * expected[i];
  }
  return error == 0 ? 0 : std::sqrt(error / norm);
}

}  // namespace

TensorMap probe_inputs(const Probe& probe, const std::vector<ValueInfo>& inputs) {
  Random random(probe.seed);
  TensorMap feed;
  for (const ValueInfo& input : inputs) {
    const auto shape = probe.shapes.find(input.name);
    if (!is_numeric(input.dtype) || shape == probe.shapes.end()) {
      throw Unsupported(
          strf("no synthetic values can be made for '{}' ({}).", input.name, describe(input)));
    }
    Tensor tensor = Tensor::uninitialized(DType::f32, shape->second);
    for (float& value : std::span(static_cast<float*>(tensor.mutable_data()), tensor.size())) {
      value = is_float(input.dtype) ? static_cast<float>(exact_normal(random))
                                    : static_cast<float>(random.next() >> 63);
    }
    feed[input.name] = tensor.cast(input.dtype);
  }
  return feed;
}

std::vector<ProbeOutput> probe_outputs(uint64_t seed, const TensorMap& outputs) {
  std::vector<ProbeOutput> kept;
  for (const auto& [name, tensor] : outputs) {
    if (!is_numeric(tensor.dtype())) continue;
    ProbeOutput output{name, tensor.shape(), drawn_values(tensor, seed, kKeptValues),
                       kProbeTolerance};
    if (std::ranges::none_of(output.values, [](double value) { return std::isfinite(value); })) {
      continue;
    }
    kept.push_back(std::move(output));
  }
  return kept;
}

bool shows_rounding(const Probe& probe) {
  return std::ranges::any_of(probe.outputs, [](const ProbeOutput& output) {
    return std::ranges::any_of(output.values, [](double value) {
      return std::isfinite(value) && value != std::round(value);
    });
  });
}

std::optional<std::string> probe_mismatch(const Probe& probe, const TensorMap& outputs) {
  for (const ProbeOutput& expected : probe.outputs) {
    const auto found = outputs.find(expected.name);
    if (found == outputs.end()) return strf("'{}' is missing", expected.name);
    const Tensor& tensor = found->second;
    if (tensor.shape() != expected.shape) {
      return strf("'{}' has the shape {}, not {}", expected.name, to_string(tensor.shape()),
                  to_string(expected.shape));
    }
    const double distance = relative_distance(
        drawn_values(tensor, probe.seed, expected.values.size()), expected.values);
    if (!std::isfinite(distance)) return strf("'{}' has other values", expected.name);
    // Early packages of format 1 store a much wider one.
    const double tolerance = std::min(expected.tolerance, kProbeTolerance);
    if (distance > tolerance) {
      return strf("'{}' is off by {}, and {} is allowed", expected.name, percent(distance),
                  percent(tolerance));
    }
  }
  return std::nullopt;
}

}  // namespace burnish
