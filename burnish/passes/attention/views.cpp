#include "burnish/passes/attention/views.h"

#include <algorithm>

#include "burnish/base/random.h"

namespace burnish {
namespace {

constexpr int kPoints = 64;

// An element of the operand, and its flat position in the value that the walk has reached.
struct Point {
  int64_t head;
  int64_t token;
  int64_t feature;
  int64_t position;
};
using Points = std::vector<Point>;

// The first is the origin.
Points points_of(const HeadSizes& sizes, bool swapped) {
  Random random(1);
  Points points;
  for (int i = 0; i < kPoints; ++i) {
    const auto below = [&](int64_t size) {
      return i == 0 ? 0 : static_cast<int64_t>(random.below(static_cast<uint64_t>(size)));
    };
    Point point{below(sizes.all_heads), below(sizes.tokens), below(sizes.size), 0};
    point.position = point.head * sizes.tokens * sizes.size +
                     (swapped ? point.feature * sizes.tokens + point.token
                              : point.token * sizes.size + point.feature);
    points.push_back(point);
  }
  return points;
}

// Moves the points between two shapes of one rank; `change` turns coordinates into new ones.
template <typename Change>
void move(Points& points, const Shape& from, const Shape& to, const Change& change) {
  for (Point& point : points) {
    Ints at(from.size());
    for (size_t axis = from.size(); axis-- > 0; point.position /= from[axis]) {
      at[axis] = point.position % from[axis];
    }
    at = change(at);
    for (size_t axis = 0; axis < to.size(); ++axis) {
      point.position = point.position * to[axis] + at[axis];
    }
  }
}

std::optional<Rows> layout_of(const std::string& value, const Shape& shape, const Points& points,
                              const HeadSizes& sizes) {
  if (shape.size() != 3) return std::nullopt;
  for (const bool tokens_first : {false, true}) {
    Rows rows{value, shape[tokens_first ? 1 : 0], points.front().position, tokens_first};
    if (shape[tokens_first ? 0 : 1] != sizes.tokens || sizes.all_heads % rows.batch != 0) continue;
    const int64_t heads = sizes.all_heads / rows.batch;
    const auto fits = [&](const Point& point) {
      const int64_t sample = point.head / heads;
      const int64_t row =
          tokens_first ? point.token * rows.batch + sample : sample * sizes.tokens + point.token;
      return point.position ==
             row * shape[2] + rows.offset + point.head % heads * sizes.size + point.feature;
    };
    const bool within = rows.offset + heads * sizes.size <= shape[2];
    if (within && std::ranges::all_of(points, fits)) return rows;
  }
  return std::nullopt;
}

// The part of the node's first input that the value is: where it starts, and its size.
std::optional<Span> part_read(const Node& node, const std::string& value, const GraphIndex& index,
                              const ValueShapes& shapes) {
  const Shape& whole = shapes.at(node.inputs[0]);
  if (node.is("Split")) {
    Span span{axis_of(node, whole.size(), 0)};
    for (const std::string& output : node.outputs) {
      if (!shapes.contains(output)) return std::nullopt;
      span = {span.axis, span.end, span.end + shapes.at(output)[span.axis]};
      if (output == value) break;
    }
    return span;
  }
  auto span = span_read(node, whole.size(), index);
  if (!span) return std::nullopt;
  const int64_t size = whole[span->axis];
  for (int64_t* bound : {&span->start, &span->end}) {
    *bound = std::clamp<int64_t>(*bound < 0 ? *bound + size : *bound, 0, size);
  }
  return span;
}

// Returns whether the node only rearranges or selects elements of its first input.
bool step_back(Points& points, const Node& node, const std::string& value, const GraphIndex& index,
               const ValueShapes& shapes) {
  if (is_reshaping(node)) return true;
  const Shape& whole = shapes.at(node.inputs[0]);
  if (node.is("Transpose")) {
    const Ints perm = perm_of(node, whole.size());
    move(points, shapes.at(value), whole, [&](const Ints& at) {
      Ints before(at.size());
      for (size_t axis = 0; axis < at.size(); ++axis) before[perm[axis]] = at[axis];
      return before;
    });
    return true;
  }
  const auto span = part_read(node, value, index, shapes);
  if (!span) return false;
  Shape part = whole;
  part[span->axis] = span->end - span->start;
  move(points, part, whole, [&](Ints at) {
    at[span->axis] += span->start;
    return at;
  });
  return true;
}

}  // namespace

std::optional<std::pair<float, std::string>> scaling_by(const Node& node, const GraphIndex& index) {
  if (!node.is("Mul") && !node.is("Div")) return std::nullopt;
  if (const auto factor = scalar_of(node.inputs[1], index)) {
    return std::pair(node.is("Mul") ? *factor : 1 / *factor, node.inputs[0]);
  }
  const auto factor = node.is("Mul") ? scalar_of(node.inputs[0], index) : std::nullopt;
  return factor ? std::optional(std::pair(*factor, node.inputs[1])) : std::nullopt;
}

std::optional<Rows> rows_behind(const std::string& operand, bool swapped, const HeadSizes& sizes,
                                const GraphIndex& index, const ValueShapes& shapes) {
  Points points = points_of(sizes, swapped);
  std::optional<Rows> earliest;
  float scale = 1;
  for (std::string value = operand; shapes.contains(value);) {
    if (auto rows = layout_of(value, shapes.at(value), points, sizes)) {
      rows->scale = scale;
      earliest = rows;
    }
    const Node* node = index.producer(value);
    if (!node || !node->has_input(0) || !shapes.contains(node->inputs[0])) break;
    if (const auto scaling = scaling_by(*node, index)) {
      scale *= scaling->first;
      value = scaling->second;
    } else if (step_back(points, *node, value, index, shapes)) {
      value = node->inputs[0];
    } else {
      break;
    }
  }
  return earliest;
}

std::optional<Rows> rows_ahead(const std::string& result, int64_t batch, const HeadSizes& sizes,
                               const GraphIndex& index, const ValueShapes& shapes) {
  Points points = points_of(sizes, false);
  std::optional<Rows> last;
  for (std::string value = result;;) {
    const Shape& shape = shapes.at(value);
    if (const auto rows = layout_of(value, shape, points, sizes); rows && rows->batch == batch) {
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
    const Ints perm = perm_of(**next, shape.size());
    move(points, shape, shapes.at(value), [&](const Ints& at) {
      Ints after;
      for (int64_t axis : perm) after.push_back(at[axis]);
      return after;
    });
  }
}

bool unflatten_products(Model& model, const ValueShapes& shapes) {
  const Graph source = model.graph;
  const GraphIndex index(source);
  Builder build(model);
  bool changed = false;
  for (const Node& node : source.nodes) {
    const Node* product = node.is("Reshape") ? index.producer(node.inputs[0]) : nullptr;
    if (!product || index.sole_reader(node.inputs[0]) != &node) continue;
    std::optional<Linear> linear = linear_making(node.inputs[0], index);
    if (product->is("Gemm") && product->get<int64_t>("transA", 0) == 0 &&
        product->get<float>("alpha", 1) == 1 && product->get<float>("beta", 1) == 1) {
      linear = {product, index.constant(product->inputs[1]),
                product->has_input(2) ? index.constant(product->inputs[2]) : nullptr};
      if (product->has_input(2) && (!linear->bias || linear->bias->rank() != 1)) continue;
    }
    if (!linear || !linear->weight || linear->weight->dtype() != DType::f32) continue;
    const Node* flatten = index.producer(linear->product->inputs[0]);
    if (!flatten || !is_reshaping(*flatten) || !shapes.contains(flatten->inputs[0]) ||
        !shapes.contains(node.outputs[0])) {
      continue;
    }
    const Shape& before = shapes.at(flatten->inputs[0]);
    const Shape& flat = shapes.at(flatten->outputs[0]);
    const Shape& after = shapes.at(node.outputs[0]);
    if (flat.size() != 2 || after.size() != 3 || before.size() < 3 || before[0] != after[0] ||
        flat[0] != after[0] * after[1]) {
      continue;
    }
    const std::string rows = before.size() == 3 && before[2] == flat[1]
                                 ? flatten->inputs[0]
                                 : build.reshape(flatten->inputs[0], {0, -1, flat[1]});
    const bool turned = linear->product->get<int64_t>("transB", 0) != 0;
    const Tensor weight = turned ? transposed(*linear->weight) : *linear->weight;
    std::string sum = build.redefine(node.outputs[0]);
    const std::string own = linear->bias ? build.fresh("MatMul") : sum;
    build.append(
        {"MatMul", {rows, build.constant("weight", weight)}, {own}, {}, linear->product->name});
    if (linear->bias) build.node("Add", {own, build.constant("bias", *linear->bias)}, {}, sum);
    changed = true;
  }
  if (changed) build.finish();
  return changed;
}

}  // namespace burnish
