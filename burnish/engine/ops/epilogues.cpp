// Epilogues, and the operators that are little else: Finish, Gate and Join.

#include "burnish/engine/matching.h"
#include "burnish/engine/ops/maps.h"
#include "burnish/engine/ops/ops.h"
#include "burnish/engine/ops/walk.h"

namespace burnish::engine {
namespace {

bool is_map_type(DType dtype) { return dtype == DType::f32 || dtype == DType::u8; }

std::optional<ByteGrid> grid_in(const Setup& setup, const std::string& prefix) {
  const auto scales = setup.node.get<std::vector<float>>(prefix + "scales", {1});
  const int64_t zero = setup.integer(prefix + "zero", 0);
  if (scales.empty() || zero < 0 || zero > 255) return std::nullopt;
  return ByteGrid{ChannelFloats(scales), static_cast<int>(zero)};
}

Dims broadcast_by(const Dims& dims, const ChannelFloats& floats) {
  return floats.count() > 1 ? broadcast(dims, {static_cast<int64_t>(floats.count())}) : dims;
}

Value expanded_map(Call& call, const Value& x, const Dims& dims) {
  if (!x || x.dims() == dims) return x;
  call.strips().flush();
  return expanded(call, x, dims);
}

const MapLayer& copying_layer() {
  static const SharedLayer kLayer = side_by_side();
  return *kLayer;
}

Prepared finishing(const Finisher& finisher, const ByteGrid& grid, std::string type,
                   std::vector<size_t> packed = {}) {
  const bool has_residual = packed.empty();
  const auto run = [=, layer = side_by_side(grid)](Call& call, Inputs in) {
    const Value x = expanded_map(call, in[0], broadcast_by(in[0].dims(), grid.scales));
    return finisher(call, *layer, {&x, 1}, x.dims(), has_residual ? in[1] : Value());
  };
  return map_output(finisher, std::move(type), run, std::move(packed));
}

}  // namespace

std::optional<Finisher> Finisher::of(const Setup& setup, DType residual) {
  const Node& node = setup.node;
  const auto grid = grid_in(setup, "residual_");
  const auto factors = node.get<std::vector<float>>("factors", {1});
  const int64_t zero = setup.integer("out_zero", -1);
  if (!grid || factors.empty() || zero < -1 || zero > 255 ||
      (residual != DType::undefined && !is_map_type(residual)))
    return std::nullopt;
  Epilogue own{.residual = *grid,
               .low = node.get<float>("low", -INFINITY),
               .high = node.get<float>("high", INFINITY),
               .factors = ChannelFloats(factors),
               .zero = static_cast<int>(zero)};
  const auto name = node.get<std::string>("activation", "");
  if (name == "Clip") {
    // Bytes end at their zero anyway.
    const bool is_free =
        own.low == 0 && own.high == INFINITY && zero == 0 && std::ranges::min(factors) > 0;
    own.bend = is_free ? Bend::none : Bend::clamp;
  } else if (name == "LeakyRelu") {
    own.bend = Bend::leaky;
  } else if (name == "HardSwish") {
    own.bend = Bend::hard_swish;
  } else if (!name.empty()) {
    own.activation = activation_named(name, node);
    if (!own.activation) return std::nullopt;
  }
  Finisher finisher;
  finisher.epilogue_ = std::make_shared<const Epilogue>(std::move(own));
  return finisher;
}

Value Finisher::operator()(Call& call, const MapLayer& layer, Inputs inputs, const Dims& dims,
                           const Value& residual) const {
  static const Epilogue kNothing;
  for (const Value& input : inputs) call.data(input);
  Dims whole = broadcast_by(dims, epilogue_->factors);
  if (residual) {
    call.data(residual);
    whole = broadcast_by(broadcast(whole, residual.dims()), epilogue_->residual.scales);
  }
  const Value other = expanded_map(call, residual, whole);
  if (whole == dims) return call.strips().add(layer, inputs, other, *epilogue_, dims);
  const Value own = expanded_map(call, call.strips().add(layer, inputs, {}, kNothing, dims), whole);
  return call.strips().add(copying_layer(), {&own, 1}, other, *epilogue_, whole);
}

MaybePrepared prepare_finish(const Setup& setup) {
  const auto finisher = Finisher::of(setup, setup.types[1]);
  const auto grid = grid_in(setup, "");
  if (!finisher || !grid || !is_map_type(setup.types[0])) return std::nullopt;
  return finishing(*finisher, *grid,
                   finisher->dtype() == DType::u8 ? "QuantizeLinear" : "DequantizeLinear");
}

MaybePrepared prepare_linear(const Setup& setup) {
  const auto grid = scalar_grid(setup.constants[1], setup.constants[2], setup.node.has_input(2));
  // Weights are better left to a runtime that folds them.
  if (!grid || setup.constants[0]) return std::nullopt;
  Node node;
  if (setup.types[0] == DType::f32)
    node.attributes = {{"factors", std::vector{1 / grid->scale}}, {"out_zero", grid->zero}};
  const ByteGrid bytes{ChannelFloats({grid->scale}), static_cast<int>(grid->zero)};
  return finishing(Finisher::of({node}).value(), bytes, setup.node.op, {1, 2});
}

MaybePrepared prepare_gate(const Setup& setup) {
  const auto finisher = Finisher::of(setup);
  if (!finisher || !finisher->has_only_factors()) return std::nullopt;
  return map_output(*finisher, "Mul",
                    [finisher = *finisher, layer = gating()](Call& call, Inputs in) {
                      for (const std::array<Value, 2>& pair :
                           {std::array{in[0], in[1]}, std::array{in[1], in[0]}}) {
                        Dims pixel = pair[0].dims();
                        for (size_t axis = 1; axis + 1 < pixel.size(); ++axis) pixel[axis] = 1;
                        if (pair[1].dims() == pixel)
                          return finisher(call, *layer, pair, pair[0].dims());
                      }
                      call.strips().flush();
                      const Value product = arithmetic(call, Binary::mul, in[0], in[1]);
                      return finisher(call, copying_layer(), {&product, 1}, product.dims());
                    });
}

MaybePrepared prepare_join(const Setup& setup) {
  const auto finisher = Finisher::of(setup);
  if (!finisher || setup.types.size() > kMostInputs) return std::nullopt;
  return map_output(*finisher, "Concat", [finisher = *finisher](Call& call, Inputs in) {
    return finisher(call, copying_layer(), in, joined_dims(in, checked_axis(-1, in[0].rank())));
  });
}

}  // namespace burnish::engine
