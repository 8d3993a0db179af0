#include "burnish/runtime/decoder.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/generation/rows.h"

namespace burnish {
namespace {

constexpr size_t kLengthAxis = 2;

using Rows = std::vector<size_t>;

Rows first_rows(size_t count) {
  Rows rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

void copy_row(Tensor& tensor, size_t from, size_t to) {
  const std::string_view bytes = row_bytes(tensor, from);
  std::ranges::copy(bytes, static_cast<char*>(tensor.mutable_data()) + to * bytes.size());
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

// A slot is a row of the step graph's tensors.
class GraphDecoder final : public Decoder {
 public:
  explicit GraphDecoder(const DecoderGraphs& graphs)
      : graphs_(graphs), growing_(graphs.encoder ? kDecoderTokens : kTokens) {}

  Tensor begin(const TensorMap& prompts) override {
    check_prompts(prompts);
    feed_.clear();
    feed_ = first_step(graphs_, prompts);
    slots_ = prompts_ = first_rows(row_count(feed_.at(growing_)));
    return run_step();
  }

  Tensor advance(std::span<const size_t> parents, std::span<const int64_t> tokens) override {
    Rows sources;
    for (const size_t parent : parents) sources.push_back(slots_.at(parent));
    feed_.erase(growing_);
    if (sources.size() == slots_.size()) {
      fork_in_place(sources);
    } else {
      for (auto& [name, tensor] : feed_) tensor = gather_rows(tensor, sources);
      for (size_t& source : sources) source = prompts_[source];
      prompts_ = std::move(sources);
      slots_ = first_rows(parents.size());
    }
    Tokens by_slot(tokens.size());
    for (size_t i = 0; i < tokens.size(); ++i) by_slot[slots_[i]] = tokens[i];
    feed_[growing_] = Tensor::of<int64_t>({std::ssize(by_slot), 1}, by_slot);
    if (!graphs_.encoder && feed_.contains(kMask))
      feed_[kMask] = extend_rows(feed_[kMask], std::vector(tokens.size(), Tokens{1}));
    return run_step();
  }

 private:
  Tensor run_step() {
    const TensorMap outputs = graphs_.step->run(feed_);
    for (auto& [name, tensor] : feed_) {
      if (name.starts_with(kPast)) tensor = outputs.at(present_of(name));
    }
    const Tensor& logits = outputs.at(kLogits);
    return std::ranges::is_sorted(slots_) ? logits : gather_rows(logits, slots_);
  }

  // The first child stays in its parent's slot, so only a beam that forks is copied.
  void fork_in_place(const Rows& sources) {
    const size_t count = sources.size();
    std::vector<bool> taken(count);
    for (size_t i = 0; i < count; ++i) {
      slots_[i] = taken[sources[i]] ? count : sources[i];
      taken[sources[i]] = true;
    }
    for (size_t i = 0, free = 0; i < count; ++i) {
      if (slots_[i] != count) continue;
      while (taken[free]) ++free;
      taken[slots_[i] = free] = true;
      const size_t source = sources[i];
      const bool same_prompt = std::exchange(prompts_[free], prompts_[source]) == prompts_[source];
      for (auto& [name, tensor] : feed_) {
        const bool is_past = name.starts_with(kPast);
        if (!is_past && same_prompt) continue;
        // Any other may be the caller's.
        if (!is_past && !name.starts_with(kCross)) tensor = gather_rows(tensor, first_rows(count));
        copy_row(tensor, source, free);
      }
    }
  }

  const DecoderGraphs& graphs_;
  std::string growing_;
  TensorMap feed_;  // holds the cache, which nothing else refers to
  Rows slots_;      // by sequence
  Rows prompts_;    // by slot: the row of the prompts that it began as
};

class GraphModel final : public TextModel {
 public:
  explicit GraphModel(DecoderGraphs graphs) : graphs_(std::move(graphs)) {}

  std::unique_ptr<Decoder> decoder(Logits /*logits*/) override {
    return std::make_unique<GraphDecoder>(graphs_);
  }

 private:
  DecoderGraphs graphs_;
};

}  // namespace

DecoderGraphs open_graphs(Runtime& runtime, const fs::path& step, const fs::path& encoder,
                          const Settings& settings) {
  DecoderGraphs graphs{runtime.prepare(step, settings), nullptr, read_onnx(step).graph.inputs};
  open_encoder(graphs, runtime, encoder, settings);
  return graphs;
}

void open_encoder(DecoderGraphs& graphs, Runtime& runtime, const fs::path& encoder,
                  const Settings& settings) {
  if (encoder.empty()) return;
  // Its idle threads would take the cores from the steps that follow.
  Settings resting = settings;
  resting.spins = false;
  graphs.encoder = runtime.prepare(encoder, resting);
  graphs.encoder_inputs = read_onnx(encoder).graph.inputs;
}

TensorMap first_step(const DecoderGraphs& graphs, const TensorMap& prompts) {
  const int64_t rows = prompts.at(growing_input(prompts)).shape().at(0);
  TensorMap known = prompts;
  const auto feed_of = [&](const std::vector<ValueInfo>& inputs, std::string_view graph) {
    TensorMap feed;
    for (const ValueInfo& input : inputs) {
      if (input.name.starts_with(kPast)) {
        feed[input.name] = empty_cache(input, rows);
      } else if (known.contains(input.name)) {
        feed[input.name] = known.at(input.name);
      } else {
        throw RuntimeFailure(strf("nothing gives the {}'s input '{}'.", graph, input.name));
      }
    }
    return feed;
  };
  if (graphs.encoder) known.merge(graphs.encoder->run(feed_of(graphs.encoder_inputs, "encoder")));
  return feed_of(graphs.step_inputs, "step graph");
}

std::unique_ptr<TextModel> text_model_of(DecoderGraphs graphs) {
  return std::make_unique<GraphModel>(std::move(graphs));
}

}  // namespace burnish
