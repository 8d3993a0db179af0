#include <cmath>

#include "burnish/generation/searches.h"

namespace burnish {
namespace {

// The best of a prompt's finished sequences, in order.
using Finished = std::vector<Continuation>;

class BeamSearch final : public DecodingLoop {
 public:
  explicit BeamSearch(Chooser chooser)
      : chooser_(std::move(chooser)),
        plan_(chooser_.plan()),
        beams_(chooser_.first_branches()),
        finished_(beams_.size()) {}

  bool step() override {
    chooser_.score(beams_, parents_);
    parents_.clear();
    for (size_t first = 0, end = 0; first < beams_.size(); first = end) {
      while (end < beams_.size() && beams_[end].prompt == beams_[first].prompt) ++end;
      extend(first, end - first);
    }
    next_.resize(parents_.size());
    beams_.swap(next_);
    return !beams_.empty();
  }

  std::span<const int64_t> newest() const override { return {}; }

  std::vector<Continuation> continuations() const override {
    std::vector<Finished> all = finished_;
    for (const Branch& beam : beams_) finish(beam, all[beam.prompt]);
    std::vector<Continuation> results;
    for (Finished& own : all) {
      own.resize(plan_.returned, {.score = kRuledOut});
      results.insert(results.end(), own.begin(), own.end());
    }
    return results;
  }

 private:
  float for_length(float score, size_t length) const {
    const auto added = static_cast<double>(std::max<size_t>(length - plan_.prompt_length, 1));
    return score / static_cast<float>(std::pow(added, plan_.length_penalty));
  }

  void finish(const Branch& beam, Finished& finished) const {
    Continuation result = chooser_.continuation(beam);
    result.score = for_length(beam.score, beam.tokens.size());
    const auto place =
        std::ranges::upper_bound(finished, result.score, std::greater(), &Continuation::score);
    finished.insert(place, std::move(result));
    if (finished.size() > plan_.beams) finished.pop_back();
  }

  bool is_settled(const Finished& finished, const Branch& leader) const {
    if (finished.size() < plan_.beams) return false;
    if (plan_.early_stopping == EarlyStopping::at_once) return true;
    const bool gains = plan_.early_stopping == EarlyStopping::never && plan_.length_penalty > 0;
    const size_t length = gains ? plan_.max_length : leader.tokens.size();
    return for_length(leader.score, length) <= finished.back().score;
  }

  // Gives one prompt's beams their successors.
  void extend(size_t first, size_t count) {
    const size_t prompt = beams_[first].prompt;
    const bool is_last = beams_[first].tokens.size() + 1 == plan_.max_length;
    // So many leave enough that go on, even if each beam's best words are the stop tokens.
    const size_t wanted = (std::max<size_t>(plan_.stop_tokens.size(), 1) + 1) * plan_.beams;
    const auto choices = chooser_.choose(first, count, wanted, prompt * plan_.beams);
    if (choices.empty() && finished_[prompt].empty()) refuse_dead_end(plan_, beams_[first]);

    const size_t start = parents_.size();
    for (size_t rank = 0; rank < choices.size() && parents_.size() < start + plan_.beams; ++rank) {
      const WordChoice& choice = choices[rank];
      const bool ends = is_last || plan_.stops_at(choice.token);
      if (ends && rank >= plan_.beams) continue;
      next_.resize(std::max(next_.size(), parents_.size() + 1));
      Branch& beam = next_[parents_.size()] = beams_[choice.row];
      beam.tokens.push_back(choice.token);
      beam.score = choice.score;
      if (ends) {
        finish(beam, finished_[prompt]);
      } else {
        parents_.push_back(choice.row);
      }
    }
    if (parents_.size() > start && is_settled(finished_[prompt], next_[start]))
      parents_.resize(start);
  }

  Chooser chooser_;
  const DecodingPlan& plan_;
  std::vector<Branch> beams_;  // by prompt, and then the best first
  std::vector<Branch> next_;
  std::vector<size_t> parents_;
  std::vector<Finished> finished_;  // by prompt
};

}  // namespace

std::unique_ptr<DecodingLoop> beam_search(Chooser chooser) {
  return std::make_unique<BeamSearch>(std::move(chooser));
}

}  // namespace burnish
