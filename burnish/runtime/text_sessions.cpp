#include "burnish/runtime/text_sessions.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>

#include "burnish/generation/loop.h"
#include "burnish/generation/rows.h"
#include "burnish/generation/teacher_forcing.h"
#include "burnish/runtime/generation_config.h"

namespace burnish {
namespace {

Tokens last_column(const Tensor& matrix) {
  const auto values = matrix.values<int64_t>();
  const auto length = static_cast<size_t>(matrix.shape()[1]);
  Tokens last;
  for (size_t end = length; end <= values.size(); end += length) last.push_back(values[end - 1]);
  return last;
}

class SequenceSession final : public Session {
 public:
  explicit SequenceSession(std::unique_ptr<Decoder> decoder) : decoder_(std::move(decoder)) {}

  TensorMap run(const TensorMap& inputs) override {
    check_prompts(inputs);
    const Tensor& tokens = inputs.at(growing_input(inputs));
    const auto parents = parents_of(inputs);
    // A call that fails leaves nothing to continue.
    sequences_.clear();
    // Beams begin as copies of one prompt, which is computed once.
    std::vector<size_t> rows;
    std::vector<size_t> places;
    for (size_t row = 0; row < row_count(tokens); ++row) {
      const auto repeats = [&](const auto& input) {
        return row_bytes(input.second, row) == row_bytes(input.second, row - 1);
      };
      if (parents || row == 0 || !std::ranges::all_of(inputs, repeats)) rows.push_back(row);
      places.push_back(rows.size() - 1);
    }
    TensorMap sequences;
    for (const auto& [name, tensor] : inputs) sequences[name] = gather_rows(tensor, rows);
    const Tensor logits =
        parents ? decoder_->advance(*parents, last_column(tokens)) : decoder_->begin(sequences);
    sequences_ = std::move(sequences);
    // The copy is the caller's to keep.
    return {{kLogits, gather_rows(logits, places)}};
  }

 private:
  std::optional<std::vector<size_t>> parents_of(const TensorMap& inputs) const {
    if (sequences_.empty()) return std::nullopt;
    const bool encodes = inputs.contains(kDecoderTokens);
    for (const auto& [name, known] : sequences_) {
      // An encoder's inputs stay as they are, and the others gain a position.
      Shape shape = known.shape();
      shape[0] = inputs.at(name).shape()[0];
      if (!encodes || name == kDecoderTokens) ++shape[1];
      if (inputs.at(name).shape() != shape) return std::nullopt;
    }
    if (!encodes && inputs.contains(kMask) &&
        std::ranges::count(last_column(inputs.at(kMask)), 0) > 0) {
      return std::nullopt;
    }
    const size_t count = row_count(sequences_.begin()->second);
    std::vector<size_t> parents;
    for (size_t row = 0; row < row_count(inputs.begin()->second); ++row) {
      const auto continues = [&](size_t parent) {
        return std::ranges::all_of(sequences_, [&](const auto& known) {
          return row_bytes(inputs.at(known.first), row)
              .starts_with(row_bytes(known.second, parent));
        });
      };
      // Of equal sequences, each keeps its own cache.
      size_t step = 0;
      while (step < count && !continues((row + step) % count)) ++step;
      if (step == count) return std::nullopt;
      parents.push_back((row + step) % count);
    }
    return parents;
  }

  std::unique_ptr<Decoder> decoder_;
  TensorMap sequences_;  // as the decoder has them
};

class NextTokenSession final : public Session {
 public:
  explicit NextTokenSession(std::shared_ptr<TextModel> model) : model_(std::move(model)) {}

  TensorMap run(const TensorMap& inputs) override {
    return SequenceSession(model_->decoder(Logits::full)).run(inputs);
  }

 private:
  std::shared_ptr<TextModel> model_;
};

// Only its time counts, so it does without any setting that the loop lacks.
GenerateOptions timed_options(const TextTiming& timing, const std::string& arguments) {
  const Json call = timing.call.empty() ? Json::object() : Json::parse(timing.call);
  GenerateOptions options = read_generation_config(call, Json::parse(arguments)).options;
  options.do_sample = false;
  options.num_return_sequences = 1;
  return options;
}

class TrialSession final : public Session {
 public:
  TrialSession(std::unique_ptr<TextModel> model, const TextTiming& timing)
      : model_(std::move(model)),
        decoder_(model_->decoder()),
        greedy_(timed_options(timing, R"({"num_beams": 1, "eos_token_id": null})")) {
    if (!timing.in_full.empty()) in_full_ = timed_options(timing, timing.in_full);
  }

  TensorMap run(const TensorMap& inputs) override { return teacher_force(*decoder_, inputs); }
  void stage(std::vector<TensorMap> calls) override { calls_ = std::move(calls); }
  // A call is many steps, so it needs no warm-up.
  double time(size_t first, size_t count) override {
    double seconds = 0;
    for (size_t i = first; i < first + count; ++i)
      seconds += generate_greedily(calls_.at(i % calls_.size())).seconds;
    return seconds / static_cast<double>(count);
  }
  Lap lap(const TensorMap& inputs) override {
    Lap lap = in_full_ ? generate(inputs, *in_full_) : generate_greedily(inputs);
    lap.outputs = run(inputs);
    return lap;
  }

 private:
  Lap generate_greedily(const TensorMap& call) {
    greedy_.max_new_tokens = call.at(kContinuation).shape().at(1);
    return generate(call, greedy_);
  }

  Lap generate(const TensorMap& call, const GenerateOptions& options) {
    const auto start = std::chrono::steady_clock::now();
    const auto results =
        finish_decoding(*start_decoding(*decoder_, prompts_of(call), options), options);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    Lap lap{.seconds = elapsed.count()};
    for (const Continuation& result : results) lap.tokens += result.tokens.size();
    return lap;
  }

  std::unique_ptr<TextModel> model_;
  std::unique_ptr<Decoder> decoder_;
  GenerateOptions greedy_;
  std::optional<GenerateOptions> in_full_;
  std::vector<TensorMap> calls_;
};

}  // namespace

std::unique_ptr<Session> sequence_session(std::unique_ptr<Decoder> decoder) {
  return std::make_unique<SequenceSession>(std::move(decoder));
}

std::unique_ptr<Session> next_token_session(std::shared_ptr<TextModel> model) {
  return std::make_unique<NextTokenSession>(std::move(model));
}

std::unique_ptr<Session> trial_session(std::unique_ptr<TextModel> model, const TextTiming& timing) {
  return std::make_unique<TrialSession>(std::move(model), timing);
}

}  // namespace burnish
