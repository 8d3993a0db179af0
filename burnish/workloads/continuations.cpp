#include "burnish/workloads/continuations.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "burnish/base/error.h"
#include "burnish/base/excuse.h"
#include "burnish/base/format.h"
#include "burnish/base/random.h"
#include "burnish/formats/spool.h"
#include "burnish/generation/scores.h"
#include "burnish/generation/teacher_forcing.h"
#include "burnish/workloads/prompts.h"

namespace burnish {
namespace {

// A step reads the weights once for all its rows, and memory grows with their positions.
constexpr size_t kMostRows = 32;
constexpr size_t kMostPositions = 8192;
constexpr size_t kPaddedEvery = 4;
constexpr int64_t kEnded = -1;

struct Text {
  Prompt prompt;
  std::vector<int64_t> following;
  std::vector<int64_t> choices;
};
using Batch = std::span<Text* const>;

// A causal model continues from the end, so its padding comes first.
TensorMap decoder_inputs(const Generator& generator, Batch texts, size_t length) {
  TensorMap inputs;
  if (generator.start) {
    inputs[kDecoderTokens] =
        Tensor::of({std::ssize(texts), 1}, std::vector(texts.size(), *generator.start));
  }
  if (generator.speech) {
    std::vector<Tensor> windows;
    for (const Text* text : texts) windows.push_back(text->prompt.features);
    inputs[kFeatures] = stack(windows);
    return inputs;
  }
  std::vector<int64_t> tokens(texts.size() * length, generator.pad);
  std::vector<int64_t> mask(tokens.size());
  for (size_t row = 0; row < texts.size(); ++row) {
    const std::vector<int64_t>& own = texts[row]->prompt.tokens;
    const size_t first = row * length + (generator.encodes() ? 0 : length - own.size());
    std::ranges::copy(own, tokens.data() + first);
    std::fill_n(mask.data() + first, own.size(), 1);
  }
  const Shape shape = {std::ssize(texts), static_cast<int64_t>(length)};
  inputs[kTokens] = Tensor::of(shape, tokens);
  inputs[kMask] = Tensor::of(shape, mask);
  return inputs;
}

int64_t draw_from_softmax(std::span<const float> logits, float top, Random& random) {
  std::vector<float> weights(logits.size());
  weigh_scores(logits, top, kRuledOut, weights.data());
  double left = random.uniform() * std::accumulate(weights.begin(), weights.end(), 0.0);
  if (!std::isfinite(left)) throw RuntimeFailure("its logits are not finite.");
  size_t word = 0;
  while (word + 1 < weights.size() && (left -= weights[word]) > 0) ++word;
  return static_cast<int64_t>(word);
}

// Returns whether the text goes on.
bool add_token(const Generator& generator, std::span<const float> logits, Text& text,
               Random& random) {
  const auto top = std::ranges::max_element(logits);
  text.choices.push_back(top - logits.begin());
  const std::vector<int64_t>& given = text.prompt.continuation;
  text.following.push_back(given.empty() ? draw_from_softmax(logits, *top, random)
                                         : given[text.following.size()]);
  if (generator.speech && text.following.back() == kDetectedLanguage)
    text.following.back() = likeliest_language(*generator.speech, logits);
  if (!given.empty()) return text.following.size() < given.size();
  return std::ranges::count(generator.ends, text.following.back()) == 0;
}

// The longest prompt is the last.
void continue_batch(const Generator& generator, Decoder& decoder, Batch batch, size_t length,
                    Random& random, const Watch& watch) {
  std::vector<Text*> going(batch.begin(), batch.end());
  Tensor logits =
      decoder.begin(decoder_inputs(generator, batch, batch.back()->prompt.tokens.size()));
  for (size_t step = 1;; ++step) {
    const size_t words = logits.size() / going.size();
    std::vector<size_t> parents;
    std::vector<int64_t> tokens;
    for (size_t row = 0; row < going.size(); ++row) {
      const auto own = logits.values<float>().subspan(row * words, words);
      if (!add_token(generator, own, *going[row], random)) continue;
      tokens.push_back(going[row]->following.back());
      going[parents.size()] = going[row];
      parents.push_back(row);
    }
    going.resize(parents.size());
    if (going.empty() || step == length) return;
    watch.check();
    logits = decoder.advance(parents, tokens);
  }
}

std::vector<Batch> batches_of(const std::vector<Text*>& by_length, size_t length) {
  std::vector<Batch> batches;
  for (size_t end = by_length.size(); end > 0;) {
    const size_t fitting = kMostPositions / (by_length[end - 1]->prompt.size() + length);
    const size_t rows = std::min({std::max<size_t>(fitting, 1), kMostRows, end});
    end -= rows;
    batches.push_back(Batch(by_length).subspan(end, rows));
  }
  return batches;
}

// A timed call has as many tokens as a sample has room for, which a transcript that repeats itself
// should not set.
size_t usual_length(const std::vector<Text>& texts) {
  std::vector<size_t> lengths;
  for (const Text& text : texts) lengths.push_back(text.following.size());
  std::ranges::sort(lengths);
  return lengths[9 * lengths.size() / 10];
}

Dataset scored_samples(const Generator& generator, std::vector<Text>& texts, size_t length) {
  const auto spool = std::make_shared<Spool>();
  for (size_t i = 0; i < texts.size(); ++i) {
    Text* text = &texts[i];
    const size_t padding = (i + 1) % kPaddedEvery == 0 ? Prompts::kPadding : 0;
    TensorMap sample = decoder_inputs(generator, {&text, 1}, text->prompt.tokens.size() + padding);
    text->following.resize(length, kEnded);
    text->choices.resize(length, kEnded);
    sample[kContinuation] = Tensor::of({1, static_cast<int64_t>(length)}, text->following);
    sample[kChoices] = Tensor::of({1, static_cast<int64_t>(length)}, text->choices);
    spool->append_batch(sample);
  }
  std::vector<ValueInfo> inputs = generator.inputs;
  for (const char* name : {kContinuation, kChoices})
    inputs.push_back({name, DType::i64, std::vector<Dim>(2)});
  return {spool, inputs};
}

}  // namespace

Continued continue_prompts(const Generator& generator, Decoder& reference, const Dataset& samples,
                           const std::vector<size_t>& chosen, const Drawing& drawing,
                           Watch& watch) {
  const Prompts prompts(generator, samples.samples());
  const size_t length = std::min(prompts.length(), drawing.most_tokens);
  std::vector<Text> texts(chosen.size());
  std::vector<Text*> by_length;
  for (size_t i = 0; i < chosen.size(); ++i)
    by_length.emplace_back(&texts[i])->prompt = prompts.get(chosen[i]);
  std::ranges::stable_sort(by_length, {},
                           [](const Text* text) { return text->prompt.tokens.size(); });

  const std::vector<Batch> batches = batches_of(by_length, length);
  Random random(drawing.seed);
  try {
    watch.each("Continuing the prompts", batches.size(), [&](size_t i) {
      continue_batch(generator, reference, batches[i], length, random, watch);
    });
  } catch (const RuntimeFailure& failure) {
    throw InputError(
        strf("the model fails on the prompts: {}\nCheck that they have the lengths and tokens that "
             "it was made for.",
             excuse(failure)));
  }
  const auto is_drawn = [](const Text& text) { return text.prompt.continuation.empty(); };
  return {scored_samples(generator, texts, generator.speech ? usual_length(texts) : length),
          std::ranges::all_of(texts, is_drawn)};
}

}  // namespace burnish
