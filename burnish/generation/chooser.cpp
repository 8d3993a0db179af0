#include "burnish/generation/chooser.h"

#include <cmath>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/generation/rows.h"
#include "burnish/generation/rules.h"

namespace burnish {
namespace {

[[noreturn]] void refuse_broken_logits(size_t length) {
  throw RuntimeFailure(
      strf("the model's logits after {} are infinite or not numbers.\nCheck the source model on "
           "this prompt.",
           counted(length, "token")));
}

}  // namespace

Chooser::Chooser(Decoder& decoder, TensorMap prompts, DecodingPlan plan, LoopHooks hooks,
                 uint64_t seed)
    : decoder_(decoder),
      prompts_(std::move(prompts)),
      plan_(std::move(plan)),
      hooks_(std::move(hooks)),
      random_(seed),
      padding_(row_count(prompts_.at(growing_input(prompts_)))) {
  if (prompts_.contains(kDecoderTokens) || !prompts_.contains(kMask)) return;
  const auto mask = prompts_.at(kMask).values<int64_t>();
  for (size_t row = 0; row < padding_.size(); ++row) {
    const auto own = mask.subspan(row * plan_.prompt_length, plan_.prompt_length);
    while (padding_[row] < own.size() && own[padding_[row]] == 0) ++padding_[row];
  }
}

std::vector<Branch> Chooser::first_branches() const {
  const auto tokens = prompts_.at(growing_input(prompts_)).values<int64_t>();
  std::vector<Branch> branches;
  for (size_t row = 0; row < padding_.size(); ++row) {
    const auto own = tokens.subspan(row * plan_.prompt_length, plan_.prompt_length);
    branches.push_back({row, {own.begin(), own.end()}});
  }
  return branches;
}

Continuation Chooser::continuation(const Branch& branch) const {
  const auto added = std::span(branch.tokens).subspan(plan_.prompt_length);
  return {{added.begin(), added.end()}, !added.empty() && plan_.stops_at(added.back())};
}

void Chooser::score(std::span<const Branch> branches, std::span<const size_t> parents) {
  logits_ = {};
  last_tokens_.clear();
  for (const Branch& branch : branches) last_tokens_.push_back(branch.tokens.back());
  logits_ = parents.empty() ? decoder_.begin(prompts_) : decoder_.advance(parents, last_tokens_);
  if (logits_.rank() != 2 || logits_.size() == 0 || row_count(logits_) != branches.size() ||
      logits_.dtype() != DType::f32) {
    throw RuntimeFailure(strf("the model gave the logits {} for {}.", describe(logits_),
                              counted(branches.size(), "sequence")));
  }
  const size_t words = logits_.size() / branches.size();
  if (parents.empty()) check_words(plan_, words);
  if (plan_.samples && hooks_.exponentials) {
    const size_t lanes = padding_.size() * std::max(plan_.beams, plan_.returned);
    exponentials_ = hooks_.exponentials({static_cast<int64_t>(lanes), logits_.shape()[1]});
    if (exponentials_.size() != lanes * words) throw InternalError("the draws have another shape.");
  }
  rows_.resize(std::max(rows_.size(), branches.size()));
  auto* scores = static_cast<float*>(logits_.mutable_data());
  for (size_t row = 0; row < branches.size(); ++row)
    rank(branches[row], {scores + row * words, words}, rows_[row]);
}

void Chooser::rank(const Branch& branch, std::span<float> scores, ScoredRow& row) {
  // A NaN in a model's state reaches every logit.
  if (std::isnan(scores.front())) refuse_broken_logits(branch.tokens.size());
  if (plan_.beams > 1) {
    const float top = greatest_score(scores);
    const float all = top + log_weight(scores, top);
    if (!std::isfinite(all)) refuse_broken_logits(branch.tokens.size());
    shift_scores(scores, -all);
  }
  apply_rules(plan_, branch.tokens, padding_[branch.prompt], scores, spare_);
  if (hooks_.rule)
    hooks_.rule(branch.prompt, std::span(branch.tokens).subspan(plan_.prompt_length), scores);
  if (plan_.temperature != 1) divide_scores(scores, plan_.temperature);

  row.ranking.assign(scores);
  row.offset = branch.score;
  row.weight = 0;
  const float top = row.ranking.top();
  if (top == kRuledOut) return;
  if (std::isinf(top)) refuse_broken_logits(branch.tokens.size());
  const bool renormalizes = plan_.renormalizes && plan_.beams > 1;
  if (plan_.samples) row.ranking.truncate(plan_.truncation);
  if (plan_.samples || renormalizes) row.weight = row.ranking.weigh();
  if (std::isnan(row.weight)) refuse_broken_logits(branch.tokens.size());
  if (renormalizes) row.offset -= top + static_cast<float>(std::log(row.weight));
}

void Chooser::draw(std::span<ScoredRow> rows, size_t first_row, size_t count) {
  const auto lead = [](const ScoredRow& row) { return double{row.offset} + row.ranking.top(); };
  while (choices_.size() < count) {
    // The row whose weight, over a draw of the exponential distribution, is greatest.
    size_t chosen = rows.size();
    double greatest = kRuledOut;
    for (size_t i = 0; i < rows.size(); ++i) {
      if (rows[i].weight <= 0) continue;
      const double key = lead(rows[i]) + std::log(rows[i].weight / random_.exponential());
      if (key > greatest) std::tie(greatest, chosen) = std::pair(key, i);
    }
    if (chosen == rows.size()) return;
    ScoredRow& row = rows[chosen];
    const Word word = row.ranking.draw(random_.uniform() * row.weight);
    choices_.push_back({first_row + chosen, word.token, row.offset + word.score});
    if (count > 1) row.weight = row.ranking.remove(word.token);
  }
}

void Chooser::draw_by_hook(std::span<ScoredRow> rows, size_t first_row, size_t count, size_t lane) {
  const auto words = static_cast<size_t>(logits_.shape()[1]);
  keyed_.clear();
  for (size_t i = 0; i < rows.size(); ++i) {
    const float* draws = &exponentials_.values<float>()[(lane + i) * words];
    for (const Word& word : rows[i].ranking.allowed()) {
      const float score = rows[i].offset + word.score;
      keyed_.push_back({score - std::log(draws[word.token]), {first_row + i, word.token, score}});
    }
  }
  const auto kept = std::span(keyed_).first(std::min(count, keyed_.size()));
  std::partial_sort(kept.data(), kept.data() + kept.size(), keyed_.data() + keyed_.size(),
                    [](const auto& a, const auto& b) { return a.first > b.first; });
  for (const auto& [key, choice] : kept) choices_.push_back(choice);
}

std::span<const WordChoice> Chooser::choose(size_t first_row, size_t rows, size_t count,
                                            size_t lane) {
  const auto own = std::span(rows_).subspan(first_row, rows);
  choices_.clear();
  if (plan_.samples && hooks_.exponentials) {
    draw_by_hook(own, first_row, count, lane);
  } else if (plan_.samples) {
    draw(own, first_row, count);
  } else {
    for (size_t i = 0; i < rows; ++i) {
      for (const Word& word : own[i].ranking.best(count))
        choices_.push_back({first_row + i, word.token, own[i].offset + word.score});
    }
  }
  std::ranges::sort(choices_, [](const WordChoice& a, const WordChoice& b) {
    return std::tie(b.score, a.row, a.token) < std::tie(a.score, b.row, b.token);
  });
  return std::span(choices_).first(std::min(count, choices_.size()));
}

}  // namespace burnish
