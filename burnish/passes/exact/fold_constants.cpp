// Computes nodes whose inputs are all constants, as long as the model does not grow by it.

#include <algorithm>
#include <span>

#include "burnish/base/excuse.h"
#include "burnish/base/format.h"
#include "burnish/passes/exact/inputs.h"
#include "burnish/passes/exact/rules.h"

namespace burnish {
namespace {

// Each failure costs a process, so the search for the nodes at fault has an end.
constexpr int kMaxFailures = 64;

struct Fold {
  const Node* node;
  double allowed_bytes;  // of its outputs together
};

std::optional<double> bytes_of(const ValueInfo& type) {
  const auto shape = fixed_shape(type);
  if (!shape || !is_numeric(type.dtype)) return std::nullopt;
  double bytes = bit_width(type.dtype) / 8.0;
  for (int64_t size : *shape) bytes *= static_cast<double>(size);
  return bytes;
}

// Chooses the nodes to fold. A node may make as many bytes as folding it frees.
class Planner {
 public:
  explicit Planner(PassContext& context) : context_(context), index_(context.index()) {}

  std::vector<Fold> plan() {
    std::vector<const Node*> in_order;
    for (const Node& node : context_.graph().nodes) {
      if (is_candidate(node)) {
        candidates_.insert(&node);
        in_order.push_back(&node);
      }
    }
    std::vector<Fold> folds;
    for (const Node* node : in_order) {
      if (const auto fold = admit(*node)) folds.push_back(*fold);
    }
    return folds;
  }

 private:
  bool is_candidate(const Node& node) const {
    const auto is_known = [&](const std::string& name) {
      if (const Tensor* tensor = index_.constant(name)) return is_numeric(tensor->dtype());
      return name.empty() || candidates_.contains(index_.producer(name));
    };
    return std::ranges::all_of(node.inputs, is_known) && is_pure(node) &&
           !context_.unfoldable.contains(node.outputs[0]);
  }

  // One reader's share of a value. A large value that something else still needs frees nothing.
  double share_of(const std::string& value, double bytes) const {
    if (bytes <= kSmallBytes) return bytes;
    const auto& readers = index_.readers(value);
    const bool goes_away =
        !index_.is_output(value) &&
        std::ranges::all_of(readers, [&](const Node* node) { return candidates_.contains(node); });
    return goes_away ? bytes / static_cast<double>(readers.size()) : 0;
  }

  // Half-precision weights must become float ones to be quantized. Integer weights stay compact.
  double widening(const Node& node) {
    if (node.op != "Cast") return 1;
    const DType from = context_.type(node.inputs[0]).dtype;
    return from == DType::f16 || from == DType::bf16 ? 2 : 1;
  }

  std::optional<Fold> admit(const Node& node) {
    double freed = 0;
    for (const std::string& name : std::unordered_set(node.inputs.begin(), node.inputs.end())) {
      if (name.empty()) continue;
      if (!shares_.contains(name)) {
        const Tensor* tensor = index_.constant(name);
        if (!tensor) return std::nullopt;
        shares_[name] = share_of(name, static_cast<double>(tensor->bytes().size()));
      }
      freed += shares_[name];
    }
    const double allowed = std::max<double>(kSmallBytes, freed * widening(node));

    std::unordered_map<std::string, double> sizes;
    double made = 0;
    for (const std::string& name : node.outputs) {
      if (name.empty()) continue;
      const ValueInfo type = context_.type(name);
      if (type.dtype != DType::undefined && !is_numeric(type.dtype)) return std::nullopt;
      const auto bytes = bytes_of(type);
      // Such a node never runs before its size is known.
      if (!bytes && has_trait(node, trait::expands)) return std::nullopt;
      made += bytes.value_or(0);
      sizes[name] = bytes.value_or(freed);
    }
    if (made > allowed) return std::nullopt;
    for (const auto& [name, bytes] : sizes) shares_[name] = share_of(name, bytes);
    return Fold{&node, allowed};
  }

  PassContext& context_;
  const GraphIndex& index_;
  std::unordered_set<const Node*> candidates_;
  std::unordered_map<std::string, double> shares_;  // of the values that the chosen nodes can read
};

// Computes a run of folds in one call. If that fails, its halves are tried in turn.
class Folder {
 public:
  explicit Folder(PassContext& context) : context_(context), index_(context.index()) {}

  void fold(std::span<const Fold> run) {
    const std::vector<Fold> ready = with_inputs_at_hand(run);
    if (ready.empty() || context_.failed_folds >= kMaxFailures) return;
    std::string refusal;
    try {
      if (compute(ready)) return;
    } catch (const RuntimeFailure& error) {
      refusal = excuse(error);
    }
    if (++context_.failed_folds == kMaxFailures) {
      context_.skipped.push_back(strf("further constants: {} tries failed.", kMaxFailures));
    }
    if (ready.size() > 1) {
      fold(std::span(ready).first(ready.size() / 2));
      fold(std::span(ready).subspan(ready.size() / 2));
      return;
    }
    const Node& node = *ready[0].node;
    context_.unfoldable.insert(node.outputs[0]);
    if (!refusal.empty()) {
      context_.skipped.push_back(strf("folding {} '{}': {}", node.op, node.outputs[0], refusal));
    }
  }

  std::vector<Patch> take_patches() { return std::move(patches_); }

 private:
  const Tensor* value_of(const std::string& name) const {
    const auto found = computed_.find(name);
    return found == computed_.end() ? index_.constant(name) : &found->second;
  }

  std::vector<Fold> with_inputs_at_hand(std::span<const Fold> run) const {
    std::vector<Fold> ready;
    std::unordered_set<std::string> made = {""};
    const auto at_hand = [&](const auto& name) { return made.contains(name) || value_of(name); };
    for (const Fold& fold : run) {
      if (!std::ranges::all_of(fold.node->inputs, at_hand)) continue;
      made.insert(fold.node->outputs.begin(), fold.node->outputs.end());
      ready.push_back(fold);
    }
    return ready;
  }

  // The folds whose outputs something outside the run needs.
  std::vector<Fold> last_of(const std::vector<Fold>& run) const {
    std::unordered_set<const Node*> inside;
    for (const Fold& fold : run) inside.insert(fold.node);
    const auto is_needed = [&](const std::string& name) {
      const auto& readers = index_.readers(name);
      return !name.empty() && (index_.is_output(name) || readers.empty() ||
                               !std::ranges::all_of(readers, [&](const Node* node) {
                                 return inside.contains(node);
                               }));
    };
    std::vector<Fold> last;
    for (const Fold& fold : run) {
      if (std::ranges::any_of(fold.node->outputs, is_needed)) last.push_back(fold);
    }
    return last;
  }

  Model model_of(const std::vector<Fold>& run, const std::vector<Fold>& last) const {
    Model model{.graph = {.name = "constants"},
                .ir_version = context_.model().ir_version,
                .opsets = {{"", context_.model().opset()}}};
    for (const Fold& fold : run) {
      model.graph.nodes.push_back(*fold.node);
      for (const std::string& name : fold.node->inputs) {
        if (const Tensor* tensor = value_of(name)) model.graph.constants[name] = *tensor;
      }
    }
    for (const Fold& fold : last) {
      for (const std::string& name : fold.node->outputs) {
        if (!name.empty()) model.graph.outputs.push_back({name});
      }
    }
    return model;
  }

  // Returns false, and keeps nothing, if a result turns out too large.
  bool compute(const std::vector<Fold>& run) {
    const std::vector<Fold> last = last_of(run);
    TensorMap results = context_.evaluator().compute(model_of(run, last));
    std::vector<Patch> patches;
    for (const Fold& fold : last) {
      Patch patch{.replaced = fold.node};
      size_t bytes = 0;
      for (const std::string& name : fold.node->outputs) {
        if (name.empty()) continue;
        patch.constants[name] = results.at(name);
        bytes += results.at(name).bytes().size();
      }
      if (static_cast<double>(bytes) > fold.allowed_bytes) return false;
      patches.push_back(std::move(patch));
    }
    for (Patch& patch : patches) {
      // Should the patch be skipped, computing it again would not help.
      context_.unfoldable.insert(patch.replaced->outputs[0]);
      patches_.push_back(std::move(patch));
    }
    computed_.merge(results);
    return true;
  }

  PassContext& context_;
  const GraphIndex& index_;
  TensorMap computed_;
  std::vector<Patch> patches_;
};

}  // namespace

int fold_constants(PassContext& context) {
  Folder folder(context);
  folder.fold(Planner(context).plan());
  return context.apply(folder.take_patches());
}

}  // namespace burnish
