#include "burnish/search/framework/long_text.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/base/random.h"
#include "burnish/measure/compare.h"
#include "burnish/measure/text.h"

namespace burnish {
namespace {

using TokenRow = std::vector<int64_t>;

constexpr int64_t kLongTextTokens = 1024;
// The cost of attention grows with the square of the length.
constexpr int64_t kWidestCrossedWindow = 4096;
constexpr int64_t kLongAnswerTokens = 256;
constexpr int64_t kLongScoredTokens = 160;
// One text cannot bound a drop. It rejects a candidate that is this many standard errors over.
constexpr double kLongTextErrors = 2;

bool is_token(int64_t token) { return token >= 0; }

int64_t long_text_length(const Job& job) {
  const int64_t window = job.generation()->attention_window;
  const int64_t wanted =
      std::max(kLongTextTokens, window > kWidestCrossedWindow ? 0 : window + kLongAnswerTokens);
  return std::min(wanted, job.generation()->positions);
}

// A continuation that ended early is padded, and its padding is not scored.
int64_t scored_tokens(const Dataset& data, size_t sample) {
  const TokenRow tokens = data.feed({{sample}}).at(kContinuation).to_ints();
  return std::max<int64_t>(std::ranges::count_if(tokens, is_token), 1);
}

// The sample with its prompt repeated, so that its scored tokens end at that length.
Call lengthened(const Dataset& data, size_t sample, int64_t scored, int64_t length) {
  Call call{{sample}};
  const auto shapes = data.shapes(call);
  call.resized[kContinuation] = call.resized[kChoices] = {1, scored};
  const bool encodes = shapes.contains(kDecoderTokens);
  if (shapes.contains(kTokens))
    call.resized[kTokens] = call.resized[kMask] = {1, encodes ? length : length - scored};
  if (encodes) call.resized[kDecoderTokens] = {1, std::min(length, kLongAnswerTokens) - scored};
  return call;
}

Tensor as_token_row(const TokenRow& tokens) {
  return Tensor::of<int64_t>({1, std::ssize(tokens)}, tokens);
}

// The calibration samples one after another, over and over. An encoder reads only their prompts.
TokenRow joined_samples(const Dataset& data, const std::vector<size_t>& samples, size_t length) {
  TokenRow text;
  for (size_t turn = 0; text.size() < length; ++turn) {
    const TensorMap call = data.feed({{samples[turn % samples.size()]}});
    const TokenRow tokens = call.at(kTokens).to_ints();
    const TokenRow mask = call.at(kMask).to_ints();
    for (size_t i = 0; i < tokens.size(); ++i) {
      if (mask[i] != 0) text.push_back(tokens[i]);
    }
    if (call.contains(kDecoderTokens)) continue;
    std::ranges::copy_if(call.at(kContinuation).to_ints(), std::back_inserter(text), is_token);
  }
  text.resize(length);
  return text;
}

// The greatest logit after Gumbel noise is a draw from their softmax.
int64_t draw_token(const Tensor& logits, Random& random) {
  std::vector<double> noisy = logits.to_doubles();
  for (double& logit : noisy) logit -= std::log(random.exponential());
  return std::ranges::max_element(noisy) - noisy.begin();
}

double least_mean(const std::vector<double>& values) {
  const auto count = static_cast<double>(values.size());
  const double mean = std::reduce(values.begin(), values.end()) / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return mean - kLongTextErrors * std::sqrt(squares) / count;
}

double least_perplexity_rise(const Tensor& surprise, const Tensor& expected) {
  std::vector<double> rises = surprise.to_doubles();
  std::ranges::transform(rises, expected.to_doubles(), rises.begin(), std::minus());
  std::vector<double> steady = rises;
  for (double& rise : steady) rise = steadied_rise(rise);
  return std::expm1(std::max(least_mean(rises), least_mean(steady)));
}

}  // namespace

LongText::LongText(Trials& trials) : trials_(trials) {
  const Job& job = trials.job();
  const size_t sample = trials.result().calibration.front();
  const int64_t scored = scored_tokens(job.data, sample);
  // A model may have fewer positions than its settings tell.
  for (int64_t length = long_text_length(job); length > scored; length /= 2) {
    const Call call = lengthened(job.data, sample, scored, length);
    try {
      trials.testbed().reference->compute({call});
    } catch (const InputError&) {
      continue;
    }
    trials.check_also({call});
    length_ = length;
    return;
  }
}

// The continuation is drawn from the verified export, and goes on past any end.
TensorMap LongText::drawn_text() const {
  const Job& job = trials_.job();
  const std::vector<size_t>& samples = trials_.result().calibration;
  TensorMap text = prompts_of(job.data.feed({{samples.front()}}));
  const bool encodes = text.contains(kDecoderTokens);
  const auto scored = static_cast<size_t>(std::min(kLongScoredTokens, length_ / 2));
  const size_t prompt = static_cast<size_t>(length_) - (encodes ? 0 : scored);
  text[kTokens] = as_token_row(joined_samples(job.data, samples, prompt));
  text[kMask] = as_token_row(TokenRow(prompt, 1));

  const Candidate lossless = trials_.row(trials_.result().shipped.back().candidate);
  const auto model =
      trials_.runtime(lossless.runtime)
          .open_text(lossless.files.front(), encodes ? lossless.encoder.front() : fs::path(),
                     lossless.settings);
  const auto decoder = model->decoder(Logits::full);
  Random random(job.options.seed);
  TokenRow drawn = {draw_token(decoder->begin(text), random)};
  const size_t parent = 0;
  while (drawn.size() < scored)
    drawn.push_back(draw_token(decoder->advance({&parent, 1}, {&drawn.back(), 1}), random));
  text[kContinuation] = text[kChoices] = as_token_row(drawn);
  return text;
}

bool LongText::passes(Id id) {
  // No window of sound is longer than the samples' are.
  if (length_ == 0 || trials_.job().generation()->speech) return true;
  TensorMap outputs;
  const bool ran = trials_.attempt(id, [&] {
    const auto run = [&](Session& session) {
      TensorMap scores = session.run(text_);
      session.pause();
      return scores;
    };
    trials_.job().watch.each("Trying a long text", 1, [&](size_t) {
      if (expected_.empty()) {
        text_ = drawn_text();
        expected_ = run(*trials_.testbed().baseline);
      }
      outputs = run(trials_.session(id));
    });
  });
  if (!ran) return false;
  std::string fault = compare(outputs, expected_, std::nullopt).fault;
  if (fault.empty()) {
    const double least = least_perplexity_rise(outputs.at(kSurprise), expected_.at(kSurprise));
    if (least <= trials_.testbed().gate->rules().budget) return true;
    fault = "the drop is at least " + percent(least);
  }
  trials_.retire(id, Outcome::rejected, strf("at {} tokens, {}", length_, fault));
  return false;
}

}  // namespace burnish
