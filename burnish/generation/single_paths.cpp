#include "burnish/generation/searches.h"

namespace burnish {
namespace {

class SinglePaths final : public DecodingLoop {
 public:
  explicit SinglePaths(Chooser chooser)
      : chooser_(std::move(chooser)),
        branches_(chooser_.first_branches()),
        results_(branches_.size() * chooser_.plan().returned) {
    for (size_t i = 0; i < results_.size(); ++i) going_.push_back(i);
  }

  bool step() override {
    const DecodingPlan& plan = chooser_.plan();
    chooser_.score(branches_, parents_);
    // The sequences of a prompt share its row in the first step.
    const size_t sharing = parents_.empty() ? plan.returned : 1;
    newest_.assign(results_.size(), -1);
    parents_.clear();
    next_.clear();
    for (size_t i = 0; i < going_.size(); ++i) {
      const size_t sequence = going_[i];
      const size_t row = i / sharing;
      const auto choices = chooser_.choose(row, 1, 1, sequence);
      if (choices.empty()) refuse_dead_end(plan, branches_[row]);
      const int64_t token = newest_[sequence] = choices.front().token;
      Continuation& result = results_[sequence];
      result.tokens.push_back(token);
      result.ended = plan.stops_at(token);
      if (result.ended || plan.prompt_length + result.tokens.size() == plan.max_length) continue;
      going_[parents_.size()] = sequence;
      parents_.push_back(row);
      next_.push_back(sharing > 1 ? Branch(branches_[row]) : std::move(branches_[row]));
      next_.back().tokens.push_back(token);
    }
    going_.resize(parents_.size());
    branches_.swap(next_);
    return !going_.empty();
  }

  std::span<const int64_t> newest() const override { return newest_; }
  std::vector<Continuation> continuations() const override { return results_; }

 private:
  Chooser chooser_;
  std::vector<Branch> branches_;
  std::vector<Branch> next_;
  std::vector<Continuation> results_;
  std::vector<size_t> going_;  // the sequences that have not ended
  std::vector<size_t> parents_;
  Tokens newest_;
};

}  // namespace

std::unique_ptr<DecodingLoop> single_paths(Chooser chooser) {
  return std::make_unique<SinglePaths>(std::move(chooser));
}

}  // namespace burnish
