#include "burnish/formats/xla/idioms.h"

#include <algorithm>
#include <cmath>
#include "burnish/ir/operators.h"

// Reductions keep their axes and count them from the last, so a pattern holds at any rank.

namespace burnish::xla {
namespace {

// Integers up to here multiply without overflow, and doubles hold them exactly.
constexpr double kSafeInteger = 32'767;
constexpr int64_t kWidestNorm = 1 << 24;

Ints reduced_axes(const Builder& builder, const Node& reduction) {
  return builder.constant_of(reduction.inputs[1])->to_ints();
}

// The axis, if `name` is that reduction of x along a single one.
std::optional<int64_t> axis_of(const Builder& builder, const std::string& name, const char* op,
                               const std::string& x) {
  const Node* node = builder.producer(name, op);
  if (!node || node->inputs[0] != x) return std::nullopt;
  const Ints axes = reduced_axes(builder, *node);
  return axes.size() == 1 ? std::optional(axes[0]) : std::nullopt;
}

bool is_square(const Builder& builder, const std::string& name, const std::string& x) {
  const Node* node = builder.producer(name, "Mul");
  return node && node->inputs == Inputs{x, x};
}

bool is_mean_square(const Builder& builder, const std::string& name, const std::string& x) {
  const Node* mean = builder.producer(name, "ReduceMean");
  return mean && reduced_axes(builder, *mean) == Ints{-1} && is_square(builder, mean->inputs[0], x);
}

// mean((x - m)^2), or mean(x^2) - m^2, perhaps held above zero.
bool is_variance(const Builder& builder, std::string name, const Node& centred) {
  if (is_mean_square(builder, name, centred.outputs[0])) return true;
  if (const Node* held = builder.producer(name, "Relu")) name = held->inputs[0];
  const Node* difference = builder.producer(name, "Sub");
  return difference && is_mean_square(builder, difference->inputs[0], centred.inputs[0]) &&
         is_square(builder, difference->inputs[1], centred.inputs[1]);
}

// The epsilon, if `name` is sqrt(variance + epsilon) of the centred value.
std::optional<double> epsilon_of(const Builder& builder, const std::string& name,
                                 const Node& centred) {
  const Node* root = builder.producer(name, "Sqrt");
  const Node* sum = root ? builder.producer(root->inputs[0], "Add") : nullptr;
  if (!sum) return std::nullopt;
  const size_t side = builder.number_of(sum->inputs[0]) ? 1 : 0;
  if (!is_variance(builder, sum->inputs[side], centred)) return std::nullopt;
  return builder.number_of(sum->inputs[1 - side]);
}

}  // namespace

Idioms::Found Idioms::folded(const std::string& op, const Inputs& inputs, DType dtype,
                             DType result) {
  std::vector<double> numbers;
  size_t rank = 0;
  for (const std::string& input : inputs) {
    const auto number = builder_.number_of(input);
    if (!number || (!is_float(dtype) && std::abs(*number) > kSafeInteger)) return std::nullopt;
    numbers.push_back(*number);
    rank = std::max(rank, builder_.constant_of(input)->rank());
  }
  if (!is_float(dtype) && (op == "Div" || op == "Pow" || dtype == DType::u64)) return std::nullopt;
  const auto value = evaluate_operator(op, numbers);
  if (!value) return std::nullopt;
  return builder_.constant(Tensor::scalar(*value).cast(result).reshaped(Shape(rank, 1)));
}

Idioms::Found Idioms::clamp(const std::string& op, const std::string& x, const std::string& bound) {
  const auto number = builder_.number_of(bound);
  if (!number || builder_.constant_of(bound)->rank() > 0) return std::nullopt;
  if (*number == (op == "Max" ? -INFINITY : INFINITY)) return x;
  if (op == "Max" && *number == 0) return builder_.add("Relu", {x});
  const Node* relu = builder_.producer(x, "Relu");
  if (op != "Min" || !relu || !(*number > 0)) return std::nullopt;
  return builder_.add("Clip", {relu->inputs[0], builder_.number(0, DType::f32), bound});
}

Idioms::Found Idioms::mean(const std::string& sum, const std::string& count) {
  const auto number = builder_.number_of(count);
  if (!number) return std::nullopt;
  if (const Node* scaled = builder_.producer(sum, "Mul")) {
    const bool pooled = builder_.producer(scaled->inputs[0], "AveragePool") != nullptr;
    if (pooled && builder_.number_of(scaled->inputs[1]) == number) return scaled->inputs[0];
  }
  const Node* node = builder_.producer(sum, "ReduceSum");
  if (!node || !counts_.contains(sum) || static_cast<double>(counts_[sum]) != *number) {
    return std::nullopt;
  }
  std::string name = builder_.add("ReduceMean", node->inputs);
  counts_[name] = int64_t{counts_[sum]};
  return name;
}

// exp(s) / sum(exp(s)) and s - log(sum(exp(s))), where s = x - max(x).
Idioms::Found Idioms::softmax(const std::string& op, const Inputs& inputs) {
  const Node* log = builder_.producer(inputs[1], "Log");
  if (op == "Sub" && !log) return std::nullopt;
  const std::string& total = op == "Sub" ? log->inputs[0] : inputs[1];
  const Node* sum = builder_.producer(total, "ReduceSum");
  const Node* exp = sum ? builder_.producer(sum->inputs[0], "Exp") : nullptr;
  if (!exp || inputs[0] != (op == "Sub" ? exp->inputs[0] : exp->outputs[0])) return std::nullopt;
  const Node* shifted = builder_.producer(exp->inputs[0], "Sub");
  const auto axis = axis_of(builder_, total, "ReduceSum", exp->outputs[0]);
  if (!shifted || !axis) return std::nullopt;
  const std::string& x = shifted->inputs[0];
  if (axis_of(builder_, shifted->inputs[1], "ReduceMax", x) != axis) return std::nullopt;
  return builder_.add(op == "Sub" ? "LogSoftmax" : "Softmax", {x}, {{"axis", *axis}});
}

// (x - mean) / deviation, or (x - mean) * (1 / deviation), which may carry one more factor.
Idioms::Found Idioms::layer_norm(const std::string& op, const Inputs& inputs) {
  const Node* centred = builder_.producer(inputs[0], "Sub");
  if (!centred || axis_of(builder_, centred->inputs[1], "ReduceMean", centred->inputs[0]) != -1) {
    return std::nullopt;
  }
  std::string deviation = inputs[1];
  std::string factor;
  if (op == "Mul") {
    if (const Node* product = builder_.producer(deviation, "Mul")) {
      const size_t side = builder_.producer(product->inputs[0], "Reciprocal") ? 0 : 1;
      deviation = product->inputs[side];
      factor = product->inputs[1 - side];
    }
    const Node* reciprocal = builder_.producer(deviation, "Reciprocal");
    if (!reciprocal) return std::nullopt;
    deviation = reciprocal->inputs[0];
  }
  const auto epsilon = epsilon_of(builder_, deviation, *centred);
  const int64_t width = counts_.at(centred->inputs[1]);
  if (!epsilon || width > kWidestNorm) return std::nullopt;
  const auto ones = Tensor::of({width}, std::vector<float>(static_cast<size_t>(width), 1));
  const std::string norm =
      builder_.add("LayerNormalization", {centred->inputs[0], builder_.constant(ones)},
                   {{"axis", int64_t{-1}}, {"epsilon", static_cast<float>(*epsilon)}});
  counts_[norm] = width;
  return factor.empty() ? norm : add("Mul", {norm, factor}, DType::f32, DType::f32);
}

// A layer norm takes in the scale and the bias that follow it.
Idioms::Found Idioms::affine_norm(const std::string& op, const std::string& norm,
                                  const std::string& vector) {
  const Node* node = builder_.producer(norm, "LayerNormalization");
  const Tensor* values = builder_.constant_of(vector);
  if (!node || node->inputs.size() > 2 || !values || values->shape() != Shape{counts_.at(norm)}) {
    return std::nullopt;
  }
  Inputs inputs = node->inputs;
  if (op == "Add") {
    inputs.push_back(vector);
  } else {
    auto scale = builder_.constant_of(inputs[1])->to_floats();
    std::ranges::transform(scale, values->to_floats(), scale.begin(), std::multiplies());
    inputs[1] = builder_.constant(Tensor::of(values->shape(), scale), vector);
  }
  std::string name = builder_.add(node->op, inputs, node->attributes);
  counts_[name] = values->shape()[0];
  return name;
}

Idioms::Found Idioms::float_idiom(const std::string& op, const Inputs& inputs) {
  Found found;
  for (const Inputs& pair : {inputs, Inputs{inputs[1], inputs[0]}}) {
    if (!found && (op == "Max" || op == "Min")) found = clamp(op, pair[0], pair[1]);
    if (!found && (op == "Mul" || op == "Add")) found = affine_norm(op, pair[0], pair[1]);
    if (!found && op == "Mul") found = layer_norm(op, pair);
  }
  if (!found && op == "Div") found = mean(inputs[0], inputs[1]);
  if (!found && op == "Div") found = layer_norm(op, inputs);
  if (!found && (op == "Div" || op == "Sub")) found = softmax(op, inputs);
  // As a sum, a batch norm's mean folds into the layer before it.
  const Tensor* constant = builder_.constant_of(inputs[1]);
  if (!found && op == "Sub" && constant && constant->size() > 1) {
    found = builder_.add("Add", {inputs[0], builder_.add("Neg", {inputs[1]})});
  }
  return found;
}

std::string Idioms::add(const std::string& op, const Inputs& inputs, DType dtype, DType result) {
  if (auto name = folded(op, inputs, dtype, result)) return *name;
  if (dtype != DType::f32 && dtype != DType::boolean) return builder_.add(op, inputs);
  if (dtype == DType::f32 && inputs.size() == 2) {
    if (auto name = float_idiom(op, inputs)) return *name;
  }
  return curves_.add(op, inputs);
}

}  // namespace burnish::xla
