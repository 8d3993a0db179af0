#include "burnish/measure/padding.h"

#include <algorithm>
#include <cstring>
#include <set>

namespace burnish {
namespace {

constexpr size_t kCallsForPadding = 48;

using Sequence = std::vector<double>;
using Sequences = std::vector<Sequence>;

Sequences sequences_of(const Tensor& input) {
  Sequences sequences;
  for (int64_t row = 0; row < input.shape()[0]; ++row)
    sequences.push_back(input.rows(row, 1).to_doubles());
  return sequences;
}

bool has_only_bits(const Sequences& sequences) {
  return std::ranges::all_of(sequences, [](const Sequence& sequence) {
    return std::ranges::all_of(sequence, [](double value) { return value == 0 || value == 1; });
  });
}

bool only_counts(const Sequences& sequences) {
  return std::ranges::all_of(sequences,
                             [](const Sequence& own) { return std::ranges::is_sorted(own); });
}

// Padding is one run at an end. A mask with holes picks positions for some other purpose.
bool has_one_edge(const Sequence& mask) {
  return std::ranges::is_sorted(mask) || std::ranges::is_sorted(mask, std::greater());
}

// The mask's value under which there is one token, or two, where the other value has many.
std::optional<double> value_over_one_token(const Sequences& mask, const Sequences& tokens) {
  std::map<double, std::set<double>> kinds;
  for (size_t i = 0; i < std::min(mask.size(), tokens.size()); ++i) {
    for (size_t at = 0; at < std::min(mask[i].size(), tokens[i].size()); ++at)
      kinds[mask[i][at]].insert(tokens[i][at]);
  }
  for (const double value : {0, 1}) {
    if (kinds[value].size() <= 2 && kinds[1 - value].size() > 2) return value;
  }
  return std::nullopt;
}

// PyTorch's key padding masks have 1 where transformers' attention masks have 0. Nothing if the
// samples do not tell, or if the inputs are padded differently, as a translator's are.
std::optional<double> padding_of_mask(const std::string& name, const Sequences& mask,
                                      const std::vector<const Sequences*>& tokens) {
  if (!std::ranges::all_of(mask, has_one_edge)) return std::nullopt;
  std::set<std::optional<double>> told;
  for (const Sequences* own : tokens) told.insert(value_over_one_token(mask, *own));
  if (told.size() == 1 && *told.begin()) return *told.begin();
  if (tokens.size() > 1) return std::nullopt;
  if (name.find("attention_mask") != std::string::npos) return 0;
  // The longest samples have no padding.
  const auto fills_a_row = [&](double value) {
    return std::ranges::any_of(
        mask, [&](const Sequence& own) { return !std::ranges::count(own, 1 - value); });
  };
  if (fills_a_row(0) == fills_a_row(1)) return std::nullopt;
  return fills_a_row(0) ? 1 : 0;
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
      std::ranges::move(sequences_of(feed->at(input.name)), std::back_inserter(inputs[input.name]));
    }
  }
  std::vector<std::string> masks;
  std::vector<const Sequences*> tokens;
  std::string first_tokens;
  for (const auto& [name, own] : inputs) {
    if (has_only_bits(own)) {
      if (name.find("mask") != std::string::npos) masks.push_back(name);
    } else if (!only_counts(own)) {
      if (tokens.empty()) first_tokens = name;
      tokens.push_back(&own);
    }
  }
  if (masks.size() > 1 || (masks.empty() && tokens.size() != 1)) return std::nullopt;
  const auto value = masks.empty()
                         ? padding_of_tokens(*tokens.front())
                         : padding_of_mask(masks.front(), inputs.at(masks.front()), tokens);
  if (!value) return std::nullopt;
  return Padding{masks.empty() ? first_tokens : masks.front(), *value, !masks.empty()};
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
        const Shape padded = reference.data().shapes(call).at(padding->input);
        return shape.size() == rank && shape[0] == padded[0] && shape[axis] == padded[1];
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
  for (const Sequence& own : sequences_of(data.feed(call).at(padding.input))) {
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
