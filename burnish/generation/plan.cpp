#include "burnish/generation/plan.h"

#include <cmath>
#include <utility>

#include "burnish/base/error.h"
#include "burnish/base/format.h"

namespace burnish {
namespace {

constexpr int64_t kMostSequences = 1 << 16;

size_t count_setting(std::string_view name, std::optional<int64_t> given, int64_t usual,
                     int64_t least, int64_t most = INT64_MAX) {
  const int64_t value = given.value_or(usual);
  if (value < least) throw InputError(strf("{} is {}.\nGive {} or more.", name, value, least));
  if (value > most) throw InputError(strf("{} is {}.\nGive {} at most.", name, value, most));
  return static_cast<size_t>(value);
}

float positive_setting(std::string_view name, std::optional<double> given, std::string_view hint) {
  const double value = given.value_or(1);
  if (value >= 1e-30 && value <= 1e30) return static_cast<float>(value);
  throw InputError(strf("{} is {}.\nGive a number above 0{}.", name, value, hint));
}

double share_setting(std::string_view name, std::optional<double> given, double usual) {
  const double value = given.value_or(usual);
  if (value >= 0 && value <= 1) return value;
  throw InputError(strf("{} is {}.\nGive a number from 0 to 1.", name, value));
}

void plan_lengths(const GenerateOptions& options, DecodingPlan& plan) {
  const size_t known = plan.prompt_length;
  plan.max_length =
      options.max_length && !options.max_new_tokens
          ? count_setting("max_length", options.max_length, 0, 1)
          : known + count_setting("max_new_tokens", options.max_new_tokens, kUsualNewTokens, 1);
  plan.min_length = options.min_new_tokens
                        ? known + count_setting("min_new_tokens", options.min_new_tokens, 0, 0)
                        : count_setting("min_length", options.min_length, 0, 0);
  if (plan.max_length > known) return;
  throw InputError(strf("max_length is {}, and the prompt has {} already.\nGive max_new_tokens.",
                        plan.max_length, counted(known, "token")));
}

void plan_beams(const GenerateOptions& options, DecodingPlan& plan) {
  plan.beams = count_setting("num_beams", options.num_beams, 1, 1, kMostSequences);
  plan.returned =
      count_setting("num_return_sequences", options.num_return_sequences, 1, 1, kMostSequences);
  if (plan.returned > plan.beams && (plan.beams > 1 || !plan.samples)) {
    throw InputError(
        strf("num_return_sequences is {}, but num_beams is {}.\nGive as many beams, or sample "
             "without beams.",
             plan.returned, plan.beams));
  }
  plan.length_penalty = options.length_penalty.value_or(1);
  if (!std::isfinite(plan.length_penalty))
    throw InputError(strf("length_penalty is {}.\nGive a finite number.", plan.length_penalty));
  plan.early_stopping = options.early_stopping.value_or(EarlyStopping::heuristic);
  plan.renormalizes = options.renormalize_logits.value_or(false);
}

void plan_sampling(const GenerateOptions& options, DecodingPlan& plan) {
  plan.temperature = 1;
  if (!plan.samples) return;
  plan.temperature = positive_setting("temperature", options.temperature, ", or do not sample");
  // A beam must be able to go on, whichever stop tokens lead.
  const size_t least = plan.beams > 1 ? std::max<size_t>(plan.stop_tokens.size(), 1) + 1 : 1;
  plan.truncation = {.top_k = count_setting("top_k", options.top_k, 50, 0),
                     .top_p = share_setting("top_p", options.top_p, 1),
                     .min_p = share_setting("min_p", options.min_p, 0),
                     .least = least};
}

void plan_rules(const GenerateOptions& options, DecodingPlan& plan) {
  plan.repetition_penalty = positive_setting("repetition_penalty", options.repetition_penalty, "");
  plan.no_repeat_size = count_setting("no_repeat_ngram_size", options.no_repeat_ngram_size, 0, 0);
  plan.bad_words = options.bad_words_ids.value_or(std::vector<Tokens>());
  if (std::ranges::any_of(plan.bad_words, &Tokens::empty))
    throw InputError("bad_words_ids has an empty list.\nGive each word's tokens.");
  std::erase_if(plan.bad_words,
                [&](const Tokens& word) { return word.size() == 1 && plan.stops_at(word[0]); });
  plan.suppressed = options.suppress_tokens.value_or(Tokens());
  plan.suppressed_first = options.begin_suppress_tokens.value_or(Tokens());
  if (options.forced_bos_token_id) plan.forced_first.push_back(*options.forced_bos_token_id);
  plan.forced_last = options.forced_eos_token_id.value_or(Tokens());
}

}  // namespace

DecodingPlan plan_decoding(const GenerateOptions& options, size_t prompt_length) {
  DecodingPlan plan{.prompt_length = prompt_length,
                    .stop_tokens = options.eos_token_id.value_or(Tokens()),
                    .samples = options.do_sample.value_or(false)};
  plan_lengths(options, plan);
  plan_beams(options, plan);
  plan_sampling(options, plan);
  plan_rules(options, plan);
  return plan;
}

void check_words(const DecodingPlan& plan, size_t words) {
  const auto check = [&](std::string_view name, const Tokens& tokens) {
    for (const int64_t token : tokens) {
      if (token >= 0 && std::cmp_less(token, words)) continue;
      throw InputError(
          strf("{} has the token {}, and the model has {} words.\nGive tokens from the model's own "
               "tokenizer.",
               name, token, words));
    }
  };
  for (const Tokens& word : plan.bad_words) check("bad_words_ids", word);
  check("forced_bos_token_id", plan.forced_first);
  check("forced_eos_token_id", plan.forced_last);
}

}  // namespace burnish
