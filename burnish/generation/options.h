#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

namespace burnish {

using Tokens = std::vector<int64_t>;

// When a beam search that has finished as many sequences as it has beams ends.
enum class EarlyStopping {
  heuristic,  // once no beam beats them at its present length
  at_once,
  never,  // only once no beam could beat them at any length
};

// The settings have the names and meanings of transformers'. One that is left empty is as in the
// model's generation config, or else as in transformers.
struct GenerateOptions {
  std::optional<int64_t> max_new_tokens;
  std::optional<int64_t> min_new_tokens;
  // With the prompt and its padding. The two above take precedence.
  std::optional<int64_t> max_length;
  std::optional<int64_t> min_length;

  std::optional<int64_t> num_beams;
  std::optional<int64_t> num_return_sequences;
  std::optional<double> length_penalty;
  std::optional<EarlyStopping> early_stopping;

  std::optional<bool> do_sample;
  std::optional<double> temperature;
  std::optional<int64_t> top_k;  // 0 for all words
  std::optional<double> top_p;
  std::optional<double> min_p;
  std::optional<uint64_t> seed;  // without one, each call draws differently

  std::optional<double> repetition_penalty;
  std::optional<int64_t> no_repeat_ngram_size;
  std::optional<std::vector<Tokens>> bad_words_ids;
  std::optional<Tokens> suppress_tokens;
  std::optional<Tokens> begin_suppress_tokens;
  std::optional<int64_t> forced_bos_token_id;
  std::optional<Tokens> forced_eos_token_id;
  std::optional<bool> renormalize_logits;

  std::optional<Tokens> eos_token_id;  // the stop tokens
  std::optional<int64_t> pad_token_id;
  std::optional<int64_t> bos_token_id;
  std::optional<int64_t> decoder_start_token_id;

  // A model with a shortlist then scores every word as exactly as the likeliest.
  bool full_logits = false;

  // Called after each step with every sequence's new token, or -1 for one that ended before. A beam
  // search refuses it, since it knows its tokens only at the end.
  std::function<void(std::span<const int64_t> tokens)> on_tokens;
  // Asked between steps. Once it is true, the sequences are returned as far as they have come.
  std::function<bool()> stop_requested;
};

struct Continuation {
  Tokens tokens;               // the new ones, with any stop token
  bool ended = false;          // by a stop token
  std::optional<float> score;  // of a beam: its log-probability over length^length_penalty
};

}  // namespace burnish
