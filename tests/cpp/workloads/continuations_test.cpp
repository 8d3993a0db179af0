#include "burnish/workloads/continuations.h"

#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

#include "burnish/base/error.h"
#include "burnish/formats/spool.h"
#include "burnish/generation/teacher_forcing.h"
#include "burnish/workloads/prompts.h"
#include "tests/cpp/support/errors.h"

namespace burnish {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Row = std::vector<int64_t>;

constexpr int64_t kWords = 8;

// After a sequence whose tokens add up to s, the word s + 1 has the probability 3/4 and the word
// s + 2 the rest, modulo the vocabulary.
class SummingDecoder final : public Decoder {
 public:
  Tensor begin(const TensorMap& prompts) override {
    sums_.clear();
    for (int64_t row = 0; row < prompts.at(kTokens).shape()[0]; ++row) {
      const Row tokens = prompts.at(kTokens).rows(row, 1).to_ints();
      const Row mask = prompts.at(kMask).rows(row, 1).to_ints();
      sums_.push_back(std::inner_product(tokens.begin(), tokens.end(), mask.begin(), int64_t{0}));
    }
    return logits();
  }
  Tensor advance(std::span<const size_t> parents, std::span<const int64_t> tokens) override {
    Row sums;
    for (size_t i = 0; i < parents.size(); ++i) sums.push_back(sums_.at(parents[i]) + tokens[i]);
    sums_ = sums;
    return logits();
  }

 private:
  Tensor logits() const {
    std::vector<float> values(sums_.size() * kWords, -100);
    for (size_t row = 0; row < sums_.size(); ++row) {
      values[row * kWords + (sums_[row] + 1) % kWords] = std::log(3.0F);
      values[row * kWords + (sums_[row] + 2) % kWords] = 0;
    }
    return Tensor::of<float>({std::ssize(sums_), kWords}, values);
  }

  Row sums_;
};

Generator summing_model(int64_t positions = 1000) {
  const std::vector<Dim> rows(2);
  return {{{{kTokens, DType::i64, rows}, {kMask, DType::i64, rows}}},
          "",
          kWords,
          5,
          {7},
          {},
          positions};
}

Continued continued(const Generator& model, const std::vector<Prompt>& prompts) {
  const auto spool = std::make_shared<Spool>();
  for (const auto& [tokens, following, features] : prompts) {
    const Row given = following.empty() ? Row{-1} : following;
    spool->append({{kTokens, Tensor::of({std::ssize(tokens)}, tokens)},
                   {kContinuation, Tensor::of({std::ssize(given)}, given)}});
  }
  std::vector<size_t> all(prompts.size());
  std::iota(all.begin(), all.end(), 0);
  SummingDecoder decoder;
  Watch watch;
  return continue_prompts(model, decoder, {spool, Prompts(model, spool).inputs()}, all, {}, watch);
}

Row array_of(const Continued& texts, size_t sample, const char* name) {
  return texts.data.feed({{sample}}).at(name).to_ints();
}

TEST(Continuations, AreDrawnFromTheWholeDistributionUntilTheyEnd) {
  std::vector<Prompt> prompts;
  for (int64_t i = 0; i < 200; ++i) prompts.push_back({Row(1 + i % 5, i % kWords)});
  const Continued texts = continued(summing_model(), prompts);
  EXPECT_TRUE(texts.drawn);
  double drawn = 0;
  double likeliest = 0;
  for (size_t i = 0; i < prompts.size(); ++i) {
    const Row following = array_of(texts, i, kContinuation);
    const Row choices = array_of(texts, i, kChoices);
    int64_t sum = std::reduce(prompts[i].tokens.begin(), prompts[i].tokens.end());
    for (size_t at = 0; at < following.size(); sum += following[at++]) {
      ASSERT_EQ(following[at] < 0, at > 0 && (following[at - 1] == 7 || following[at - 1] < 0));
      if (following[at] < 0) continue;
      ASSERT_EQ(choices[at], (sum + 1) % kWords);
      drawn += 1;
      likeliest += following[at] == choices[at] ? 1 : 0;
    }
  }
  EXPECT_NEAR(likeliest / drawn, 0.75, 0.04);
}

TEST(Continuations, OfTheUserAreKeptAndEachFourthPromptIsPadded) {
  const Continued texts =
      continued(summing_model(), {{{1, 2}, {7, 0, 6}}, {{4}}, {{4}}, {{3}, {2}}});
  EXPECT_FALSE(texts.drawn);
  EXPECT_THAT(array_of(texts, 0, kContinuation), ElementsAre(7, 0, 6));
  EXPECT_THAT(array_of(texts, 0, kChoices), ElementsAre(4, 3, 3));
  EXPECT_THAT(array_of(texts, 3, kContinuation), ElementsAre(2, -1, -1));
  EXPECT_THAT(array_of(texts, 3, kTokens), ElementsAre(5, 5, 5, 3));
  EXPECT_THAT(array_of(texts, 3, kMask), ElementsAre(0, 0, 0, 1));
}

TEST(Prompts, KeepTheirEndAndLeaveRoom) {
  const Generator model = summing_model(12);
  const Prompts prompts(model, samples_of({{kTokens, Tensor::of({1, 5}, Row{1, 2, 3, 4, 5})}}));
  EXPECT_EQ(prompts.length(), 6);
  EXPECT_THAT(prompts.get(0).tokens, ElementsAre(3, 4, 5));
  EXPECT_THAT(prompts.notes(), ElementsAre(HasSubstr("cut to 3 tokens")));
}

TEST(Prompts, MustBeRowsOfTokensWithAMaskOfTheirShape) {
  const Generator model = summing_model();
  const auto read = [&](const TensorMap& arrays) {
    return [&model, arrays] { return Prompts(model, samples_of(arrays)).length(); };
  };
  const Tensor tokens = Tensor::of({1, 2}, Row{1, 2});
  EXPECT_THAT(read({{"x", tokens}}), throws<InputError>("no row of tokens", "'x' i64[2]"));
  EXPECT_THAT(read({{kTokens, tokens}, {kMask, Tensor::of({1, 1}, Row{1})}}),
              throws<InputError>("'attention_mask' i64[1]"));
  EXPECT_THAT(read({{kTokens, tokens}, {kMask, Tensor::of({1, 2}, Row{0, 0})}}),
              throws<InputError>("has no token"));
}

}  // namespace
}  // namespace burnish
