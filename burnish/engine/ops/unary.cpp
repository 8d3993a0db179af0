// Operators that make each element from one other.

#include <cmath>
#include <limits>
#include <map>

#include "burnish/engine/ops/ops.h"
#include "burnish/engine/ops/walk.h"

namespace burnish::engine {
namespace {

using UnaryLoop = void (*)(const void* x, void* out, size_t count);

template <typename In, typename Out, typename Function>
UnaryLoop unary_loop(Function /*function*/) {
  return [](const void* x, void* result, size_t count) {
    auto* __restrict out = static_cast<Out*>(result);
    for (size_t i = 0; i < count; ++i)
      out[i] = static_cast<Out>(Function()(static_cast<const In*>(x)[i]));
  };
}

template <typename Function>
UnaryLoop float_loop(Function function) {
  return unary_loop<float, float>(function);
}

// `loop(x, out, count)`. A small value that waits for nothing is done at once, so that it does not
// part the operations in the stage.
template <typename Loop>
Value mapped(Call& call, const Value& x, DType dtype, const Loop& loop) {
  constexpr size_t kLeastStagedWidth = 16;
  const size_t width = x.width();
  if (x.is_pending() || (width >= kLeastStagedWidth && dtype == DType::f32)) {
    return call.stage().add(
        dtype, x.dims(), x.rows(), {x, x.rows()}, {},
        [=](const void* row, const void*, void* out) { loop(row, out, width); });
  }
  Value result = call.make(dtype, x.dims());
  const std::byte* from = call.data(x);
  std::byte* to = call.data(result);
  call.spread(x.count(), x.bytes(), [&](size_t first, size_t end) {
    loop(from + first * element_bytes(x.dtype()), to + first * element_bytes(dtype), end - first);
  });
  return result;
}

Prepared mapping(DType dtype, UnaryLoop loop) {
  return one_output(dtype, [=](Call& call, Inputs in) { return mapped(call, in[0], dtype, loop); });
}

// A float that no integer holds becomes the least one, as on x86.
template <typename Out, typename In>
Out converted(In value) {
  if constexpr (std::is_floating_point_v<In> && std::is_integral_v<Out>) {
    using Wide = std::conditional_t<sizeof(Out) == 8, int64_t, int32_t>;
    constexpr Wide kLeast = std::numeric_limits<Wide>::min();
    return static_cast<Out>(std::abs(value) < -static_cast<In>(kLeast) ? static_cast<Wide>(value)
                                                                       : kLeast);
  } else {
    return static_cast<Out>(value);
  }
}

UnaryLoop cast_loop(DType from, DType to) {
  return with_type(from, [&]<typename In>(In) {
    if (to == DType::boolean) return unary_loop<In, uint8_t>([](In x) { return x != 0; });
    return with_type(to, [&]<typename Out>(Out) {
      return unary_loop<In, Out>([](In x) { return converted<Out>(x); });
    });
  });
}

}  // namespace

Value activated(Call& call, Activation activation, const Value& x) {
  return mapped(
      call, x, DType::f32,
      [activate = call.floats().activate, activation](const void* row, void* out, size_t count) {
        activate(activation, static_cast<const float*>(row), static_cast<float*>(out), count);
      });
}

Value square_root(Call& call, const Value& x) {
  return mapped(call, x, DType::f32, float_loop([](float v) { return std::sqrt(v); }));
}

MaybePrepared prepare_unary(const Setup& setup) {
  const std::string& op = setup.node.op;
  if (op == "Not") return mapping(DType::boolean, unary_loop<uint8_t, uint8_t>(std::logical_not()));
  if (op == "IsNaN")
    return mapping(DType::boolean,
                   unary_loop<float, uint8_t>([](float x) { return std::isnan(x); }));
  if (op == "Neg" || op == "Abs") {
    return mapping(
        setup.types[0], with_number(setup.types[0], [&]<typename T>(T) {
          if (op == "Neg") return unary_loop<T, T>([](T x) { return -wrapping(x); });
          return unary_loop<T, T>([](T x) { return x <= 0 ? 0 - wrapping(x) : wrapping(x); });
        }));
  }
  if (op == "Sqrt")
    return one_output(DType::f32, [](Call& call, Inputs in) { return square_root(call, in[0]); });
  const std::map<std::string, UnaryLoop> loops = {
      {"Ceil", float_loop([](float x) { return std::ceil(x); })},
      {"Cos", float_loop([](float x) { return std::cos(x); })},
      {"Erf", float_loop([](float x) { return std::erf(x); })},
      {"Exp", float_loop([](float x) { return std::exp(x); })},
      {"Floor", float_loop([](float x) { return std::floor(x); })},
      {"Log", float_loop([](float x) { return std::log(x); })},
      {"Reciprocal", float_loop([](float x) { return 1 / x; })},
      {"Sin", float_loop([](float x) { return std::sin(x); })}};
  return mapping(DType::f32, loops.at(op));
}

std::optional<Activation> activation_named(const std::string& op, const Node& node) {
  const bool by_tanh = node.get<std::string>("approximate", "none") == "tanh";
  const std::map<std::string, Activation> kinds = {
      {"Gelu", by_tanh ? Activation::gelu_tanh : Activation::gelu},
      {"HardSwish", Activation::hard_swish},
      {"QuickGelu", Activation::quick_gelu},
      {"Relu", Activation::relu},
      {"Sigmoid", Activation::sigmoid},
      {"Silu", Activation::silu},
      {"Tanh", Activation::tanh}};
  return kinds.contains(op) ? std::optional(kinds.at(op)) : std::nullopt;
}

MaybePrepared prepare_activation(const Setup& setup) {
  const Node& node = setup.node;
  if (node.op == "LeakyRelu") {
    return one_output(DType::f32, [slope = node.get<float>("alpha", 0.01F)](Call& call, Inputs in) {
      return mapped(call, in[0], DType::f32, [slope](const void* row, void* out, size_t count) {
        const auto* x = static_cast<const float*>(row);
        std::transform(x, x + count, static_cast<float*>(out),
                       [&](float v) { return v * (v < 0 ? slope : 1); });
      });
    });
  }
  if (node.op == "HardSigmoid") {
    return one_output(DType::f32, [slope = node.get<float>("alpha", 0.2F),
                                   shift = node.get<float>("beta", 0.5F)](Call& call, Inputs in) {
      return mapped(call, in[0], DType::f32, [=](const void* row, void* out, size_t count) {
        const auto* x = static_cast<const float*>(row);
        std::transform(x, x + count, static_cast<float*>(out),
                       [&](float v) { return std::clamp(v * slope + shift, 0.0F, 1.0F); });
      });
    });
  }
  const auto rank = static_cast<size_t>(setup.integer("rank", 0));
  return one_output(DType::f32,
                    [kind = activation_named(node.op, node).value(), rank](Call& call, Inputs in) {
                      return activated(call, kind, in[0]).with_rank(rank);
                    });
}

MaybePrepared prepare_cast(const Setup& setup) {
  const auto to = static_cast<DType>(setup.integer("to", 0));
  if (element_bytes(to) == 0) return std::nullopt;
  if (to == setup.types[0]) return prepare_identity(setup);
  return mapping(to, cast_loop(setup.types[0], to));
}

}  // namespace burnish::engine
