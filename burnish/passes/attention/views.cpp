#include "burnish/passes/attention/views.h"

#include <algorithm>
#include <utility>

#include "burnish/passes/attention/element_order.h"

namespace burnish {
namespace {

ElementOrder order_of(const HeadSizes& sizes, bool swapped) {
  const Loop heads{sizes.all_heads, sizes.tokens * sizes.size};
  const Loop tokens{sizes.tokens, sizes.size};
  const Loop features{sizes.size, 1};
  return swapped ? ElementOrder{heads, features, tokens} : ElementOrder{heads, tokens, features};
}

std::optional<Rows> layout_of(const std::string& value, const Sizes& shape,
                              const ElementOrder& order, const HeadSizes& sizes) {
  auto axes = shape.size() == 3 && shape[2].fixed() ? loops_by_axis(order, shape) : std::nullopt;
  if (!axes) return std::nullopt;
  ElementOrder& last = axes->back();
  int64_t part = 0;
  for (; !last.empty() && last.front().turn; last.erase(last.begin()))
    part = part * last.front().count.fixed().value_or(0) + last.front().turn.value_or(0);
  const Size head = sizes.tokens * sizes.size;
  for (const bool tokens_first : {false, true}) {
    const size_t samples = tokens_first ? 1 : 0;
    const auto heads =
        exact_quotient(sizes.all_heads, shape[samples]).value_or(Size::unknown()).fixed();
    if (heads && shortest((*axes)[samples]) == shortest({{shape[samples], head * *heads}}) &&
        shortest((*axes)[1 - samples]) == shortest({{sizes.tokens, sizes.size}}) &&
        shortest(last) == shortest({{*heads, head}, {sizes.size, 1}})) {
      return Rows{value, shape[samples], *heads, part * *heads * sizes.size, tokens_first};
    }
  }
  return std::nullopt;
}

// The order in the node's first input, if the node only rearranges that or takes an even part.
std::optional<ElementOrder> order_before(const ElementOrder& order, const Node& node,
                                         const std::string& value, const GraphIndex& index,
                                         const SymbolicShapes& shapes) {
  if (is_reshaping(node)) return order;
  Sizes shape = shapes.at(node.inputs[0]);
  if (node.is("Transpose")) {
    const Ints perm = perm_of(node, shape.size());
    Ints inverse(perm.size());
    for (size_t axis = 0; axis < perm.size(); ++axis)
      inverse[perm[axis]] = static_cast<int64_t>(axis);
    return order_transposed(order, shapes.at(value), inverse);
  }
  const auto span = part_read(node, value, index, shapes);
  if (!span) return std::nullopt;
  const int64_t length = span->end - span->start;
  const int64_t all = std::exchange(shape[span->axis], length).fixed().value_or(0);
  if (all % length != 0 || span->start % length != 0) return std::nullopt;
  return order_in_whole(order, shape, span->axis, span->start / length, all / length);
}

// Finds the axes of the rotated value along which the tables vary, which must be the tokens and
// perhaps the batch.
bool place_rotation(Rows& rows, Rotation rotation, const ElementOrder& order,
                    const HeadSizes& sizes, const SymbolicShapes& shapes) {
  const auto axes = loops_by_axis(order, shapes.at(rotation.source));
  if (!axes || shortest(axes->back()) != shortest({{sizes.size, 1}})) return false;
  const auto leading = std::span(*axes).first(axes->size() - 1);
  const auto axis_with = [&](const Loop& loop) {
    return static_cast<size_t>(std::ranges::find(leading, shortest({loop}), shortest) -
                               leading.begin());
  };
  rotation.token_axis = axis_with({sizes.tokens, sizes.size});
  const size_t batch = axis_with({rows.batch, sizes.tokens * sizes.size * rows.heads});
  if (rotation.token_axis == leading.size()) return false;
  rotation.batch_axis = rotation.token_axis == 0 ? 1 : 0;
  for (size_t axis = 0; axis < leading.size(); ++axis) {
    if (axis == rotation.token_axis || !varies_along(rotation, axis, shapes)) continue;
    if (axis != batch) return false;
    rotation.batch_axis = batch;
  }
  rows.rotation = std::move(rotation);
  return true;
}

}  // namespace

std::optional<Span> part_read(const Node& node, const std::string& value, const GraphIndex& index,
                              const SymbolicShapes& shapes) {
  const Sizes& whole = shapes.at(node.inputs[0]);
  auto span = node.is("Split") ? Span{axis_of(node, whole.size(), 0)}
                               : span_read(node, whole.size(), index);
  const auto size = span ? whole.at(span->axis).fixed() : std::nullopt;
  if (!span || !size) return std::nullopt;
  if (!node.is("Split")) {
    for (int64_t* bound : {&span->start, &span->end})
      *bound = std::clamp<int64_t>(*bound < 0 ? *bound + *size : *bound, 0, *size);
    return span->end > span->start ? span : std::nullopt;
  }
  for (const std::string& output : node.outputs) {
    const auto length =
        shapes.contains(output) ? shapes.at(output)[span->axis].fixed() : std::nullopt;
    if (!length || *length == 0) return std::nullopt;
    span = Span{span->axis, span->end, span->end + *length};
    if (output == value) break;
  }
  return span;
}

std::optional<std::pair<float, std::string>> scaling_by(const Node& node, const GraphIndex& index) {
  if (!node.is("Mul") && !node.is("Div")) return std::nullopt;
  if (const auto factor = scalar_of(node.inputs[1], index)) {
    return std::pair(node.is("Mul") ? *factor : 1 / *factor, node.inputs[0]);
  }
  const auto factor = node.is("Mul") ? scalar_of(node.inputs[0], index) : std::nullopt;
  return factor ? std::optional(std::pair(*factor, node.inputs[1])) : std::nullopt;
}

std::optional<Rows> rows_behind(const std::string& operand, bool swapped, const HeadSizes& sizes,
                                const GraphIndex& index, const SymbolicShapes& shapes) {
  ElementOrder order = order_of(sizes, swapped);
  std::optional<Rows> earliest;
  float scale = 1;
  std::optional<Rotation> rotation;
  ElementOrder rotated_order;
  std::optional<Rows> rotated;  // the earliest after the rotation
  for (std::string value = operand; shapes.contains(value);) {
    if (auto rows = layout_of(value, shapes.at(value), order, sizes)) {
      rows->scale = scale;
      earliest = rows;
    }
    const Node* node = index.producer(value);
    if (!node || !node->has_input(0) || !shapes.contains(node->inputs[0])) break;
    if (const auto scaling = scaling_by(*node, index)) {
      scale *= scaling->first;
      value = scaling->second;
    } else if (auto found = rotation ? std::nullopt : rotation_making(value, index, shapes)) {
      rotation = std::move(found);
      rotated_order = order;
      rotated = std::exchange(earliest, std::nullopt);
      value = rotation->source;
    } else if (auto before = order_before(order, *node, value, index, shapes)) {
      order = std::move(*before);
      value = node->inputs[0];
    } else {
      // An uneven part of a joint projection.
      const auto span = node->is("Gather") ? std::nullopt : part_read(*node, value, index, shapes);
      if (earliest && earliest->value == value && span && span->axis == 2) {
        earliest->value = node->inputs[0];
        earliest->offset += span->start;
      }
      break;
    }
  }
  if (!rotation) return earliest;
  const bool is_placed =
      earliest && place_rotation(*earliest, *rotation, rotated_order, sizes, shapes);
  return is_placed ? earliest : rotated;
}

std::optional<Rows> rows_ahead(const std::string& result, bool swapped, const Size& batch,
                               const HeadSizes& sizes, const GraphIndex& index,
                               const SymbolicShapes& shapes) {
  ElementOrder order = order_of(sizes, swapped);
  std::optional<Rows> last;
  for (std::string value = result;;) {
    const Sizes& shape = shapes.at(value);
    if (const auto rows = layout_of(value, shape, order, sizes); rows && rows->batch == batch) {
      last = rows;
    }
    const auto& readers = index.readers(value);
    const auto next = std::ranges::find_if(readers, [&](const Node* node) {
      return (is_reshaping(*node) || node->is("Transpose")) && node->inputs[0] == value &&
             shapes.contains(node->outputs[0]);
    });
    if (next == readers.end()) return last;
    value = (*next)->outputs[0];
    if (is_reshaping(**next)) continue;
    auto moved = order_transposed(order, shape, perm_of(**next, shape.size()));
    if (!moved) return last;
    order = std::move(*moved);
  }
}

void unflatten_softmaxes(Model& model, const SymbolicShapes& shapes) {
  const Graph source = model.graph;
  const GraphIndex index(source);
  Builder build(model);
  for (const Node& softmax : source.nodes) {
    if (!softmax.is("Softmax") || !has_shapes(softmax, shapes)) continue;
    const Node* flatten = index.producer(softmax.inputs[0]);
    const Node* back = index.sole_reader(softmax.outputs[0]);
    const auto reshapes = [&](const Node* node) {
      return node && is_reshaping(*node) && has_shapes(*node, shapes);
    };
    if (!reshapes(flatten) || !reshapes(back)) continue;
    const Sizes& whole = shapes.at(flatten->inputs[0]);
    const Sizes& rows = shapes.at(softmax.inputs[0]);
    if (whole.empty() || rows.size() != 2 || rows[1] != whole.back() ||
        shapes.at(back->outputs[0]) != whole ||
        axes_across(softmax, 2, index, model.opset()) != Ints{1}) {
      continue;
    }
    build.append({"Softmax",
                  {flatten->inputs[0]},
                  {build.redefine(back->outputs[0])},
                  {{"axis", std::ssize(whole) - 1}},
                  softmax.name});
  }
  if (build.node_count() > source.nodes.size()) build.finish();
}

bool unflatten_products(Model& model, const SymbolicShapes& shapes) {
  const Graph source = model.graph;
  const GraphIndex index(source);
  Builder build(model);
  bool changed = false;
  for (const Node& node : source.nodes) {
    const Node* product = node.is("Reshape") ? index.producer(node.inputs[0]) : nullptr;
    if (!product || index.sole_reader(node.inputs[0]) != &node) continue;
    std::optional<Linear> linear = linear_making(node.inputs[0], index);
    if (is_plain_gemm(*product)) {
      linear = {product, index.constant(product->inputs[1]),
                product->has_input(2) ? index.constant(product->inputs[2]) : nullptr};
      if (product->has_input(2) && (!linear->bias || linear->bias->rank() != 1)) continue;
    }
    if (!linear || !linear->weight || linear->weight->dtype() != DType::f32) continue;
    const Node* flatten = index.producer(linear->product->inputs[0]);
    if (!flatten || !is_reshaping(*flatten) || !shapes.contains(flatten->inputs[0]) ||
        !shapes.contains(flatten->outputs[0]) || !shapes.contains(node.outputs[0])) {
      continue;
    }
    const Sizes& before = shapes.at(flatten->inputs[0]);
    const Sizes& flat = shapes.at(flatten->outputs[0]);
    const Sizes& after = shapes.at(node.outputs[0]);
    if (flat.size() != 2 || after.size() != 3 || before.size() < 3 || before[0] != after[0] ||
        flat[0] != after[0] * after[1] || !flat[1].fixed()) {
      continue;
    }
    const std::string rows =
        before.size() == 3 && before[2] == flat[1]
            ? flatten->inputs[0]
            : build.reshape(flatten->inputs[0], {0, -1, flat[1].fixed().value_or(0)});
    const bool turned = linear->product->get<int64_t>("transB", 0) != 0;
    const Tensor weight = turned ? transposed(*linear->weight) : *linear->weight;
    std::string sum = build.redefine(node.outputs[0]);
    const std::string own = build.matmul(linear->product->name, rows,
                                         build.constant("weight", weight), linear->bias ? "" : sum);
    if (linear->bias) build.node("Add", {own, build.constant("bias", *linear->bias)}, {}, sum);
    changed = true;
  }
  if (changed) build.finish();
  return changed;
}

bool flatten_biases(Model& model, const SymbolicShapes& shapes) {
  const Graph source = model.graph;
  const GraphIndex index(source);
  Builder build(model);
  bool changed = false;
  for (const Node& node : source.nodes) {
    if (!node.is("Add")) continue;
    const size_t own = index.constant(node.inputs[0]) ? 1 : 0;
    const Tensor* bias = index.constant(node.inputs[1 - own]);
    const Node* split = index.producer(node.inputs[own]);
    if (!bias || bias->rank() < 2 || bias->rank() > 4 || !split || !split->is("Reshape") ||
        !shapes.contains(split->inputs[0]) || !shapes.contains(split->outputs[0])) {
      continue;
    }
    const Sizes& rows = shapes.at(split->inputs[0]);
    const Sizes& heads = shapes.at(split->outputs[0]);
    const auto width = static_cast<int64_t>(bias->size());
    if (rows.size() != 3 || heads.size() != 4 || rows[2] != width || heads[2] * heads[3] != width ||
        heads[2] != bias->shape()[bias->rank() - 2] || heads[3] != bias->shape().back()) {
      continue;
    }
    const std::string sum =
        build.node("Add", {split->inputs[0], build.constant("bias", bias->reshaped({width}))});
    build.node("Reshape", {sum, split->inputs[1]}, split->attributes,
               build.redefine(node.outputs[0]));
    changed = true;
  }
  if (changed) build.finish();
  return changed;
}

}  // namespace burnish
