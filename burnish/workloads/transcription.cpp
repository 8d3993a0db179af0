#include "burnish/workloads/transcription.h"

#include <algorithm>
#include <utility>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/generation/loop.h"
#include "burnish/generation/scores.h"

namespace burnish {
namespace {

using TokenView = std::span<const int64_t>;

// For a decoder that has read the first token of the prompt, so that its encoder does not run
// again.
class BegunDecoder final : public Decoder {
 public:
  explicit BegunDecoder(Decoder& inner) : inner_(inner) {}

  Tensor begin(const TensorMap& prompts) override {
    const size_t parent = 0;
    Tensor logits;
    for (const int64_t token : prompts.at(kDecoderTokens).values<int64_t>().subspan(1))
      logits = inner_.advance({&parent, 1}, {&token, 1});
    return logits;
  }
  Tensor advance(std::span<const size_t> parents, TokenView tokens) override {
    return inner_.advance(parents, tokens);
  }

 private:
  Decoder& inner_;
};

// Filled up with zeros.
Tensor window_of(const Tensor& features, int64_t first, int64_t width) {
  const int64_t bands = features.shape()[0];
  const int64_t frames = features.shape()[1];
  std::vector<float> values(static_cast<size_t>(bands * width));
  for (int64_t band = 0; band < bands; ++band) {
    std::copy_n(features.values<float>().data() + band * frames + first,
                std::min(width, frames - first), values.data() + band * width);
  }
  return Tensor::of<float>({1, bands, width}, values);
}

// A segment is a timestamp, text and a later timestamp. The next one starts no earlier.
void keep_timestamps_in_order(const Speech& speech, TokenView tokens, std::span<float> scores) {
  const int64_t first = speech.first_timestamp();
  const auto rule_out = [&](int64_t from, int64_t to) {
    to = std::min(to, std::ssize(scores));
    if (from < to) std::fill(scores.begin() + from, scores.begin() + to, kRuledOut);
  };
  rule_out(speech.no_timestamps, first);
  if (tokens.empty()) {
    rule_out(0, first);
    if (speech.latest_first_timestamp)
      rule_out(first + *speech.latest_first_timestamp + 1, INT64_MAX);
    return;
  }
  const bool is_at_timestamp = tokens.back() >= first;
  const bool has_closed = is_at_timestamp && tokens.size() > 1 && tokens[tokens.size() - 2] < first;
  if (has_closed) {
    rule_out(0, speech.end);
    rule_out(first, tokens.back());
  } else {
    rule_out(first, is_at_timestamp ? INT64_MAX : std::ranges::max(tokens) + 1);
  }
  // The timestamps share their probability, so together they stand against each single word.
  const auto words = scores.first(static_cast<size_t>(first));
  const auto times = scores.subspan(words.size());
  const float top = greatest_score(times);
  if (top > kRuledOut && top + log_weight(times, top) > greatest_score(words)) rule_out(0, first);
}

// Returns how many of the window's frames its segments cover. What follows the last two timestamps
// in a row was cut off by the window's end, unless the answer closes it.
int64_t add_segments(const Speech& speech, TokenView tokens, int64_t first_frame, int64_t frames,
                     std::vector<Segment>& segments) {
  const auto is_time = [&](int64_t token) { return token >= speech.first_timestamp(); };
  const auto frame_of = [&](int64_t token) {
    return std::max<int64_t>(token - speech.first_timestamp(), 0) * kFramesPerPosition;
  };
  const auto add = [&](TokenView own, int64_t from, int64_t to) {
    Segment segment{kSecondsPerFrame * static_cast<double>(first_frame + from),
                    kSecondsPerFrame * static_cast<double>(first_frame + to)};
    std::ranges::copy_if(own, std::back_inserter(segment.tokens),
                         [&](int64_t token) { return token < speech.end; });
    segments.push_back(std::move(segment));
  };
  size_t open = 0;
  for (size_t i = 1; i < tokens.size(); ++i) {
    if (!is_time(tokens[i - 1]) || !is_time(tokens[i])) continue;
    add(tokens.first(i).subspan(open), frame_of(tokens[open]), frame_of(tokens[i - 1]));
    open = i;
  }
  if (open == 0) {
    const auto last = std::find_if(tokens.rbegin(), tokens.rend(), is_time);
    const int64_t to = last == tokens.rend() ? 0 : frame_of(*last);
    add(tokens, 0, to > 0 ? to : frames);
    return frames;
  }
  if (is_time(tokens.back()) && !is_time(tokens[tokens.size() - 2])) {
    add(tokens.subspan(open), frame_of(tokens[open]), frame_of(tokens.back()));
    return frames;
  }
  const int64_t covered = frame_of(tokens[open - 1]);
  return covered > 0 ? covered : frames;
}

Tokens answer_window(const Generator& generator, Decoder& decoder, const Tensor& window,
                     const Tokens& opening, GenerateOptions options, const LoopHooks& hooks) {
  const int64_t known = std::ssize(opening);
  options.max_new_tokens =
      std::min(options.max_new_tokens.value_or(options.max_length.value_or(INT64_MAX)),
               generator.positions - known);
  options.num_return_sequences = 1;
  const TensorMap prompts = {{kFeatures, window},
                             {kDecoderTokens, Tensor::of({1, known}, opening)}};
  Continuation answer =
      finish_decoding(*start_decoding(decoder, prompts, options, hooks), options).at(0);
  if (answer.ended) answer.tokens.pop_back();
  return std::move(answer.tokens);
}

}  // namespace

Tokens Transcript::tokens() const {
  Tokens all;
  for (const Segment& segment : segments)
    all.insert(all.end(), segment.tokens.begin(), segment.tokens.end());
  return all;
}

Transcript transcribe_features(const Generator& generator, Decoder& decoder, const Tensor& features,
                               const TranscribeOptions& options) {
  if (!generator.speech) throw InternalError("the model reads no sound.");
  const Speech& speech = *generator.speech;
  const Shape window = generator.window();
  if (features.dtype() != DType::f32 || features.rank() != 2 || features.size() == 0 ||
      features.shape()[0] != window[0]) {
    throw InputError(strf("the features are {}.\nGive f32 with {} bands and at least one frame.",
                          describe(features), window[0]));
  }
  const int64_t frames = features.shape()[1];
  const bool has_timestamps = options.timestamps || speech.timestamps || frames > window[1];
  LoopHooks hooks;
  if (has_timestamps) {
    hooks.rule = [&](size_t /*prompt*/, TokenView tokens, std::span<float> scores) {
      keep_timestamps_in_order(speech, tokens, scores);
    };
  }
  std::optional<int64_t> language = language_token(speech, options.language);
  const std::optional<int64_t> task = task_token(speech, options.task);

  Transcript transcript;
  BegunDecoder begun(decoder);
  for (int64_t first = 0; first < frames;) {
    if (options.before_window) options.before_window();
    const Tensor own = window_of(features, first, window[1]);
    Tokens opening = {speech.start};
    const bool detects = !language && !speech.languages.empty();
    if (detects) {
      const Tensor logits =
          decoder.begin({{kFeatures, own}, {kDecoderTokens, Tensor::of({1, 1}, opening)}});
      language = likeliest_language(speech, logits.values<float>());
    }
    if (language) opening.push_back(*language);
    if (task) opening.push_back(*task);
    if (!has_timestamps) opening.push_back(speech.no_timestamps);
    const Tokens answer =
        answer_window(generator, detects ? begun : decoder, own, opening, options.generate, hooks);
    first += add_segments(speech, answer, first, std::min(window[1], frames - first),
                          transcript.segments);
  }
  transcript.language = language_code(speech, language.value_or(-1));
  return transcript;
}

}  // namespace burnish
