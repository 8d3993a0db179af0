#include "burnish/measure/padding.h"

#include <algorithm>
#include <cstring>
#include <set>

namespace burnish {
namespace {

constexpr size_t kCallsForPadding = 48;

using Sequence = std::vector<double>;
using Sequences = std::vector<Sequence>;

Sequences sequences_of(const Tensor& input, const Call& call) {
  Sequences sequences;
  for (const Tensor& sample : split_samples(input, call)) sequences.push_back(sample.to_doubles());
  return sequences;
}

bool has_only_bits(const Sequences& sequences) {
  return std::ranges::all_of(sequences, [](const Sequence& sequence) {
    return std::ranges::all_of(sequence, [](double value) { return value == 0 || value == 1; });
  });
}

// PyTorch's key padding masks have 1 where transformers' masks have 0. Padding never fills a whole
// sample, and it holds fewer kinds of token than the text does.
double padding_of_mask(const Sequences& mask, const Sequences* tokens) {
  for (const double value : {0, 1}) {
    const auto is_all = [&](const Sequence& own) { return !std::ranges::count(own, 1 - value); };
    if (std::ranges::any_of(mask, is_all)) return 1 - value;
  }
  if (!tokens) return 1 - mask.front().front();
  std::map<double, std::set<double>> kinds;
  for (size_t i = 0; i < mask.size(); ++i) {
    for (size_t at = 0; at < std::min(mask[i].size(), (*tokens)[i].size()); ++at)
      kinds[mask[i][at]].insert((*tokens)[i][at]);
  }
  return kinds[0].size() <= kinds[1].size() ? 0 : 1;
}

// The token that a quarter of the samples or more repeat at an end.
std::optional<double> padding_of_tokens(const Sequences& tokens) {
  std::map<double, size_t> runs;
  for (const Sequence& own : tokens) {
    if (own.size() < 3) continue;
    if (own[0] == own[1]) ++runs[own.front()];
    if (own[own.size() - 2] == own.back()) ++runs[own.back()];
  }
  const auto usual = std::ranges::max_element(runs, {}, [](const auto& run) { return run.second; });
  if (usual == runs.end() || 4 * usual->second < tokens.size()) return std::nullopt;
  return usual->first;
}

std::optional<Padding> padded_input(const Dataset& data, std::span<const Call> calls) {
  std::map<std::string, Sequences> inputs;
  for (const Call& call : calls) {
    std::optional<TensorMap> feed;
    const Shapes shapes = data.shapes(call);
    for (const ValueInfo& input : data.inputs()) {
      const bool may_tell = is_integer(input.dtype) || input.name.find("mask") != std::string::npos;
      const Shape& shape = shapes.at(input.name);
      if (!may_tell || shape.size() != 2 || shape[1] == 0) continue;
      if (!feed) feed = data.feed(call);
      std::ranges::move(sequences_of(feed->at(input.name), call),
                        std::back_inserter(inputs[input.name]));
    }
  }
  const auto tokens =
      std::ranges::find_if(inputs, [](const auto& input) { return !has_only_bits(input.second); });
  for (const auto& [name, mask] : inputs) {
    if (name.find("mask") == std::string::npos || !has_only_bits(mask)) continue;
    const bool has_tokens = tokens != inputs.end() && tokens->second.size() == mask.size();
    return Padding{name, padding_of_mask(mask, has_tokens ? &tokens->second : nullptr), true};
  }
  if (tokens == inputs.end()) return std::nullopt;
  const auto value = padding_of_tokens(tokens->second);
  return value ? std::optional(Padding{tokens->first, *value}) : std::nullopt;
}

// A vector's width may equal the length by chance, so only a declared dynamic size shows that an
// output of two axes has positions.
bool may_count_positions(const ValueInfo& output, size_t axis, size_t rank) {
  const bool declared = output.shape && output.shape->size() == rank;
  return rank > 2 || (declared && !(*output.shape)[axis].is_fixed());
}

}  // namespace

std::optional<Padding> find_padding(const std::vector<ValueInfo>& outputs,
                                    const std::optional<Scores>& scores, const Reference& reference,
                                    const Calls& calls) {
  const auto seen = std::span(calls).first(std::min(calls.size(), kCallsForPadding));
  std::optional<Padding> padding = padded_input(reference.data(), seen);
  if (!padding) return std::nullopt;
  const TensorMap example = reference.outputs(seen.front());
  for (const ValueInfo& output : outputs) {
    if (!example.contains(output.name)) continue;
    const bool is_scores = scores && scores->output == output.name;
    const bool is_answers = is_scores && scores->kind == ScoreKind::classes;
    // Without a mask the model may mean what it gives there, unless it tags the tokens.
    if (!padding->is_mask && !is_scores) continue;
    const size_t rank = example.at(output.name).rank();
    for (size_t axis = 1; axis < std::min<size_t>(rank, 3); ++axis) {
      if (is_scores && !is_answers && axis == scores->axis) continue;
      const auto has_length = [&](const Call& call) {
        const Shape shape = reference.outputs(call).at(output.name).shape();
        return shape.size() == rank &&
               shape[axis] == reference.data().shapes(call).at(padding->input)[1];
      };
      if ((is_answers || may_count_positions(output, axis, rank)) &&
          std::ranges::all_of(seen, has_length))
        padding->axes.try_emplace(output.name, axis);
    }
  }
  return padding->axes.empty() ? std::nullopt : padding;
}

std::vector<std::vector<size_t>> real_positions(const Padding& padding, const Dataset& data,
                                                const Call& call) {
  std::vector<std::vector<size_t>> positions;
  for (const Sequence& own : sequences_of(data.feed(call).at(padding.input), call)) {
    size_t first = 0;
    size_t end = own.size();
    while (first < end && own[first] == padding.value) ++first;
    while (first < end && own[end - 1] == padding.value) --end;
    std::vector<size_t>& real = positions.emplace_back();
    for (size_t at = first; at < end; ++at) {
      if (!padding.is_mask || own[at] != padding.value) real.push_back(at);
    }
  }
  return positions;
}

Tensor at_positions(const Tensor& tensor, size_t axis, const std::vector<size_t>& positions) {
  const auto length = static_cast<size_t>(tensor.shape().at(axis));
  if (positions.size() >= length || tensor.bytes().empty()) return tensor;
  Shape shape = tensor.shape();
  shape[axis] = std::ssize(positions);
  const auto outer = static_cast<size_t>(
      element_count({shape.begin(), shape.begin() + static_cast<ptrdiff_t>(axis)}));
  const size_t width = tensor.bytes().size() / outer / length;
  Tensor kept = Tensor::uninitialized(tensor.dtype(), shape);
  char* to = static_cast<char*>(kept.mutable_data());
  for (size_t row = 0; row < outer; ++row) {
    for (const size_t at : positions) {
      std::memcpy(to, tensor.bytes().data() + (row * length + at) * width, width);
      to += width;
    }
  }
  return kept;
}

}  // namespace burnish
