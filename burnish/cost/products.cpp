#include "burnish/cost/products.h"

#include <algorithm>
#include <array>
#include <stdexcept>

#include "burnish/base/checked.h"
#include "burnish/cost/einsum.h"
#include "burnish/ir/builder.h"

namespace burnish {
namespace {

using Products = std::vector<Product>;

constexpr size_t kNoBias = SIZE_MAX;

// A node's shapes. A missing input, shape or axis throws std::out_of_range.
struct Operands {
  const Node& node;
  const ShapeOf& shape_of;

  const Shape& of(const std::string& value) const {
    if (const Shape* shape = shape_of(value)) return *shape;
    throw std::out_of_range(value);
  }
  const Shape& in(size_t i) const { return of(node.inputs.at(i)); }
  const Shape& out() const { return of(node.outputs.at(0)); }
  int64_t integer(std::string_view key) const { return node.get<int64_t>(key, 0); }
  // Zero if the optional input is left out.
  int64_t optional_size(size_t i, size_t axis) const {
    return node.has_input(i) ? in(i).at(axis) : 0;
  }
};

int64_t from_end(const Shape& shape, size_t back) { return shape.at(shape.size() - back); }

int64_t without_axis(Shape shape, int64_t axis) {
  shape.at(static_cast<size_t>(axis)) = 1;
  return element_count(shape);
}

Products convolution(const Operands& a, Product product) {
  product.multiplications =
      checked_mul(element_count(a.out()), without_axis(a.in(product.right[0]), 0));
  return {product};
}

Products transposed_convolution(const Operands& a, Product product) {
  product.multiplications = checked_mul(element_count(a.in(0)), without_axis(a.in(1), 0));
  return {product};
}

Products matrix_product(const Operands& a, Product product) {
  const Shape& left = a.in(0);
  int64_t depth = from_end(left, 1);
  if (a.integer("transA") != 0 && left.size() > 1) {
    depth = a.integer("transBatchA") != 0 ? left[0] : from_end(left, 2);
  }
  product.multiplications = checked_mul(element_count(a.out()), depth);
  return {product};
}

Products packed_product(const Operands& a, Product product) {
  constexpr int64_t kInt8Level = 4;
  product.right_bits = static_cast<int>(std::clamp<int64_t>(a.node.get<int64_t>("bits", 4), 1, 8));
  product.left_bits = a.integer("accuracy_level") == kInt8Level ? 8 : 0;
  product.packed_weights = element_count({a.integer("K"), a.integer("N")});
  return matrix_product(a, product);
}

// Each step multiplies by every weight once, in each direction.
Products recurrent(const Operands& a, Product product) {
  product.right = {1, 2};
  product.multiplications = checked_mul(
      without_axis(a.in(0), 2), checked_add(element_count(a.in(1)), element_count(a.in(2))));
  return {product};
}

Products einsum(const Operands& a, Product product) {
  std::vector<Shape> shapes;
  for (const std::string& input : a.node.inputs) shapes.push_back(a.of(input));
  Products products;
  for (const int64_t count : einsum_steps(a.node.get<std::string>("equation", ""), shapes)) {
    product.multiplications = count;
    products.push_back(product);
    product.left.reset();
    product.part = strf("operand {}", ++product.right[0]);
  }
  return products;
}

// Queries by keys, and weights by values: both run over the keys, masked or not.
Product scores(const Operands& a, int64_t query_elements, int64_t keys, int64_t past) {
  return {
      checked_mul(checked_add(query_elements, element_count(a.out())), checked_add(keys, past))};
}

Products attention(const Operands& a, Product product) {
  product.multiplications =
      scores(a, element_count(a.in(0)), from_end(a.in(1), 2), a.optional_size(4, 2))
          .multiplications;
  return {product};
}

// One weight projects the input to queries, keys and values.
Products projecting_attention(const Operands& a, Product product) {
  const int64_t tokens = without_axis(a.in(0), 2);
  product.multiplications = checked_mul(tokens, element_count(a.in(1)));
  const int64_t query_width = (a.in(1).at(1) - from_end(a.out(), 1)) / 2;
  Product rest = scores(a, element_count({tokens, query_width}), a.in(0).at(1),
                        a.optional_size(a.node.op == "QAttention" ? 8 : 4, 3));
  rest.part = "scores";
  return {product, rest};
}

// Without a key, the query holds all three. A key of four axes has its heads before its length.
Products multi_head_attention(const Operands& a, Product product) {
  const bool packed = !a.node.has_input(1);
  const Shape& key = a.in(packed ? 0 : 1);
  const bool grouped = a.node.op == "GroupQueryAttention";
  product.right = {packed ? size_t{0} : size_t{1}};
  product.multiplications =
      scores(a, element_count(packed ? a.out() : a.in(0)), key.at(key.size() == 4 ? 2 : 1),
             a.optional_size(grouped ? 3 : 6, 2))
          .multiplications;
  return {product};
}

Products xla_dot(const Operands& a, Product product) {
  product.multiplications = element_count(a.out());
  for (const int64_t axis : a.node.get<Ints>("contracting", {})) {
    product.multiplications =
        checked_mul(product.multiplications, a.in(0).at(static_cast<size_t>(axis)));
  }
  return {product};
}

// Along an axis whose input is dilated, as in a transposed convolution, the holes do not count.
Products xla_convolution(const Operands& a, Product product) {
  Shape positions = a.out();
  const Ints from = a.node.get<Ints>("dilated_input_axes", {});
  const Ints to = a.node.get<Ints>("dilated_output_axes", {});
  for (size_t i = 0; i < from.size(); ++i) {
    int64_t& size = positions.at(static_cast<size_t>(to.at(i)));
    size = std::min(size, a.in(0).at(static_cast<size_t>(from[i])));
  }
  product.multiplications =
      checked_mul(element_count(positions), without_axis(a.in(1), a.integer("filter_axis")));
  return {product};
}

struct Rule {
  std::string_view domain;
  std::string_view op;
  Products (*count)(const Operands&, Product);
  size_t right = 1;
  size_t bias = kNoBias;
  int left_bits = 0;  // of an operator that quantizes its own input
};

constexpr std::string_view kOrt = "com.microsoft";

constexpr auto kRules = std::to_array<Rule>({
    {"", "Conv", convolution, 1, 2},
    {"", "ConvInteger", convolution},
    {"", "QLinearConv", convolution, 3, 8},
    {"", "DeformConv", convolution, 1, 3},
    {"", "ConvTranspose", transposed_convolution, 1, 2},
    {"", "MatMul", matrix_product},
    {"", "MatMulInteger", matrix_product},
    {"", "QLinearMatMul", matrix_product, 3},
    {"", "Gemm", matrix_product, 1, 2},
    {"", "Einsum", einsum},
    {"", "LSTM", recurrent, 1, 3},
    {"", "GRU", recurrent, 1, 3},
    {"", "RNN", recurrent, 1, 3},
    {"", "Attention", attention},
    {kOrt, "FusedConv", convolution, 1, 2},
    {kOrt, "NhwcConv", convolution, 1, 2},
    {kOrt, "NhwcFusedConv", convolution, 1, 2},
    {kOrt, "QLinearConv", convolution, 3, 8},
    {kOrt, "FusedMatMul", matrix_product},
    {kOrt, "FusedGemm", matrix_product, 1, 2},
    {kOrt, "GemmFastGelu", matrix_product, 1, 2},
    {kOrt, "QGemm", matrix_product, 3, 6},
    {kOrt, "MatMulInteger16", matrix_product},
    {kOrt, "MatMulIntegerToFloat", matrix_product, 1, 6},
    {kOrt, "DynamicQuantizeMatMul", matrix_product, 1, 4, 8},
    {kOrt, "MatMulNBits", packed_product, 1, 5},
    {kOrt, "MatMulBnb4", packed_product},
    {kOrt, "DynamicQuantizeLSTM", recurrent, 1, 3, 8},
    {kOrt, "Attention", projecting_attention, 1, 2},
    {kOrt, "QAttention", projecting_attention, 1, 2},
    {kOrt, "MultiHeadAttention", multi_head_attention, 1, 3},
    {kOrt, "GroupQueryAttention", multi_head_attention},
    {"xla", "dot", xla_dot},
    {"xla", "convolution", xla_convolution},
});

const Rule* rule_for(const Node& node) {
  const auto found = std::ranges::find_if(
      kRules, [&](const Rule& rule) { return rule.op == node.op && rule.domain == node.domain; });
  return found == kRules.end() ? nullptr : &*found;
}

}  // namespace

bool has_product_rule(const Node& node) { return rule_for(node) != nullptr; }

std::optional<Products> products_of(const Node& node, const ShapeOf& shape_of) {
  const Rule* rule = rule_for(node);
  if (!rule) return std::nullopt;
  Product product{.left = 0, .right = {rule->right}, .left_bits = rule->left_bits};
  if (node.has_input(rule->bias)) product.bias = rule->bias;
  try {
    return rule->count({node, shape_of}, product);
  } catch (const std::out_of_range&) {
    return std::nullopt;
  }
}

}  // namespace burnish
