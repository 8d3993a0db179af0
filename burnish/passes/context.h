#pragma once

#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "burnish/ir/evaluator.h"
#include "burnish/ir/index.h"
#include "burnish/ir/patch.h"

namespace burnish {

// The model that passes rewrite, and what they know about it.
class PassContext {
 public:
  PassContext(Model& model, Evaluator& evaluator);

  const Model& model() const { return model_; }
  const Graph& graph() const { return model_.graph; }
  Evaluator& evaluator() { return evaluator_; }
  // Built on first use after a change.
  const GraphIndex& index();

  // The node's input at that position; null if it is omitted or not a constant.
  const Tensor* constant_input(const Node& node, size_t position);
  // As far as it is known. Inference runs only when a rule asks, and at most once a round.
  ValueInfo type(const std::string& value);
  void start_round() { may_infer_ = changed_since_inference_ && !inference_failed_; }

  // Puts a constant into the patch, and returns its new name.
  std::string add_constant(Patch& patch, const std::string& hint, Tensor value);
  // Returns how many of the patches were applied.
  int apply(std::vector<Patch> patches);
  // For a change that is not a patch. Every name that remains must keep its meaning.
  void replace_graph(Graph graph);

  std::unordered_set<std::string> unfoldable;  // by the node's first output
  std::unordered_set<std::string> scanned_weights;
  int failed_folds = 0;
  std::vector<std::string> skipped;

 private:
  void forget_index();
  void infer();

  Model& model_;
  Evaluator& evaluator_;
  Names names_;
  std::optional<GraphIndex> index_;
  Types types_;
  bool may_infer_ = true;
  bool changed_since_inference_ = true;
  bool inference_failed_ = false;
};

}  // namespace burnish
