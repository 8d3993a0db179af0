#include "burnish/measure/dataset.h"

#include <algorithm>
#include <cstring>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/formats/batches.h"
#include "burnish/runtime/feed.h"

namespace burnish {
namespace {

Shape with_batch(Shape shape, int64_t rows) {
  shape.insert(shape.begin(), rows);
  return shape;
}

bool takes_batches_of(const ValueInfo& input, const Shape& sample) {
  if (!input.shape) return true;
  return !input.shape->empty() && accepts(input, with_batch(sample, input.shape->front().size));
}

// Repeats differ in length: whole copies would give every window of attention the same keys.
size_t position_in_sample(size_t at, size_t had, size_t has, bool keeps_end) {
  if (has < had) return keeps_end ? at + had - has : at;
  const size_t period = std::max<size_t>(2 * had / (2 + at / had % 3), 1);
  return at % had % period;
}

Tensor resized(const Tensor& tensor, const Shape& shape, bool keeps_end) {
  if (tensor.rank() != shape.size() || tensor.size() == 0) {
    throw InputError(strf("{} cannot be resized to {}.", describe(tensor), to_string(shape)));
  }
  Tensor result = Tensor::uninitialized(tensor.dtype(), shape);
  const size_t width = tensor.bytes().size() / tensor.size();
  for (size_t i = 0; i < result.size(); ++i) {
    size_t from = 0;
    size_t stride = width;
    size_t rest = i;
    for (size_t axis = shape.size(); axis-- > 0;) {
      const auto had = static_cast<size_t>(tensor.shape()[axis]);
      const auto has = static_cast<size_t>(shape[axis]);
      from += position_in_sample(rest % has, had, has, keeps_end) * stride;
      rest /= has;
      stride *= had;
    }
    std::memcpy(static_cast<char*>(result.mutable_data()) + i * width, tensor.bytes().data() + from,
                width);
  }
  return result;
}

[[noreturn]] void refuse_shape(const ValueInfo& input, const Shape& sample, size_t index) {
  std::string advice = "An array's first axis counts the samples, in place of the batch axis.";
  if (sample.size() == 3 && takes_batches_of(input, {sample[2], sample[0], sample[1]})) {
    advice = "The model wants channels first: use array.transpose(0, 3, 1, 2).";
  } else if (sample.size() == 3 && takes_batches_of(input, {sample[1], sample[2], sample[0]})) {
    advice = "The model wants channels last: use array.transpose(0, 2, 3, 1).";
  } else if (input.shape && input.shape->size() == sample.size() + 1) {
    advice = "Resize or preprocess the samples as the model expects.";
  }
  throw InputError(strf("the input '{}' takes {}, but {} has the shape {}.\n{}", input.name,
                        describe(input), index == 0 ? "a sample" : strf("sample {}", index),
                        to_string(sample), advice));
}

}  // namespace

std::string describe_shapes(const Shapes& shapes) {
  std::vector<std::string> parts;
  for (const auto& [name, shape] : shapes) parts.push_back(to_string(shape));
  return join(parts, " ");
}

size_t sample_count(const Calls& calls) {
  size_t count = 0;
  for (const Call& call : calls) count += call.samples.size();
  return count;
}

Dataset::Dataset(std::shared_ptr<const Samples> samples, std::vector<ValueInfo> inputs,
                 std::vector<int64_t> labels)
    : samples_(std::move(samples)), inputs_(std::move(inputs)), labels_(std::move(labels)) {
  const size_t count = samples_->size();
  if (count == 0) throw InputError("there are no samples.\nGive at least one.");
  if (!labels_.empty() && labels_.size() != count) {
    throw InputError(strf("there are {} labels for {} samples.\nGive one label for each sample.",
                          labels_.size(), count));
  }
  for (const auto& [name, shape] : samples_->shapes(0)) unused_.push_back(name);
  arrays_ = match_names(inputs_, unused_);
  for (const std::string& name : arrays_) std::erase(unused_, name);
  labelled_ = std::erase(unused_, kLabels) > 0 || !labels_.empty();

  std::map<std::vector<Shape>, size_t> known;
  for (size_t index = 0; index < count; ++index) {
    const Shapes sample = samples_->shapes(index);
    bind(sample, index);
    std::vector<Shape> shapes;
    for (const std::string& name : arrays_) shapes.push_back(sample.at(name));
    const auto [place, is_new] = known.try_emplace(shapes, shapes_.size());
    if (is_new) shapes_.push_back(std::move(shapes));
    kinds_.push_back(place->second);
  }
  feed({{0}});
}

// The first sample decides how each input is fed, and the others must agree.
void Dataset::bind(const Shapes& sample, size_t index) {
  const auto shape_of = [&](const std::string& array) -> const Shape& {
    const auto found = sample.find(array);
    if (found != sample.end()) return found->second;
    throw InputError(
        strf("sample {} has no array '{}', though the first has.\nGive every sample "
             "the same arrays.",
             index, array));
  };
  if (labelled_ && labels_.empty()) shape_of(kLabels);
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const ValueInfo& input = inputs_[i];
    const Shape& shape = shape_of(arrays_[i]);
    if (index == 0) {
      // An input that declares no shape would take a recorded call as a row.
      const auto* calls = dynamic_cast<const Batches*>(samples_.get());
      batched_.push_back(takes_batches_of(input, shape) && !(calls && calls->is_whole(arrays_[i])));
    }
    if (!(batched_[i] ? takes_batches_of(input, shape) : accepts(input, shape))) {
      refuse_shape(input, shape, index);
    }
    if (!batched_[i] || !input.shape || !input.shape->front().is_fixed()) continue;
    const int64_t rows = input.shape->front().size;
    if (rows == 0 || fixed_batch_.value_or(rows) != rows) {
      throw InputError(
          strf("the first axis of the input '{}' ({}) is not the model's batch.\nGive "
               "its array one more axis in front, which counts the samples.",
               input.name, describe(input)));
    }
    fixed_batch_ = rows;
  }
}

bool Dataset::has_dynamic_batch() const {
  return !fixed_batch_ && std::ranges::count(batched_, true) > 0;
}

bool Dataset::takes_any_batch() const {
  return has_dynamic_batch() && std::ranges::count(batched_, false) == 0;
}

size_t Dataset::batch(std::optional<int> wanted) const {
  const int64_t rows = wanted ? *wanted : fixed_batch_.value_or(1);
  if (rows < 1) throw InputError(strf("the batch size is {}.\nGive 1 or more.", rows));
  if (fixed_batch_ && *fixed_batch_ != rows) {
    throw InputError(
        strf("the model takes only batches of {}, not {}.\nLeave out --batch, or "
             "export the model with a dynamic batch axis.",
             *fixed_batch_, rows));
  }
  const auto whole = std::ranges::find(batched_, false);
  if (rows > 1 && whole != batched_.end()) {
    throw InputError(
        strf("each sample is a whole value of the input '{}', so {} cannot share a "
             "call.\nLeave out --batch, or give whole calls for every input.",
             inputs_[static_cast<size_t>(whole - batched_.begin())].name, rows));
  }
  return static_cast<size_t>(rows);
}

Calls Dataset::calls(const std::vector<size_t>& samples, size_t rows) const {
  Calls calls;
  std::map<size_t, size_t> open;  // by kind, the call that still has room
  for (size_t sample : samples) {
    const auto [place, is_new] = open.try_emplace(kinds_[sample], calls.size());
    if (is_new) calls.push_back({{}, rows});
    auto& members = calls[place->second].samples;
    members.push_back(sample);
    if (members.size() == rows) open.erase(place);
  }
  return calls;
}

Shapes Dataset::shapes(const Call& call) const {
  const auto& sample = shapes_[kinds_[call.samples.front()]];
  Shapes shapes = call.resized;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    shapes.try_emplace(inputs_[i].name, batched_[i]
                                            ? with_batch(sample[i], static_cast<int64_t>(call.rows))
                                            : sample[i]);
  }
  return shapes;
}

TensorMap Dataset::feed(const Call& call) const {
  std::vector<TensorMap> samples;
  for (size_t index : call.samples) samples.push_back(samples_->get(index));
  TensorMap feed;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    std::vector<Tensor> rows;
    for (size_t row = 0; row < (batched_[i] ? call.rows : 1); ++row) {
      rows.push_back(convert_for(inputs_[i], samples[row % samples.size()].at(arrays_[i])));
    }
    feed[inputs_[i].name] = batched_[i] ? stack(rows) : rows.front();
  }
  for (const auto& [name, shape] : call.resized)
    feed.at(name) = resized(feed.at(name), shape, call.keeps_end);
  return feed;
}

Tensor Dataset::label(size_t sample) const {
  return labels_.empty() ? samples_->array(sample, kLabels) : Tensor::scalar(labels_[sample]);
}

TensorMap Dataset::target(size_t sample) const {
  TensorMap target = samples_->target(sample);
  if (labelled_) target[kLabels] = label(sample);
  return target;
}

bool Dataset::has_task_labels() const {
  for (size_t sample = 0; sample < size(); ++sample) {
    if (samples_->target(sample).contains(kLabels)) return true;
  }
  return false;
}

std::vector<std::vector<size_t>> Dataset::gathered(const std::vector<size_t>& samples,
                                                   const std::string& by) const {
  std::vector<std::vector<size_t>> groups;
  std::map<int64_t, size_t> places;
  for (const size_t sample : samples) {
    const TensorMap own = samples_->target(sample);
    const size_t place =
        own.contains(by) ? places.emplace(own.at(by).to_ints().at(0), groups.size()).first->second
                         : groups.size();
    (place < groups.size() ? groups[place] : groups.emplace_back()).push_back(sample);
  }
  return groups;
}

Call median_call(const Dataset& data, Calls calls) {
  std::ranges::stable_sort(calls, {}, [&](const Call& call) { return data.shapes(call); });
  return calls[calls.size() / 2];
}

}  // namespace burnish
