#include "burnish/runtime/decoder.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <optional>
#include <utility>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/formats/onnx/onnx.h"

namespace burnish {
namespace {

constexpr std::string_view kPast = "past.";
constexpr std::string_view kCross = "cross.";
constexpr size_t kLengthAxis = 2;

using Rows = std::vector<size_t>;

size_t row_count(const Tensor& tensor) { return static_cast<size_t>(tensor.shape().at(0)); }

std::string_view row_of(const Tensor& tensor, size_t row) {
  const size_t bytes = tensor.bytes().size() / row_count(tensor);
  return tensor.bytes().substr(row * bytes, bytes);
}

void copy_row(const Tensor& from, size_t row, Tensor& to, size_t place) {
  const std::string_view bytes = row_of(from, row);
  std::memcpy(static_cast<char*>(to.mutable_data()) + place * bytes.size(), bytes.data(),
              bytes.size());
}

Tensor gathered(const Tensor& tensor, const Rows& rows) {
  Shape shape = tensor.shape();
  shape[0] = std::ssize(rows);
  Tensor result = Tensor::uninitialized(tensor.dtype(), shape);
  for (size_t i = 0; i < rows.size(); ++i) copy_row(tensor, rows[i], result, i);
  return result;
}

Tensor last_column(const Tensor& tokens) {
  const auto values = tokens.values<int64_t>();
  const auto length = static_cast<size_t>(tokens.shape()[1]);
  std::vector<int64_t> last;
  for (size_t end = length; end <= values.size(); end += length) last.push_back(values[end - 1]);
  return Tensor::of<int64_t>({std::ssize(last), 1}, last);
}

Tensor empty_cache(const ValueInfo& input, int64_t rows) {
  if (!input.shape || input.shape->size() <= kLengthAxis) {
    throw RuntimeFailure(strf("the cache '{}' is {}.", input.name, describe(input)));
  }
  Shape shape;
  for (const Dim& dim : *input.shape) shape.push_back(dim.size);
  shape[0] = rows;
  shape[kLengthAxis] = 0;
  return Tensor::uninitialized(input.dtype, shape);
}

class SequenceDecoder final : public Session {
 public:
  explicit SequenceDecoder(DecoderGraphs graphs)
      : graphs_(std::move(graphs)), growing_(graphs_.encoder ? kDecoderTokens : kTokens) {}

  TensorMap run(const TensorMap& inputs) override {
    check(inputs);
    const std::optional<Rows> parents = parents_of(inputs);
    // A call that fails leaves nothing to continue.
    const TensorMap before = std::exchange(sequences_, {});
    Rows slots;  // for each row, its place in the cache
    const Rows rows = parents ? follow(*parents, before, slots) : distinct(inputs, slots);
    TensorMap sequences;
    for (const auto& [name, tensor] : inputs) sequences[name] = gathered(tensor, rows);
    if (parents) {
      feed_[growing_] = last_column(sequences.at(growing_));
      feed_[kMask] = sequences.at(kMask);
    } else {
      feed_ = first_step(graphs_, sequences);
    }

    TensorMap outputs = graphs_.step->run(feed_);
    for (auto& [name, tensor] : feed_) {
      if (name.starts_with(kPast)) tensor = outputs.at("present." + name.substr(kPast.size()));
    }
    sequences_ = std::move(sequences);
    const Tensor& logits = outputs.at(kLogits);
    const bool in_order = slots.size() == rows.size() && std::ranges::is_sorted(slots);
    return {{kLogits, in_order ? logits : gathered(logits, slots)}};
  }

 private:
  void check(const TensorMap& inputs) const {
    const Tensor& tokens = inputs.at(kTokens);
    for (const auto& [name, tensor] : inputs) {
      if (tensor.rank() == 2 && tensor.size() > 0 && row_count(tensor) == row_count(tokens) &&
          (name != kMask || tensor.shape() == tokens.shape())) {
        continue;
      }
      throw InputError(
          strf("'{}' is {}, and '{}' is {}.\nGive a row for each sequence, with at least one "
               "token, and a mask of the tokens' shape.",
               name, describe(tensor), kTokens, describe(tokens)));
    }
  }

  // An encoder's inputs stay as they are, and the others gain a position.
  bool grows(const std::string& name) const { return !graphs_.encoder || name == growing_; }

  std::optional<Rows> parents_of(const TensorMap& inputs) const {
    if (sequences_.empty()) return std::nullopt;
    for (const auto& [name, cached] : sequences_) {
      if (inputs.at(name).shape()[1] != cached.shape()[1] + (grows(name) ? 1 : 0)) return {};
    }
    const size_t slots = row_count(sequences_.at(kTokens));
    Rows parents;
    for (size_t row = 0; row < row_count(inputs.at(kTokens)); ++row) {
      const auto continues = [&](size_t slot) {
        return std::ranges::all_of(sequences_, [&](const auto& cached) {
          return row_of(inputs.at(cached.first), row).starts_with(row_of(cached.second, slot));
        });
      };
      // Of equal sequences, each keeps its own cache.
      size_t step = 0;
      while (step < slots && !continues((row + step) % slots)) ++step;
      if (step == slots) return std::nullopt;
      parents.push_back((row + step) % slots);
    }
    return parents;
  }

  // Beams begin as copies of one prompt, which is computed once.
  static Rows distinct(const TensorMap& inputs, Rows& slots) {
    Rows rows;
    for (size_t row = 0; row < row_count(inputs.at(kTokens)); ++row) {
      const bool repeats = row > 0 && std::ranges::all_of(inputs, [&](const auto& input) {
                             return row_of(input.second, row) == row_of(input.second, row - 1);
                           });
      if (!repeats) rows.push_back(row);
      slots.push_back(rows.size() - 1);
    }
    return rows;
  }

  // Gives each row a slot with its parent's cache, and returns the row in each slot. The first
  // child stays in its parent's slot, so only a beam that forks is copied.
  Rows follow(const Rows& parents, const TensorMap& before, Rows& slots) {
    const size_t count = parents.size();
    slots.assign(count, count);
    if (count != row_count(before.at(kTokens))) {
      for (auto& [name, tensor] : feed_) tensor = gathered(tensor, parents);
      std::iota(slots.begin(), slots.end(), 0);
      return slots;
    }
    Rows rows(count, count);
    for (size_t row = 0; row < count; ++row) {
      if (rows[parents[row]] == count) rows[slots[row] = parents[row]] = row;
    }
    for (size_t row = 0, free = 0; row < count; ++row) {
      if (slots[row] != count) continue;
      while (rows[free] != count) ++free;
      rows[slots[row] = free] = row;
      const bool same_prompt = std::ranges::all_of(before, [&](const auto& input) {
        return grows(input.first) ||
               row_of(input.second, parents[row]) == row_of(input.second, free);
      });
      for (auto& [name, tensor] : feed_) {
        if (name.starts_with(kPast) || (name.starts_with(kCross) && !same_prompt))
          copy_row(tensor, parents[row], tensor, free);
      }
    }
    return rows;
  }

  DecoderGraphs graphs_;
  std::string growing_;  // the input that the new tokens are added to
  TensorMap sequences_;  // of the last call, by slot
  TensorMap feed_;       // holds their cache, which nothing else refers to
};

}  // namespace

DecoderGraphs open_graphs(Runtime& runtime, const fs::path& step, const fs::path& encoder,
                          const Settings& settings) {
  DecoderGraphs graphs{runtime.prepare(step, settings), nullptr, read_onnx(step).graph.inputs};
  if (encoder.empty()) return graphs;
  // Its idle threads would take the cores from the steps that follow.
  Settings resting = settings;
  resting.spins = false;
  graphs.encoder = runtime.prepare(encoder, resting);
  return graphs;
}

TensorMap first_step(const DecoderGraphs& graphs, const TensorMap& sequences) {
  TensorMap known = sequences;
  if (graphs.encoder) {
    known.merge(graphs.encoder->run({{kTokens, known.at(kTokens)}, {kMask, known.at(kMask)}}));
  }
  TensorMap feed;
  for (const ValueInfo& input : graphs.step_inputs) {
    if (input.name.starts_with(kPast)) {
      feed[input.name] = empty_cache(input, sequences.at(kTokens).shape()[0]);
    } else if (known.contains(input.name)) {
      feed[input.name] = known.at(input.name);
    } else {
      throw RuntimeFailure(strf("nothing gives the step graph's input '{}'.", input.name));
    }
  }
  return feed;
}

std::unique_ptr<Session> make_decoder(DecoderGraphs graphs) {
  return std::make_unique<SequenceDecoder>(std::move(graphs));
}

}  // namespace burnish
