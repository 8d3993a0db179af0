#include "burnish/generation/loop.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "burnish/base/error.h"
#include "burnish/base/random.h"
#include "burnish/generation/ranking.h"
#include "burnish/runtime/generation_config.h"
#include "tests/cpp/support/errors.h"

namespace burnish {
namespace {

using testing::ElementsAre;

// Its logits are a function of a sequence's last token.
struct Bigrams final : Decoder {
  explicit Bigrams(std::function<std::vector<float>(int64_t)> after) : after(std::move(after)) {}

  Tensor begin(const TensorMap& prompts) override {
    return advance({}, prompts.at(kTokens).values<int64_t>());
  }
  Tensor advance(std::span<const size_t> /*parents*/, std::span<const int64_t> tokens) override {
    rows.push_back(tokens.size());
    std::vector<float> logits;
    for (const int64_t token : tokens) std::ranges::copy(after(token), std::back_inserter(logits));
    return Tensor::of<float>({std::ssize(tokens), std::ssize(logits) / std::ssize(tokens)}, logits);
  }

  std::vector<Continuation> generate(const Tokens& starts, const GenerateOptions& options,
                                     const LoopHooks& hooks = {}) {
    const TensorMap prompts = {{kTokens, Tensor::of<int64_t>({std::ssize(starts), 1}, starts)}};
    return finish_decoding(*start_decoding(*this, prompts, options, hooks), options);
  }

  std::function<std::vector<float>(int64_t)> after;
  std::vector<size_t> rows;  // of each call
};

// Of ten words, it likes the next one best.
std::vector<float> counting(int64_t last) {
  std::vector<float> logits(10);
  for (int64_t i = 0; i < 10; ++i) logits[(last + 1 + i) % 10] = -static_cast<float>(i);
  return logits;
}

std::vector<float> normal_scores(size_t count, double spread, uint64_t seed) {
  Random random(seed);
  std::vector<float> scores(count);
  for (float& score : scores) score = static_cast<float>(spread * random.normal());
  return scores;
}

// The words that transformers keeps, by a sort of them all.
Tokens kept_by_sorting(const std::vector<float>& scores, const Truncation& limits) {
  Tokens order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int64_t token) { return scores[token]; });
  const auto weight = [&](size_t i) {
    return std::exp(double{scores[order[i]]} - scores[order[0]]);
  };
  size_t count = limits.top_k > 0 ? std::min(limits.top_k, order.size()) : order.size();
  double left = 0;
  for (size_t i = 0; i < count; ++i) left += limits.top_p * weight(i);
  size_t kept = 0;
  while (kept < count && (left > 0 || limits.top_p == 1) && weight(kept) >= limits.min_p)
    left -= weight(kept++);
  order.resize(std::max(kept, limits.least));
  return order;
}

TEST(WordRanking, KeepsWhatASortOfAllWordsWould) {
  const std::vector<Truncation> cases = {{.top_k = 1},
                                         {.top_k = 7},
                                         {.top_k = 300},
                                         {.top_k = 9000},
                                         {.top_p = 0.9},
                                         {.top_p = 0.3},
                                         {.min_p = 0.02},
                                         {.top_p = 0, .least = 3},
                                         {.top_k = 40, .top_p = 0.8, .min_p = 0.1, .least = 2}};
  WordRanking ranking;
  uint64_t seed = 0;
  for (const size_t words : {37, 3001}) {
    for (const double spread : {0.05, 4.0}) {
      for (const Truncation& limits : cases) {
        std::vector<float> scores = normal_scores(words, spread, ++seed);
        ranking.assign(scores);
        ranking.truncate(limits);
        Tokens kept;
        for (const Word& word : ranking.best(words)) kept.push_back(word.token);
        EXPECT_EQ(kept, kept_by_sorting(scores, limits)) << "seed " << seed;
      }
    }
  }
}

// Four words far apart have the probabilities 0.4, 0.3, 0.2 and 0.1.
std::vector<float> four_words(int64_t /*last*/) {
  std::vector<float> logits(700, -60);
  for (int i = 0; i < 4; ++i) logits[699 - 200 * i] = std::log(4.0F - static_cast<float>(i));
  return logits;
}

TEST(DecodingLoop, DrawsFollowTheTemperedAndTruncatedDistribution) {
  constexpr int kDraws = 3000;
  Bigrams model(four_words);
  GenerateOptions options{.max_new_tokens = 1,
                          .num_return_sequences = kDraws,
                          .do_sample = true,
                          .temperature = 0.5,
                          .top_k = 0,
                          .top_p = 0.9,
                          .seed = 1};
  const auto drawn = [&] {
    std::map<int64_t, double> shares;
    for (const Continuation& own : model.generate({0}, options))
      shares[own.tokens[0]] += 1.0 / kDraws;
    return shares;
  };
  auto shares = drawn();
  EXPECT_EQ(shares.size(), 3);
  EXPECT_NEAR(shares[699], 16.0 / 29, 0.03);
  EXPECT_NEAR(shares[499], 9.0 / 29, 0.03);
  EXPECT_THAT(model.rows, ElementsAre(1));
  EXPECT_EQ(drawn(), shares);
  options.seed = 2;
  EXPECT_NE(drawn(), shares);
}

TEST(DecodingLoop, SampledBeamsDrawWithoutReplacement) {
  Bigrams model([](int64_t) { return std::vector<float>{1.5F, 0, 0, 0, 0}; });
  const auto results = model.generate(
      Tokens(600, 0), {.max_new_tokens = 1, .num_beams = 2, .do_sample = true, .seed = 1});
  // Four of the five words are drawn, and the likeliest wins unless it is the one that is left.
  double left_out = 1;
  for (const double others : {4, 3, 2, 1}) left_out *= others / (others + std::exp(1.5));
  const auto losses = std::ranges::count_if(results, [](auto& own) { return own.tokens[0] != 0; });
  EXPECT_GT(losses, 0);
  EXPECT_NEAR(static_cast<double>(losses) / 600, left_out, 0.015);
}

TEST(DecodingLoop, SequencesThatEndLeaveTheBatchAndTheStream) {
  Bigrams model(counting);
  std::vector<Tokens> steps;
  const auto results = model.generate(
      {7, 5, 0}, {.max_new_tokens = 4, .eos_token_id = Tokens{8}, .on_tokens = [&](auto tokens) {
                    steps.emplace_back(tokens.begin(), tokens.end());
                  }});
  EXPECT_THAT(model.rows, ElementsAre(3, 2, 2, 1));
  EXPECT_EQ(steps, (std::vector<Tokens>{{8, 6, 1}, {-1, 7, 2}, {-1, 8, 3}, {-1, -1, 4}}));
  EXPECT_THAT(results[1].tokens, ElementsAre(6, 7, 8));
  EXPECT_TRUE(results[1].ended);
  EXPECT_FALSE(results[2].ended);
}

TEST(DecodingLoop, AStopKeepsWhatThereIs) {
  for (const int beams : {1, 3}) {
    Bigrams model(counting);
    const auto results = model.generate(
        {0}, {.num_beams = beams, .stop_requested = [&] { return model.rows.size() == 2; }});
    EXPECT_THAT(results.at(0).tokens, ElementsAre(1, 2));
  }
}

TEST(DecodingLoop, AHookAddsARule) {
  const auto rule = [](size_t prompt, std::span<const int64_t> tokens, std::span<float> scores) {
    if (prompt == 1 && tokens.size() == 1) scores[9] = 5;
  };
  for (const int beams : {1, 2}) {
    const auto results =
        Bigrams(counting).generate({0, 0}, {.max_new_tokens = 3, .num_beams = beams}, {rule});
    EXPECT_THAT(results[0].tokens, ElementsAre(1, 2, 3));
    EXPECT_THAT(results[1].tokens, ElementsAre(1, 9, 0));
  }
}

TEST(DecodingLoop, BadSettingsAndBrokenLogitsAreNamed) {
  const auto generating = [](GenerateOptions options) {
    return [options = std::move(options)] { Bigrams(counting).generate({0}, options); };
  };
  EXPECT_THAT(generating({.max_length = 1}), throws<InputError>("has 1 token", "max_new_tokens"));
  EXPECT_THAT(generating({.num_beams = 0}), throws<InputError>("num_beams is 0", "1 or more"));
  EXPECT_THAT(generating({.num_return_sequences = 2}), throws<InputError>("is 1", "as many beams"));
  EXPECT_THAT(generating({.do_sample = true, .temperature = 0}),
              throws<InputError>("temperature is 0", "do not sample"));
  EXPECT_THAT(generating({.forced_bos_token_id = 10}), throws<InputError>("10 words", "tokenizer"));
  EXPECT_THAT(generating({.suppress_tokens = Tokens{3}, .forced_bos_token_id = 3}),
              throws<InputError>("rule out every word", "Suppress fewer"));
  EXPECT_THAT(generating({.num_beams = 2, .on_tokens = [](auto) {}}),
              throws<InputError>("only at the end", "one beam"));
  Bigrams broken([](int64_t) { return std::vector<float>(4, NAN); });
  EXPECT_THAT([&] { broken.generate({0}, {}); }, throws<RuntimeFailure>("not numbers", "source"));
}

TEST(GenerationConfig, NamesWhatTheLoopLacksUnlessItIsOff) {
  const Json call = Json::parse(R"({"generation_config": {"eos_token_id": 2, "num_beams": 4,
      "typical_p": 1.0, "use_cache": true, "diversity_penalty": 0, "eta_cutoff": 0.1,
      "sequence_bias": [[[3], 1.0]]}})");
  EXPECT_THAT(read_generation_config(call).lacking, ElementsAre("eta_cutoff", "sequence_bias"));
  const auto config = read_generation_config(
      call, {{"eta_cutoff", nullptr}, {"eos_token_id", nullptr}, {"typical_p", 0.5}});
  EXPECT_THAT(config.lacking, ElementsAre("typical_p", "sequence_bias"));
  EXPECT_EQ(config.options.num_beams, 4);
  EXPECT_FALSE(config.options.eos_token_id);
  const GenerateOptions own = over_generation_config(call, {.num_beams = 2}).options;
  EXPECT_EQ(own.num_beams, 2);
  EXPECT_EQ(own.eos_token_id, Tokens{2});
}

}  // namespace
}  // namespace burnish
