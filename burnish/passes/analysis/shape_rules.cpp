// The shapes that operators which select, repeat or rearrange elements give.

#include "burnish/passes/analysis/shape_inference.h"

namespace burnish {
namespace {

using Inferred = std::optional<Sizes>;

// By axis, whether the list names it.
std::optional<std::vector<bool>> marked_axes(const std::optional<Ints>& axes, size_t rank) {
  if (!axes) return std::nullopt;
  std::vector<bool> marks(rank);
  for (const int64_t given : *axes) {
    const auto axis = normalized_axis(given, rank);
    if (!axis || marks[*axis]) return std::nullopt;
    marks[*axis] = true;
  }
  return marks;
}

// One size that is not sure to be positive, as a -1 is not, follows from the number of elements.
Inferred reshaped(const Node& node, Inference& known) {
  Inferred target = known.elements(node, 1);
  if (!target) return std::nullopt;
  const Sizes from = known.shape(node, 0);
  const Size count = known.shapes.contains(node.inputs[0]) ? product_of(from) : Size::unknown();
  const bool zero_copies = node.get<int64_t>("allowzero", 0) == 0;
  Size others = 1;
  std::vector<size_t> open;
  for (size_t axis = 0; axis < target->size(); ++axis) {
    Size& size = (*target)[axis];
    if (size == 0 && zero_copies && axis < from.size()) {
      size = from[axis];
    } else if (!known.symbols.at_most(1, size)) {
      size = Size::unknown();
      open.push_back(axis);
      continue;
    }
    others = others * size;
  }
  if (open.empty()) known.symbols.equate(count, others);
  if (open.size() == 1) (*target)[open[0]] = known.symbols.whole_quotient(count, others);
  return target;
}

Inferred flattened(const Node& node, Inference& known) {
  const Sizes from = known.shape(node, 0);
  const size_t axis = axis_of(node, from.size(), 1);
  if (axis > from.size()) return std::nullopt;
  return Sizes{product_of(std::span(from).first(axis)), product_of(std::span(from).subspan(axis))};
}

Inferred squeezed(const Node& node, Inference& known) {
  const Sizes from = known.shape(node, 0);
  const auto axes = known.fixed_list(node, 1, "axes");
  const auto marks = marked_axes(axes, from.size());
  const bool takes_all = !node.has_input(1) && !axes && product_of(from).fixed();
  if (!takes_all && (!marks || axes == Ints())) return std::nullopt;
  Sizes shape;
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (marks ? !(*marks)[axis] : from[axis] != 1) shape.push_back(from[axis]);
  }
  return shape;
}

Inferred unsqueezed(const Node& node, Inference& known) {
  const Sizes from = known.shape(node, 0);
  const auto axes = known.fixed_list(node, 1, "axes");
  const auto marks = marked_axes(axes, from.size() + axes.value_or(Ints()).size());
  if (!marks) return std::nullopt;
  Sizes shape;
  auto next = from.begin();
  for (const bool is_new : *marks) shape.push_back(is_new ? 1 : *next++);
  return shape;
}

Inferred permuted(const Node& node, Inference& known) {
  const Sizes from = known.shape(node, 0);
  Sizes shape;
  for (const int64_t given : perm_of(node, from.size())) {
    const auto axis = normalized_axis(given, from.size());
    if (!axis) return std::nullopt;
    shape.push_back(from[*axis]);
  }
  return shape;
}

Inferred concatenated(const Node& node, Inference& known) {
  Sizes shape = known.shape(node, 0);
  const size_t joined = axis_of(node, shape.size(), 0);
  for (size_t i = 1; i < node.inputs.size(); ++i) {
    const Sizes other = known.shape(node, i);
    if (other.size() != shape.size()) return std::nullopt;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (axis == joined) {
        shape[axis] = shape[axis] + other[axis];
      } else {
        known.symbols.equate(shape[axis], other[axis]);
      }
    }
  }
  return shape;
}

Inferred sliced(const Node& node, Inference& known) {
  Sizes shape = known.shape(node, 0);
  const auto starts = known.elements(node, 1);
  const auto ends = known.elements(node, 2);
  if (!starts || !ends || starts->size() != ends->size()) return std::nullopt;

  const auto axes =
      node.has_input(3) ? known.fixed_list(node, 3, "") : axes_from(0, starts->size());
  const auto steps = node.has_input(4) ? known.fixed_list(node, 4, "") : Ints(starts->size(), 1);
  if (!axes || !steps || axes->size() != starts->size() || steps->size() != starts->size())
    return std::nullopt;
  Symbols& symbols = known.symbols;
  for (size_t i = 0; i < axes->size(); ++i) {
    const auto axis = normalized_axis((*axes)[i], shape.size());
    if (!axis) return std::nullopt;
    Size& size = shape[*axis];
    const int64_t step = (*steps)[i];
    const Size span = symbols.maximum(
        0, clamped_bound((*ends)[i], size, symbols) - clamped_bound((*starts)[i], size, symbols));
    size = step > 0 ? symbols.floor_quotient(span + step - 1, step) : Size::unknown();
  }
  return shape;
}

Inferred gathered(const Node& node, Inference& known) {
  Sizes shape = known.shape(node, 0);
  const auto axis = normalized_axis(node.get<int64_t>("axis", 0), shape.size());
  if (!axis) return std::nullopt;
  const Sizes places = known.shape(node, 1);
  shape.insert(shape.erase(shape.begin() + static_cast<ptrdiff_t>(*axis)), places.begin(),
               places.end());
  return shape;
}

Inferred gathered_by_coordinates(const Node& node, Inference& known) {
  const Sizes from = known.shape(node, 0);
  Sizes shape = known.shape(node, 1);
  const auto depth =
      shape.empty() ? std::nullopt : (shape.back() + node.get<int64_t>("batch_dims", 0)).fixed();
  if (!depth || *depth < 0 || *depth > std::ssize(from)) return std::nullopt;
  shape.pop_back();
  shape.insert(shape.end(), from.begin() + *depth, from.end());
  return shape;
}

// For a ConstantOfShape too.
Inferred expanded(const Node& node, Inference& known) {
  const bool has_data = node.is("Expand");
  Inferred target = known.elements(node, has_data ? 1 : 0);
  if (!target || !has_data) return target;
  return broadcast_shapes(known.shape(node, 0), *target, known.symbols);
}

Inferred tiled(const Node& node, Inference& known) {
  Sizes shape = known.shape(node, 0);
  const auto repeats = known.elements(node, 1);
  if (!repeats || repeats->size() != shape.size()) return std::nullopt;
  for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = shape[axis] * (*repeats)[axis];
  return shape;
}

Inferred padded(const Node& node, Inference& known) {
  Sizes shape = known.shape(node, 0);
  const auto pads = known.elements(node, 1);

  const auto axes = node.has_input(3) ? known.fixed_list(node, 3, "") : axes_from(0, shape.size());
  if (!pads || !axes || pads->size() != 2 * axes->size()) return std::nullopt;
  for (size_t i = 0; i < axes->size(); ++i) {
    const auto axis = normalized_axis((*axes)[i], shape.size());
    if (!axis) return std::nullopt;
    shape[*axis] = shape[*axis] + (*pads)[i] + (*pads)[i + axes->size()];
  }
  return shape;
}

Inferred counted(const Node& node, Inference& known) {
  Sizes bounds;
  for (size_t i = 0; i < 3; ++i) {
    const Sizes own = known.elements(node, i).value_or(Sizes());
    bounds.push_back(own.size() == 1 ? own[0] : Size::unknown());
  }
  return Sizes{bounds[2] == 1 ? known.symbols.maximum(0, bounds[1] - bounds[0]) : Size::unknown()};
}

Inferred reduced(const Node& node, Inference& known) {
  const Sizes from = known.shape(node, 0);
  auto axes = node.op.starts_with("Arg") ? Ints{node.get<int64_t>("axis", 0)}
                                         : known.fixed_list(node, 1, "axes");
  if (!axes && !node.has_input(1)) axes = Ints();
  const auto marks = marked_axes(axes, from.size());
  if (!marks) return std::nullopt;
  const bool takes_all = axes == Ints() && node.get<int64_t>("noop_with_empty_axes", 0) == 0;
  Sizes shape;
  for (size_t axis = 0; axis < from.size(); ++axis) {
    const bool goes = takes_all || (*marks)[axis];
    if (!goes || keeps_axes(node)) shape.push_back(goes ? 1 : from[axis]);
  }
  return shape;
}

Inferred reported(const Node& node, Inference& known) {
  const auto sizes = output_elements(node, known);
  return sizes ? Inferred(Sizes{std::ssize(*sizes)}) : std::nullopt;
}

std::vector<Sizes> split_apart(const Node& node, Inference& known) {
  const Sizes from = known.shape(node, 0);
  const auto axis = normalized_axis(node.get<int64_t>("axis", 0), from.size());
  if (!axis || node.outputs.empty()) return {};
  Inferred lengths = known.elements(node, 1);
  if (const Ints* given = node.find<Ints>("split")) {
    lengths = Sizes(given->begin(), given->end());
  } else if (!node.has_input(1)) {
    const int64_t parts = std::ssize(node.outputs);
    lengths =
        Sizes(node.outputs.size(), known.symbols.floor_quotient(from[*axis] + parts - 1, parts));
    lengths->back() = from[*axis] - lengths->front() * (parts - 1);
  }
  std::vector<Sizes> shapes(node.outputs.size(), from);
  for (size_t i = 0; i < shapes.size(); ++i)
    shapes[i][*axis] = lengths && i < lengths->size() ? (*lengths)[i] : Size::unknown();
  return shapes;
}

Inferred first_shape(const Node& node, Inference& known) {
  static const std::map<std::string_view, Inferred (*)(const Node&, Inference&)> kRules = {
      {"Reshape", reshaped},   {"Flatten", flattened},
      {"Squeeze", squeezed},   {"Unsqueeze", unsqueezed},
      {"Transpose", permuted}, {"Concat", concatenated},
      {"Slice", sliced},       {"Gather", gathered},
      {"Expand", expanded},    {"ConstantOfShape", expanded},
      {"Tile", tiled},         {"Pad", padded},
      {"Range", counted},      {"GatherND", gathered_by_coordinates},
      {"ArgMax", reduced},     {"ArgMin", reduced},
      {"Shape", reported}};
  if (!node.domain.empty()) return layer_shape(node, known);
  if (const auto rule = kRules.find(node.op); rule != kRules.end())
    return rule->second(node, known);
  if (has_trait(node, trait::reduction)) return reduced(node, known);
  if (node.op == "GatherElements") return known.shape(node, 1);
  if (node.op == "NonZero") return Sizes{std::ssize(known.shape(node, 0)), Size::unknown()};
  if (node.op == "Size") return Sizes();
  return layer_shape(node, known);
}

}  // namespace

Size clamped_bound(const Size& bound, const Size& length, Symbols& symbols) {
  // Exporters write the largest int32 or int64 for the end, and the least for the start.
  if (bound.fixed() >= INT32_MAX) return length;
  if (bound.fixed().value_or(0) <= -INT32_MAX) return 0;
  if (symbols.at_most(0, bound)) return symbols.minimum(bound, length);
  return symbols.at_most(bound, -1) ? symbols.maximum(0, length + bound) : Size::unknown();
}

std::vector<Sizes> output_shapes(const Node& node, Inference& known) {
  if (!node.has_input(0)) return {};
  if (node.is("Split")) return split_apart(node, known);
  const Inferred shape = first_shape(node, known);
  return shape ? std::vector<Sizes>{*shape} : std::vector<Sizes>();
}

}  // namespace burnish
