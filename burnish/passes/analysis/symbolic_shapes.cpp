#include "burnish/passes/analysis/symbolic_shapes.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "burnish/passes/analysis/shape_inference.h"

namespace burnish {
namespace {

constexpr int64_t kMostElements = 16;

// Whether the outputs' shapes follow from the inputs' shapes, and from constants.
bool is_sized_by_shapes(const Node& node, const GraphIndex& index) {
  if (!node.domain.empty() || !subgraphs(node).empty() || has_trait(node, trait::sized_by_data))
    return false;
  return !has_trait(node, trait::sized_by_operands) ||
         std::ranges::all_of(node.inputs | std::views::drop(1), [&](const std::string& input) {
           return input.empty() || index.constant(input);
         });
}

bool branches_agree_on_rank(const Node& node, size_t output) {
  std::set<size_t> ranks;
  for (const Graph* branch : subgraphs(node)) {
    if (output >= branch->outputs.size()) return false;
    const auto& shape = branch->outputs[output].shape;
    if (!shape) return false;
    ranks.insert(shape->size());
  }
  return ranks.size() == 1;
}

class ShapeWalk {
 public:
  ShapeWalk(const Model& model, const ValueShapes& observed) : known_(model), observed_(observed) {
    for (const auto& [name, tensor] : model.graph.constants) {
      if (!known_.index.is_input(name))
        known_.shapes[name] = {tensor.shape().begin(), tensor.shape().end()};
    }
    for (const ValueInfo& input : model.graph.inputs) declare(input);
    declare_sums();
    for (const Node& node : model.graph.nodes) visit(node);
  }

  SymbolicShapes shapes() && {
    for (auto& [name, shape] : known_.shapes) {
      for (Size& size : shape) size = known_.symbols.resolved(size);
    }
    return std::move(known_.shapes);
  }

  std::unordered_set<std::string> unsteady;

 private:
  const Shape* seen(const std::string& value) const {
    const auto found = observed_.find(value);
    return found == observed_.end() ? nullptr : &found->second;
  }

  // ONNX says that axes of one name have one size. Exporters also use a name, such as "?", for any
  // size; so it is not believed within one input, or against the call that was observed.
  void declare(const ValueInfo& input) {
    if (!input.shape) {
      unsteady.insert(input.name);
      return;
    }
    const Shape* sample = seen(input.name);
    std::set<std::string> used;
    Sizes shape;
    for (const Dim& dim : *input.shape) {
      Size size = dim.is_fixed() ? Size(dim.size) : known_.symbols.fresh();
      if (!dim.is_fixed() && !dim.name.empty() && used.insert(dim.name).second) {
        const int64_t length =
            sample && shape.size() < sample->size() ? (*sample)[shape.size()] : 0;
        size = named_.try_emplace({dim.name, length}, size).first->second;
      }
      shape.push_back(size);
    }
    known_.shapes[input.name] = std::move(shape);
  }

  // PyTorch names an axis that is as long as two others together "a + b".
  void declare_sums() {
    for (const auto& [axis, size] : named_) {
      const auto& [name, length] = axis;
      const size_t plus = name.find(" + ");
      if (plus == std::string::npos) continue;
      for (const auto& [part, left] : named_) {
        if (part.first != name.substr(0, plus)) continue;
        const auto right = named_.find({name.substr(plus + 3), length - part.second});
        if (right != named_.end()) known_.symbols.equate(size, left + right->second);
      }
    }
  }

  bool is_fixed(const std::string& value) {
    if (value.empty()) return true;
    const auto found = known_.shapes.find(value);
    return found != known_.shapes.end() &&
           std::ranges::all_of(found->second, [&](const Size& size) {
             return known_.symbols.resolved(size).fixed().has_value();
           });
  }

  bool may_change_rank(const Node& node, size_t output) {
    if (node.is("If")) return !branches_agree_on_rank(node, output);
    if (node.is("Squeeze") && !node.has_input(1) && !node.find<Ints>("axes"))
      return !is_fixed(node.inputs.at(0));
    if (is_one_of(node, {"Conv", "Gemm", "Flatten"}) || has_trait(node, trait::recurrent))
      return false;
    const auto is_unsteady = [&](const std::string& value) { return unsteady.contains(value); };
    if (node.is("Reshape")) {
      // A target that was cut from a Shape is as long as the rank lets it be.
      return is_unsteady(node.inputs.back());
    }
    const Node* reader = node.is("Gather") ? known_.index.producer(node.inputs.at(0)) : nullptr;
    if (reader && reader->is("Shape")) return is_unsteady(node.inputs.at(1));
    return std::ranges::any_of(values_read(node), is_unsteady);
  }

  void visit(const Node& node) {
    const auto is_known = [&](const std::string& value) {
      return value.empty() || known_.shapes.contains(value);
    };
    const bool has_inputs =
        std::ranges::all_of(node.inputs | std::views::drop(node.is("Reshape") ? 1 : 0), is_known);
    const std::vector<Sizes> shapes =
        has_inputs ? output_shapes(node, known_) : std::vector<Sizes>();
    const bool never_changes =
        std::ranges::all_of(node.inputs, [&](const auto& value) { return is_fixed(value); }) &&
        is_sized_by_shapes(node, known_.index);

    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const std::string& value = node.outputs[i];
      if (value.empty()) continue;
      const Shape* sample = seen(value);
      if (sample && never_changes) {
        store(value, {sample->begin(), sample->end()});
      } else if (i < shapes.size() && (!sample || fits(shapes[i], *sample))) {
        store(value, shapes[i]);
      } else if (may_change_rank(node, i)) {
        unsteady.insert(value);
      } else if (sample) {
        store(value, Sizes(sample->size(), Size::unknown()));
      }
    }
    if (!has_inputs || node.outputs.empty() || !known_.shapes.contains(node.outputs[0])) return;
    const Sizes& shape = known_.shapes.at(node.outputs[0]);
    const auto count = product_of(shape).fixed();
    if (shape.size() > 1 || !count || *count > kMostElements) return;
    auto elements = output_elements(node, known_);
    if (elements && std::ssize(*elements) == *count)
      known_.integers[node.outputs[0]] = std::move(*elements);
  }

  static bool fits(const Sizes& shape, const Shape& sample) {
    return std::ranges::equal(shape, sample, [](const Size& size, int64_t length) {
      return size.fixed().value_or(length) == length;
    });
  }

  void store(const std::string& value, Sizes shape) {
    for (Size& size : shape) {
      if (!size.is_known()) size = known_.symbols.fresh();
    }
    known_.shapes[value] = std::move(shape);
  }

  Inference known_;
  const ValueShapes& observed_;
  std::map<std::pair<std::string, int64_t>, Size> named_;
};

Sizes all_resolved(Sizes sizes, Symbols& symbols) {
  for (Size& size : sizes) size = symbols.resolved(size);
  return sizes;
}

}  // namespace

Sizes Inference::shape(const Node& node, size_t input) {
  const auto found = node.has_input(input) ? shapes.find(node.inputs[input]) : shapes.end();
  return found == shapes.end() ? Sizes() : all_resolved(found->second, symbols);
}

std::optional<Sizes> Inference::elements(const Node& node, size_t input) {
  if (!node.has_input(input) || !shapes.contains(node.inputs[input])) return std::nullopt;
  if (const auto found = integers.find(node.inputs[input]); found != integers.end())
    return all_resolved(found->second, symbols);
  const Sizes own = shape(node, input);
  const auto count = product_of(own).fixed();
  if (own.size() > 1 || !count || *count < 0 || *count > kMostElements) return std::nullopt;
  const Tensor* tensor = index.constant(node.inputs[input]);
  const DType dtype = tensor ? tensor->dtype() : DType::undefined;
  if (dtype != DType::i64 && dtype != DType::i32 && dtype != DType::boolean)
    return Sizes(static_cast<size_t>(*count), Size::unknown());
  const Ints numbers = tensor->to_ints();
  return Sizes(numbers.begin(), numbers.end());
}

std::optional<Ints> Inference::fixed_list(const Node& node, size_t input,
                                          std::string_view attribute) {
  if (const Ints* given = node.find<Ints>(attribute)) return *given;
  const auto sizes = elements(node, input);
  if (!sizes) return std::nullopt;
  Ints numbers;
  for (const Size& size : *sizes) {
    const auto number = size.fixed();
    if (!number) return std::nullopt;
    numbers.push_back(*number);
  }
  return numbers;
}

SymbolicShapes symbolic_shapes(const Model& model, const ValueShapes& observed) {
  return ShapeWalk(model, observed).shapes();
}

bool has_shapes(const Node& node, const SymbolicShapes& shapes) {
  const auto known = [&](const std::string& name) { return name.empty() || shapes.contains(name); };
  return std::ranges::all_of(node.inputs, known) && std::ranges::all_of(node.outputs, known);
}

std::unordered_set<std::string> values_of_unsteady_rank(const Model& model) {
  const ValueShapes none;
  return ShapeWalk(model, none).unsteady;
}

}  // namespace burnish
