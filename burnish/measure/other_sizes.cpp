#include "burnish/measure/other_sizes.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include "burnish/base/excuse.h"

namespace burnish {
namespace {

constexpr size_t kCallsAtEachSize = 4;
constexpr size_t kLargeBatch = 33;
// Steps beyond three times the samples' size stop at this one.
constexpr int64_t kLongestChecked = 1024;
// Attention makes the time grow faster than the input.
constexpr double kTimeExponent = 1.2;
// Where a few calls cannot tell the drop, their median error may be this many times the usual one.
constexpr double kMostErrorGrowth = 3;

double quantile_of(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values.at(static_cast<size_t>(share * static_cast<double>(values.size() - 1)));
}

bool counts_samples(const Dataset& data, const std::string& input, size_t axis) {
  return axis == 0 && data.shapes({{0}, 1}).at(input) != data.shapes({{0}, 2}).at(input);
}

double extent_of(const std::vector<int64_t>& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), 1.0, std::multiplies<double>());
}

bool is_all_zero(const Tensor& tensor) {
  return tensor.bytes().find_first_not_of('\0') == std::string::npos;
}

}  // namespace

OtherSizes::OtherSizes(Reference& reference, Gate& gate, Calls calls, double call_seconds,
                       double seconds)
    : reference_(reference),
      gate_(gate),
      calls_(std::move(calls)),
      call_seconds_(call_seconds),
      seconds_(seconds) {}

// Axes of different inputs are one if every sample has them alike, and so are those of one name.
void OtherSizes::find_axes() {
  const Dataset& data = reference_.data();
  std::vector<Shapes> seen;
  for (size_t sample = 0; sample < (data.shapes_vary() ? data.size() : 1); ++sample)
    seen.push_back(data.shapes({{sample}}));
  std::vector<std::pair<Sizes, std::string>> identities;
  for (const ValueInfo& input : data.inputs()) {
    for (size_t at = 0; at < seen.front().at(input.name).size(); ++at) {
      const Dim dim = input.shape ? (*input.shape)[at] : Dim();
      if (dim.is_fixed() || counts_samples(data, input.name, at)) continue;
      Sizes sizes;
      for (const Shapes& shapes : seen) {
        if (at < shapes.at(input.name).size()) sizes.push_back(shapes.at(input.name)[at]);
      }
      size_t same = 0;
      for (; same < axes_.size(); ++same) {
        const bool named_alike = !dim.name.empty() && identities[same].second == dim.name;
        const bool elsewhere = axes_[same].places.back().first != input.name;
        if (identities[same].first == sizes && (named_alike || elsewhere)) break;
      }
      if (same == axes_.size()) {
        axes_.push_back({{}, std::ranges::min(sizes), std::ranges::max(sizes)});
        identities.emplace_back(sizes, dim.name);
      }
      axes_[same].places.emplace_back(input.name, at);
    }
  }
}

Call OtherSizes::resized_call(Call call, const Sizes& sizes) const {
  const Shapes shapes = reference_.data().shapes(call);
  for (size_t i = 0; i < axes_.size(); ++i) {
    for (const auto& [input, at] : axes_[i].places)
      call.resized.try_emplace(input, shapes.at(input)).first->second.at(at) = sizes[i];
  }
  // A text that is padded on the left must keep some tokens.
  const TensorMap whole = reference_.data().feed({call.samples, call.rows});
  const auto blanks = [&](bool keeps_end) {
    call.keeps_end = keeps_end;
    return std::ranges::count_if(reference_.data().feed(call), [&](const auto& input) {
      return is_all_zero(input.second) && !is_all_zero(whole.at(input.first));
    });
  };
  const auto from_start = blanks(false);
  call.keeps_end = from_start > 0 && blanks(true) < from_start;
  return call;
}

// An axis may be declared dynamic though the weights fix it, as they do the channels.
void OtherSizes::drop_rigid_axes() {
  Sizes usual;
  for (const Axis& axis : axes_) usual.push_back(axis.most);
  const auto takes_others = [&](size_t first, size_t end) {
    return std::ranges::any_of(std::array{true, false}, [&](bool halved) {
      Sizes sizes = usual;
      for (size_t i = first; i < end; ++i)
        sizes[i] = halved && sizes[i] > 1 ? sizes[i] / 2 : 2 * sizes[i];
      return source_takes(resized_call(calls_.front(), sizes));
    });
  };
  if (axes_.size() < 2 || takes_others(0, axes_.size())) return;
  std::vector<Axis> kept;
  for (size_t i = 0; i < axes_.size(); ++i) {
    if (axes_[i].least < axes_[i].most || takes_others(i, i + 1)) kept.push_back(axes_[i]);
  }
  axes_ = std::move(kept);
}

// No candidate owes an answer where the source has none.
bool OtherSizes::source_takes(const Call& call) {
  try {
    reference_.compute({call});
    return true;
  } catch (const InputError&) {
    return false;
  }
}

// Returns whether the source takes the sizes. An image is tried on its side too.
bool OtherSizes::add_step(std::vector<Step>& steps, const Sizes& sizes) {
  if (!steps.empty() && steps.back().sizes == sizes) return true;
  std::vector<Sizes> forms = {sizes};
  for (size_t i = 1; i < axes_.size(); ++i) {
    if (axes_[i].places[0].first != axes_[i - 1].places[0].first || sizes[i] == sizes[i - 1])
      continue;
    Sizes& turned = forms.emplace_back(sizes);
    std::swap(turned[i], turned[i - 1]);
  }
  Step step{sizes};
  for (size_t i = 0; i < std::max(std::min(calls_.size(), kCallsAtEachSize), forms.size()); ++i) {
    const Call call = resized_call(calls_[i % calls_.size()], forms[i % forms.size()]);
    if (i < forms.size() && !source_takes(call)) {
      if (i == 0) return false;
      forms.resize(i);
      continue;
    }
    step.calls.push_back(call);
  }
  steps.push_back(std::move(step));
  return true;
}

void OtherSizes::plan() {
  const Dataset& data = reference_.data();
  if (data.takes_any_batch()) {
    const double affordable = seconds_ / call_seconds_ / 4 * static_cast<double>(calls_[0].rows);
    Call call = calls_.front();
    call.rows = static_cast<size_t>(std::clamp<double>(affordable, 7, kLargeBatch));
    for (const Call& other : calls_) {
      if (data.shapes(other) != data.shapes(calls_.front()) || &other == &calls_.front()) continue;
      call.samples.insert(call.samples.end(), other.samples.begin(), other.samples.end());
    }
    call.samples.resize(std::min(call.samples.size(), call.rows));
    if (source_takes(call)) large_batch_ = {call};
  }

  find_axes();
  has_dynamic_axes_ = !axes_.empty();
  drop_rigid_axes();
  if (axes_.empty()) return;
  const auto each_axis = [&](const auto& size_of) {
    Sizes sizes;
    for (const Axis& axis : axes_)
      sizes.push_back(std::max<int64_t>(size_of(axis, std::ssize(sizes)), 1));
    return sizes;
  };
  add_step(shorter_, each_axis([](const Axis& axis, int64_t i) { return axis.least - 1 - 2 * i; }));
  add_step(shorter_, each_axis([](const Axis& axis, int64_t) { return axis.least / 2; }));
  add_step(shorter_, each_axis([](const Axis& axis, int64_t) { return axis.least / 7; }));
  add_step(shorter_, each_axis([](const Axis&, int64_t) { return 1; }));
  add_step(longer_,
           each_axis([](const Axis& axis, int64_t i) { return (axis.most + 1 + 2 * i) | 1; }));

  // The time of a call is known for the mean one, and the first may be far smaller.
  double usual_extent = 0;
  for (const Call& call : calls_) {
    const Shapes shapes = data.shapes(call);
    const Sizes sizes = each_axis([&](const Axis& axis, int64_t) {
      return shapes.at(axis.places.front().first)[axis.places.front().second];
    });
    usual_extent += extent_of(sizes) / static_cast<double>(calls_.size());
  }
  const auto is_affordable = [&](const Sizes& sizes) {
    const double growth = extent_of(sizes) / usual_extent;
    const double seconds = kCallsAtEachSize * call_seconds_ * std::pow(growth, kTimeExponent);
    return (seconds_ -= seconds) >= 0;
  };
  // Multiples suit a model that works in windows or halves its input.
  for (const int64_t factor : {2, 3}) {
    const Sizes sizes = each_axis([&](const Axis& axis, int64_t) { return factor * axis.most; });
    if (!is_affordable(sizes) && (factor > 2 || axes_.size() > 1)) return;
    add_step(longer_, sizes);
  }
  // The longest input that a model takes is usually a power of two.
  if (axes_.size() > 1) return;
  const auto longest =
      static_cast<uint64_t>(longer_.empty() ? axes_[0].most : longer_.back().sizes[0]);
  for (auto size = static_cast<int64_t>(std::bit_ceil(longest + 1)); size <= kLongestChecked;
       size *= 2) {
    if (!is_affordable({size}) || !add_step(longer_, {size})) return;
  }
}

std::string OtherSizes::fault_at(Session& candidate, const Calls& calls, bool lossless,
                                 const Judgement& usual) {
  const Judgement there = gate_.judge(candidate, {calls}, lossless, "");
  if (there.broken || lossless) return there.broken ? there.fault : "";
  // In a batch these are ordinary samples, and a few of them may be over the budget by chance.
  const bool is_batch = calls.front().resized.empty();
  if (there.smooth_drop > std::max(gate_.rules().budget, is_batch ? 2 * usual.smooth_drop : 0))
    return "the drop is " + percent(there.smooth_drop);
  const Metric& metric = gate_.rules().metric;
  if (!counts_answers(metric) && !metric.function) return "";
  // The distance is a squared error in logits, which a final Softmax does not distort.
  if ((metric.scores || metric.task) &&
      there.distance <= kMostErrorGrowth * kMostErrorGrowth * usual.distance)
    return "";
  const double allowed = std::max(kMostErrorGrowth * quantile_of(usual.errors, 0.5),
                                  quantile_of(usual.errors, is_batch ? 1 : 0.9));
  return quantile_of(there.errors, 0.5) > allowed ? "its errors are larger than on the samples"
                                                  : "";
}

bool OtherSizes::holds(Session& candidate, Calls calls, bool lossless, const Judgement& usual,
                       Findings& findings) {
  if (lossless) calls.resize(std::min<size_t>(calls.size(), 2));
  std::string fault;
  try {
    fault = fault_at(candidate, calls, lossless, usual);
  } catch (const InputError&) {
    return false;
  } catch (const RuntimeFailure& failure) {
    excuse(failure);
    findings.fails = true;
    return false;
  }
  if (fault.empty() || !findings.wrong.empty()) return fault.empty();
  const Shapes shapes = reference_.data().shapes(calls.front());
  findings.wrong = strf("at {}, {}", describe_shapes(shapes), fault);
  return false;
}

ShapeRanges OtherSizes::ranges_of(const Sizes& least, const Sizes& most, int64_t rows) const {
  const Dataset& data = reference_.data();
  ShapeRanges ranges;
  for (const ValueInfo& input : data.inputs()) {
    const Shape shape = data.shapes(calls_.front()).at(input.name);
    if (fixed_shape(input) || shape.empty()) continue;
    ShapeRange& range = ranges[input.name] = {shape, shape, shape};
    if (!data.has_dynamic_batch() || !counts_samples(data, input.name, 0)) continue;
    range.least[0] = 1;
    range.most[0] = rows;
  }
  for (size_t i = 0; i < axes_.size(); ++i) {
    for (const auto& [input, at] : axes_[i].places) {
      ranges.at(input).least.at(at) = std::min(least[i], axes_[i].least);
      ranges.at(input).most.at(at) = std::max(most[i], axes_[i].most);
    }
  }
  return ranges;
}

OtherSizes::Findings OtherSizes::check(Session& candidate, bool lossless, const Judgement& usual,
                                       size_t gated_rows) {
  if (calls_.empty()) return {};
  if (!std::exchange(planned_, true)) plan();
  Findings findings;
  const auto farthest = [&](const std::vector<Step>& steps, int64_t none) {
    Sizes sizes(axes_.size(), none);
    bool unbroken = true;
    for (const Step& step : steps) {
      // Beyond a size that it refuses, an export may still be silently wrong.
      if (!unbroken && !lossless) break;
      unbroken &= holds(candidate, step.calls, lossless, usual, findings);
      if (unbroken) sizes = step.sizes;
    }
    return sizes;
  };
  const Sizes least = farthest(shorter_, kAnySize);
  const Sizes most = farthest(longer_, 0);
  const bool any_batch =
      large_batch_.empty() || holds(candidate, large_batch_, lossless, usual, findings);
  if (has_dynamic_axes_ || !any_batch)
    findings.sizes =
        ranges_of(least, most, any_batch ? kAnySize : static_cast<int64_t>(gated_rows));
  return findings;
}

}  // namespace burnish
