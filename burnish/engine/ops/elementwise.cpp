// Operators with several inputs that are broadcast together.

#include <cmath>
#include <map>

#include "burnish/engine/ops/ops.h"
#include "burnish/engine/ops/walk.h"

namespace burnish::engine {
namespace {

// Shorter rows are left to a walk, which joins them.
constexpr size_t kLeastStagedWidth = 16;

template <typename In, typename Out, typename Function>
BinaryLoop binary_loop(Function /*function*/) {
  return [](const void* left, size_t left_step, const void* right, size_t right_step, void* result,
            size_t count) {
    const auto* a = static_cast<const In*>(left);
    const auto* b = static_cast<const In*>(right);
    auto* __restrict out = static_cast<Out*>(result);
    const auto apply = [](In x, In y) { return static_cast<Out>(Function()(x, y)); };
    if (left_step == 0) {
      for (size_t i = 0; i < count; ++i) out[i] = apply(*a, b[i * right_step]);
    } else if (right_step == 0) {
      for (size_t i = 0; i < count; ++i) out[i] = apply(a[i], *b);
    } else {
      for (size_t i = 0; i < count; ++i) out[i] = apply(a[i], b[i]);
    }
  };
}

// Whether its rows are the result's, or repeat along the result's first axes.
bool repeats_by_row(const Dims& operand, const Dims& result) {
  size_t place = 2;
  while (place <= operand.size() && operand.from_end(place) == result.from_end(place)) ++place;
  return place > operand.size() || operand.count(0, operand.size() - place + 1) == 1;
}

Value combine(Call& call, BinaryLoop loop, DType dtype, const Value& a, const Value& b) {
  const Dims dims = broadcast(a.dims(), b.dims());
  if (dims.count() == 0) return call.make(dtype, dims);
  const auto width = static_cast<size_t>(dims.from_end(1));
  const bool joins = a.is_pending() || b.is_pending() || width >= kLeastStagedWidth;
  if (dtype == DType::f32 && joins && repeats_by_row(a.dims(), dims) &&
      repeats_by_row(b.dims(), dims)) {
    const size_t a_step = a.width() == width ? 1 : 0;
    const size_t b_step = b.width() == width ? 1 : 0;
    return call.stage().add(dtype, dims, dims.count() / width, {a, a.rows()}, {b, b.rows()},
                            [=](const void* left, const void* right, void* out) {
                              loop(left, a_step, right, b_step, out, width);
                            });
  }
  const std::byte* left = call.data(a);
  const std::byte* right = call.data(b);
  Value result = call.make(dtype, dims);
  std::byte* out = call.data(result);
  const Walk walk(
      dims, {broadcast_strides(a.dims(), dims.size()), broadcast_strides(b.dims(), dims.size())});
  const auto size = static_cast<int64_t>(element_bytes(a.dtype()));
  const auto other_size = static_cast<int64_t>(element_bytes(b.dtype()));
  const size_t line_bytes = walk.length() * element_bytes(dtype);
  walk.each_line(call, result.bytes(), [&](size_t line, const Walk::Offsets& at) {
    loop(left + at[0] * size, static_cast<size_t>(walk.step(0)), right + at[1] * other_size,
         static_cast<size_t>(walk.step(1)), out + line * line_bytes, walk.length());
  });
  return result;
}

template <typename T>
BinaryLoop loop_of(Binary op, const FloatKernels& floats) {
  if (op == Binary::min) return binary_loop<T, T>([](T a, T b) { return lesser_of(a, b); });
  if (op == Binary::max) return binary_loop<T, T>([](T a, T b) { return greater_of(a, b); });
  if constexpr (std::is_same_v<T, float>) {
    return op == Binary::add   ? floats.add
           : op == Binary::sub ? floats.subtract
           : op == Binary::mul ? floats.multiply
                               : floats.divide;
  } else {
    if (op == Binary::add)
      return binary_loop<T, T>([](T a, T b) { return wrapping(a) + wrapping(b); });
    if (op == Binary::sub)
      return binary_loop<T, T>([](T a, T b) { return wrapping(a) - wrapping(b); });
    if (op == Binary::mul)
      return binary_loop<T, T>([](T a, T b) { return wrapping(a) * wrapping(b); });
    return binary_loop<T, T>([](T a, T b) { return b == -1 ? 0 - wrapping(a) : wrapping(a / b); });
  }
}

template <typename T>
BinaryLoop comparison_of(const std::string& op) {
  if (op == "Less") return binary_loop<T, uint8_t>(std::less<T>());
  if (op == "LessOrEqual") return binary_loop<T, uint8_t>(std::less_equal<T>());
  if (op == "Greater") return binary_loop<T, uint8_t>(std::greater<T>());
  if (op == "GreaterOrEqual") return binary_loop<T, uint8_t>(std::greater_equal<T>());
  return binary_loop<T, uint8_t>(std::equal_to<T>());
}

BinaryLoop logic_of(const std::string& op) {
  using Byte = uint8_t;
  if (op == "And")
    return binary_loop<Byte, Byte>([](Byte a, Byte b) { return (a != 0) & (b != 0); });
  if (op == "Or") return binary_loop<Byte, Byte>([](Byte a, Byte b) { return (a | b) != 0; });
  if (op == "Xor") return binary_loop<Byte, Byte>([](Byte a, Byte b) { return !a != !b; });
  return binary_loop<Byte, Byte>(std::equal_to<Byte>());
}

Value selected(Call& call, Inputs in) {
  const Dims dims = broadcast(broadcast(in[0].dims(), in[1].dims()), in[2].dims());
  Value result = call.make(in[1].dtype(), dims);
  if (dims.count() == 0) return result;
  const auto strides = [&](size_t i) { return broadcast_strides(in[i].dims(), dims.size()); };
  const Walk walk(dims, {strides(0), strides(1), strides(2)});
  with_width(result.dtype(), [&]<typename T>(T) {
    const auto* conditions = call.data<uint8_t>(in[0]);
    const T* sources[] = {call.data<T>(in[1]), call.data<T>(in[2])};
    T* out = call.data<T>(result);
    walk.each_line(call, result.bytes(), [&](size_t line, Walk::Offsets at) {
      const Walk::Offsets steps = {walk.step(0), walk.step(1), walk.step(2)};
      for (T *to = out + line * walk.length(), *end = to + walk.length(); to < end; ++to) {
        const T yes = sources[0][at[1]];
        const T no = sources[1][at[2]];
        *to = conditions[at[0]] != 0 ? yes : no;
        at = {at[0] + steps[0], at[1] + steps[1], at[2] + steps[2]};
      }
    });
  });
  return result;
}

}  // namespace

Value arithmetic(Call& call, Binary op, const Value& a, const Value& b) {
  for (size_t i = 0; op == Binary::div && b.dtype() != DType::f32 && i < b.count(); ++i) {
    if (call.integer(b, i) == 0) fail("an integer is divided by zero.");
  }
  const BinaryLoop loop =
      with_number(a.dtype(), [&]<typename T>(T) { return loop_of<T>(op, call.floats()); });
  return combine(call, loop, a.dtype(), a, b);
}

MaybePrepared prepare_arithmetic(const Setup& setup) {
  const std::map<std::string, Binary> ops = {
      {"Add", Binary::add}, {"Sum", Binary::add}, {"Sub", Binary::sub}, {"Mul", Binary::mul},
      {"Div", Binary::div}, {"Min", Binary::min}, {"Max", Binary::max}};
  return one_output(setup.types[0], [op = ops.at(setup.node.op)](Call& call, Inputs in) {
    Value result = in[0];
    for (const Value& next : in.subspan(1)) result = arithmetic(call, op, result, next);
    return result;
  });
}

MaybePrepared prepare_comparison(const Setup& setup) {
  const std::string& op = setup.node.op;
  const BinaryLoop loop =
      element_bytes(setup.types[0]) == 1
          ? logic_of(op)
          : with_number(setup.types[0], [&]<typename T>(T) { return comparison_of<T>(op); });
  return one_output(DType::boolean, [loop](Call& call, Inputs in) {
    return combine(call, loop, DType::boolean, in[0], in[1]);
  });
}

MaybePrepared prepare_power(const Setup& setup) {
  const Tensor* exponent = setup.constants[1];
  if (exponent && exponent->size() == 1 && exponent->to_doubles()[0] == 2) {
    return one_output(DType::f32, [](Call& call, Inputs in) {
      return arithmetic(call, Binary::mul, in[0], in[0]).with_rank(in[1].rank());
    });
  }
  if (setup.types[1] != DType::f32) return std::nullopt;
  const BinaryLoop loop =
      binary_loop<float, float>([](float a, float b) { return std::pow(a, b); });
  return one_output(DType::f32, [loop](Call& call, Inputs in) {
    return combine(call, loop, DType::f32, in[0], in[1]);
  });
}

MaybePrepared prepare_clip(const Setup& setup) {
  return one_output(setup.types[0], [](Call& call, Inputs in) {
    const Value low = in[1] ? arithmetic(call, Binary::max, in[0], in[1].reshaped({})) : in[0];
    return in[2] ? arithmetic(call, Binary::min, low, in[2].reshaped({})) : low;
  });
}

MaybePrepared prepare_where(const Setup& setup) { return one_output(setup.types[1], selected); }

MaybePrepared prepare_batch_norm(const Setup& setup) {
  std::vector<std::vector<float>> lists;
  for (const Tensor* own : std::span(setup.constants).subspan(1)) {
    if (!own || own->rank() != 1 || own->shape() != setup.constants[1]->shape())
      return std::nullopt;
    lists.push_back(own->to_floats());
  }
  if (setup.integer("training_mode", 0) != 0) return std::nullopt;
  std::vector<float> gains = lists[0];
  const auto epsilon = setup.node.get<float>("epsilon", 1e-5F);
  for (size_t i = 0; i < gains.size(); ++i) gains[i] /= std::sqrt(lists[3][i] + epsilon);
  const auto run = [gains, shifts = lists[1], means = lists[2]](Call& call, Inputs in) {
    if (in[0].rank() < 2 || in[0].dims()[1] != std::ssize(gains))
      fail("the shape {} does not have {} channels.", to_string(in[0].dims()), gains.size());
    Dims dims = {std::ssize(gains)};
    while (dims.size() + 1 < in[0].rank()) dims.push_back(1);
    const auto with = [&](Binary op, const Value& x, const std::vector<float>& numbers) {
      return arithmetic(call, op, x, call.view(DType::f32, dims, numbers.data()));
    };
    return with(Binary::add, with(Binary::mul, with(Binary::sub, in[0], means), gains), shifts);
  };
  return one_output(DType::f32, run, {1, 2, 3, 4});
}

}  // namespace burnish::engine
