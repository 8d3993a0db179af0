#include "burnish/search/framework/drawn_texts.h"

#include <algorithm>

#include "burnish/generation/loop.h"
#include "burnish/generation/rows.h"
#include "burnish/generation/teacher_forcing.h"

namespace burnish {
namespace {

constexpr size_t kWantedDrawnTokens = 2500;
constexpr int64_t kLongestDrawnText = 96;
constexpr int64_t kLongestJoinedText = 1024;
constexpr size_t kMostDrawsOfAPrompt = 4;
// Of a batch: its prompts, and the elements of their tensors.
constexpr size_t kMostDrawnRows = 32;
constexpr size_t kMostDrawnElements = size_t{1} << 21;
constexpr int64_t kMostDrawnPositions = 8192;

int64_t prompt_length(const TensorMap& prompts) {
  return prompts.contains(kTokens) ? prompts.at(kTokens).shape().at(1) : 0;
}

// A causal model continues from the end, so its padding comes first.
TensorMap as_one_batch(std::span<const TensorMap> prompts, const Generator& generator) {
  const int64_t length = prompt_length(std::ranges::max(prompts, {}, prompt_length));
  TensorMap batch;
  for (const auto& [name, first] : prompts.front()) {
    std::vector<Tensor> rows;
    for (const TensorMap& own : prompts) {
      Tensor row = own.at(name);
      if (name == kTokens || name == kMask) {
        std::vector<int64_t> values = row.to_ints();
        values.insert(generator.encodes() ? values.end() : values.begin(), length - values.size(),
                      name == kTokens ? generator.pad : 0);
        row = Tensor::of({1, length}, values);
      }
      rows.push_back(row.reshaped({row.shape().begin() + 1, row.shape().end()}));
    }
    batch[name] = stack(rows);
  }
  return batch;
}

size_t drawn_rows(const TensorMap& prompts) {
  size_t elements = 1;
  for (const auto& [name, tensor] : prompts) elements += tensor.size();
  const auto fitting = kMostDrawnPositions / (prompt_length(prompts) + kLongestDrawnText);
  return std::clamp<size_t>(std::min<size_t>(kMostDrawnElements / elements, fitting), 1,
                            kMostDrawnRows);
}

// Far positions have inputs of their own, which short texts would leave unseen. So the last texts
// become one long one.
void join_last_texts(std::vector<TensorMap>& texts, int64_t positions) {
  const auto length = static_cast<size_t>(std::min(positions, kLongestJoinedText));
  const size_t kept = texts.size() / 2;
  std::vector<int64_t> tokens;
  for (; tokens.size() < length && texts.size() > kept + 1; texts.pop_back()) {
    const std::vector<int64_t> own = texts.back().at(kTokens).to_ints();
    const std::vector<int64_t> mask = texts.back().at(kMask).to_ints();
    for (size_t i = 0; i < own.size() && tokens.size() < length; ++i) {
      if (mask[i] != 0) tokens.push_back(own[i]);
    }
  }
  if (tokens.empty()) return;
  const Shape shape = {1, std::ssize(tokens)};
  texts.push_back({{kTokens, Tensor::of(shape, tokens)},
                   {kMask, Tensor::of(shape, std::vector<int64_t>(tokens.size(), 1))}});
}

}  // namespace

TensorMap continued_with(TensorMap prompts, std::vector<int64_t> tokens) {
  std::erase_if(tokens, [](int64_t token) { return token < 0; });
  const std::string growing = growing_input(prompts);
  prompts[growing] = extend_rows(prompts.at(growing), {&tokens, 1});
  std::ranges::fill(tokens, 1);
  if (growing == kTokens) prompts[kMask] = extend_rows(prompts.at(kMask), {&tokens, 1});
  return prompts;
}

std::vector<TensorMap> draw_texts(Trials& trials, TextModel& model) {
  const Job& job = trials.job();
  const Generator& generator = *job.generation();
  const std::vector<size_t>& samples = trials.result().calibration;
  const auto prompt = [&](size_t i) {
    return prompts_of(job.data.feed({{samples[i % samples.size()]}}));
  };
  const auto decoder = model.decoder();
  std::vector<TensorMap> texts;
  for (size_t drawn = 0;
       drawn < kWantedDrawnTokens && texts.size() < kMostDrawsOfAPrompt * samples.size();) {
    job.watch.show("Drawing text to learn from", drawn, kWantedDrawnTokens);
    std::vector<TensorMap> prompts;
    for (size_t rows = kMostDrawnRows; prompts.size() < rows;)
      rows =
          std::min(rows, drawn_rows(prompts.emplace_back(prompt(texts.size() + prompts.size()))));
    const TensorMap batch = as_one_batch(prompts, generator);
    const int64_t room = generator.positions - batch.at(growing_input(batch)).shape().at(1);
    const GenerateOptions options{.max_new_tokens = std::min(kLongestDrawnText, room),
                                  .do_sample = true,
                                  .top_k = 0,
                                  .seed = job.options.seed + 1 + texts.size(),
                                  .eos_token_id = generator.ends};
    const auto loop = start_decoding(*decoder, batch, options);
    while (loop->step()) job.watch.check();
    auto next = prompts.begin();
    for (const Continuation& own : loop->continuations()) {
      drawn += own.tokens.size();
      texts.push_back(continued_with(std::move(*next++), own.tokens));
    }
  }
  if (!generator.encodes()) join_last_texts(texts, generator.positions);
  return texts;
}

}  // namespace burnish
