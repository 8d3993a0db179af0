#include "burnish/passes/context.h"

#include "burnish/base/excuse.h"

namespace burnish {

PassContext::PassContext(Model& model, Evaluator& evaluator)
    : model_(model), evaluator_(evaluator), names_(model.graph) {
  for (const ValueInfo& input : model.graph.inputs) types_[input.name] = input;
}

const GraphIndex& PassContext::index() {
  if (!index_) index_.emplace(model_.graph);
  return *index_;
}

const Tensor* PassContext::constant_input(const Node& node, size_t position) {
  return node.has_input(position) ? index().constant(node.inputs[position]) : nullptr;
}

ValueInfo PassContext::type(const std::string& value) {
  if (const Tensor* tensor = index().constant(value)) {
    return {value, tensor->dtype(), fixed_dims(tensor->shape())};
  }
  if (may_infer_ && !index().is_input(value) && !fixed_shape(types_[value])) infer();
  return types_[value];
}

void PassContext::infer() {
  may_infer_ = false;
  changed_since_inference_ = false;
  try {
    for (auto& [name, info] : evaluator_.infer(model_)) {
      if (!index().is_input(name)) types_[name] = std::move(info);
    }
  } catch (const RuntimeFailure& error) {
    inference_failed_ = true;
    skipped.push_back("rules that need shapes: " + excuse(error));
  }
}

std::string PassContext::add_constant(Patch& patch, const std::string& hint, Tensor value) {
  std::string name = names_.fresh(hint);
  patch.constants[name] = std::move(value);
  return name;
}

int PassContext::apply(std::vector<Patch> patches) {
  if (patches.empty()) return 0;
  const int applied = apply_patches(model_.graph, index(), std::move(patches));
  if (applied > 0) forget_index();
  return applied;
}

void PassContext::replace_graph(Graph graph) {
  forget_index();
  model_.graph = std::move(graph);
}

void PassContext::forget_index() {
  index_.reset();
  changed_since_inference_ = true;
}

}  // namespace burnish
