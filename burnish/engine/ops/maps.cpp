// Convolutions, pools and resizing, with the channels last.

#include "burnish/engine/ops/maps.h"

#include <map>

#include "burnish/engine/ops/ops.h"
#include "burnish/engine/ops/walk.h"

namespace burnish::engine {
namespace {

// The inputs are the map, the weights, their scales and the bias.
std::optional<Filters> filters_of(const Setup& setup) {
  const Tensor* weights = setup.constants[1];
  const bool is_int8 = setup.types[0] == DType::u8;
  if (!weights || weights->rank() < 3 || weights->size() == 0 ||
      (!is_int8 && setup.types[0] != DType::f32) ||
      weights->dtype() != (is_int8 ? DType::i8 : DType::f32)) {
    return std::nullopt;
  }
  const Shape& shape = weights->shape();
  const auto windows = windows_of(setup.node, {shape.begin() + 2, shape.end()});
  const int64_t groups = setup.integer("group", 1);
  const int64_t zero = setup.integer("zero", 0);
  const auto is_by_output = [&](size_t input) {
    return setup.constants[input] && setup.constants[input]->shape() == Shape{shape[0]};
  };
  if (!windows || groups < 1 || shape[0] % groups != 0 || zero < 0 || zero > 255 ||
      (setup.node.has_input(3) && !is_by_output(3)) ||
      (is_int8 && (!is_by_output(2) || weights->size() / shape[0] > kMostDepth))) {
    return std::nullopt;
  }
  return Filters{
      *windows,
      static_cast<size_t>(groups),
      setup.weights ? weights->aligned() : *weights,
      setup.constants[3] ? setup.constants[3]->to_floats() : std::vector<float>(shape[0]),
      is_int8 ? setup.constants[2]->to_floats() : std::vector<float>(),
      is_int8 ? static_cast<int>(zero) : 0};
}

// The layer, and its name in a profile.
std::pair<SharedLayer, std::string> convolution_of(const Node& node, const Filters& filters,
                                                   Weights& weights) {
  const auto* method = std::ranges::find(kWinogradMethods, node.get<std::string>("method", ""),
                                         &WinogradMethod::name);
  if (method != kWinogradMethods.end() && filters.is_int8() &&
      suits_winograd(node, filters.weights.shape())) {
    if (SharedLayer layer = winograd_convolution(filters, *method, weights))
      return {std::move(layer), strf("Conv {}", method->name)};
  }
  if (filters.groups > 1 && filters.groups == filters.outputs() && filters.group_inputs() == 1)
    return {depthwise_convolution(filters, weights), "Conv depthwise"};
  return {direct_convolution(filters, weights), "Conv"};
}

template <typename T>
std::optional<T> named(const std::map<std::string, T>& options, const std::string& name) {
  return options.contains(name) ? std::optional(options.at(name)) : std::nullopt;
}

std::optional<Resizing> resizing_of(const Node& node) {
  using Origin = Resizing::Origin;
  using Rule = Resizing::Rule;
  const auto origin =
      named<Origin>({{"half_pixel", Origin::half_pixel},
                     {"pytorch_half_pixel", Origin::pytorch_half_pixel},
                     {"align_corners", Origin::align_corners},
                     {"asymmetric", Origin::asymmetric}},
                    node.get<std::string>("coordinate_transformation_mode", "half_pixel"));
  const auto mode = node.get<std::string>("mode", "nearest");
  const auto rule = named<Rule>(
      {{"linear", Rule::linear},
       {"nearest round_prefer_floor", Rule::round_prefer_floor},
       {"nearest round_prefer_ceil", Rule::round_prefer_ceil},
       {"nearest floor", Rule::floor},
       {"nearest ceil", Rule::ceil}},
      mode != "nearest" ? mode
                        : mode + " " + node.get<std::string>("nearest_mode", "round_prefer_floor"));
  if (!origin || !rule || node.get<int64_t>("antialias", 0) != 0 ||
      node.get<int64_t>("exclude_outside", 0) != 0 ||
      node.get<std::string>("keep_aspect_ratio_policy", "stretch") != "stretch") {
    return std::nullopt;
  }
  return Resizing{*origin, *rule, {}};
}

// The scales and the sizes have the channels second, as in ONNX.
Dims resized_dims(const Dims& input, const std::vector<float>& scales, const Dims& sizes) {
  const size_t rank = input.size();
  if (rank < 3 || rank > 4 || rank != scales.size() + sizes.size() || input.count(1) == 0 ||
      (!sizes.empty() && (sizes[0] != input[0] || sizes[1] != input[rank - 1])))
    fail("a map of the shape {} cannot be resized in that way.", to_string(input));
  Dims dims = input;
  for (size_t axis = 1; axis + 1 < rank; ++axis) {
    dims[axis] = scales.empty()
                     ? sizes[axis + 1]
                     : static_cast<int64_t>(scales[axis + 1] * static_cast<float>(input[axis]));
  }
  return dims;
}

}  // namespace

MaybePrepared prepare_convolve(const Setup& setup) {
  const auto filters = filters_of(setup);
  const auto finisher = Finisher::of(setup, setup.types[kConvolveResidual]);
  if (!filters || !finisher) return std::nullopt;
  SharedLayer layer;
  std::string type;
  if (setup.weights) std::tie(layer, type) = convolution_of(setup.node, *filters, *setup.weights);
  const auto run = [layer, finisher = *finisher, windows = filters->windows,
                    inputs = filters->groups * filters->group_inputs(),
                    outputs = static_cast<int64_t>(filters->outputs())](Call& call, Inputs in) {
    const Dims dims = windows.result_of(in[0].dims());
    if (in[0].width() != inputs)
      fail("the map has {} channels, and the filters need {}.", in[0].width(), inputs);
    return finisher(call, *layer, in.first(1), dims.with(dims.size() - 1, outputs),
                    in[kConvolveResidual]);
  };
  Prepared prepared = map_output(*finisher, type, run, {1, 2, 3});
  prepared.is_integer = filters->is_int8();
  return prepared;
}

MaybePrepared prepare_pool(const Setup& setup) {
  constexpr size_t kMostPoolTaps = 1 << 14;
  const auto windows = windows_of(setup.node, setup.list("kernel_shape"));
  const auto finisher = Finisher::of(setup);
  const bool averages = setup.integer("averages", 0) != 0;
  const bool counts_padding = setup.integer("count_include_pad", 0) != 0;
  // Runtimes disagree on these.
  const auto is_odd = [&](const WindowAxis& axis) {
    return std::max(axis.before, axis.after) >= axis.size || axis.dilation > 1 ||
           (counts_padding && windows->rounds_up);
  };
  if (!windows || !finisher || windows->taps() > kMostPoolTaps ||
      std::ranges::any_of(windows->axes, is_odd))
    return std::nullopt;
  const SharedLayer layer = pooling(*windows, !averages        ? Pooling::greatest
                                              : counts_padding ? Pooling::mean_with_padding
                                                               : Pooling::mean_inside);
  return map_output(*finisher, averages ? "AveragePool" : "MaxPool", [=](Call& call, Inputs in) {
    return (*finisher)(call, *layer, in, windows->result_of(in[0].dims()));
  });
}

MaybePrepared prepare_mean_of_pixels(const Setup& setup) {
  const auto finisher = Finisher::of(setup);
  if (!finisher) return std::nullopt;
  const auto run = [=, layer = mean_of_pixels()](Call& call, Inputs in) {
    Dims dims = in[0].dims();
    if (dims.size() < 3 || dims.count(1) == 0)
      fail("the shape {} has no pixels to average.", to_string(dims));
    for (size_t axis = 1; axis + 1 < dims.size(); ++axis) dims[axis] = 1;
    return (*finisher)(call, *layer, in, dims);
  };
  return map_output(*finisher, "GlobalAveragePool", run);
}

MaybePrepared prepare_resample(const Setup& setup) {
  constexpr float kLargestScale = 1 << 12;
  auto how = resizing_of(setup.node);
  const auto finisher = Finisher::of(setup);
  const auto scales = setup.node.get<std::vector<float>>("scales", {});
  const auto is_sound = [](float scale) { return scale > 0 && scale <= kLargestScale; };
  if (!how || !finisher || scales.empty() != setup.node.has_input(1)) return std::nullopt;
  if (!scales.empty()) {
    if (scales.size() < 3 || scales[0] != 1 || scales[1] != 1 ||
        !std::ranges::all_of(scales, is_sound))
      return std::nullopt;
    how->scales = {scales[scales.size() - 2], scales.back()};
  }
  return map_output(*finisher, "Resize", [=, layer = resizing(*how)](Call& call, Inputs in) {
    const Dims sizes = in[1] ? call.integers(in[1]) : Dims();
    return (*finisher)(call, *layer, in.first(1), resized_dims(in[0].dims(), scales, sizes));
  });
}

MaybePrepared prepare_unfold_pixels(const Setup& setup) {
  const int64_t side = setup.integer("blocksize", 0);
  if (side < 1 || side > 1 << 12) return std::nullopt;
  const bool channels_outer = setup.node.get<std::string>("mode", "DCR") == "CRD";
  return one_output(setup.types[0], [=](Call& call, Inputs in) {
    const Dims& dims = in[0].dims();
    if (dims.size() != 4 || dims[3] % (side * side) != 0)
      fail("the shape {} does not hold blocks of {} by {}.", to_string(dims), side, side);
    const int64_t channels = dims[3] / (side * side);
    const int64_t across = channels_outer ? 1 : channels;
    return strided_copy(call, in[0], 0, {dims[0] * dims[1], side, dims[2], side, channels},
                        {dims[2] * dims[3], side * across, dims[3], across,
                         channels_outer ? side * side : 1})
        .reshaped({dims[0], dims[1] * side, dims[2] * side, channels});
  });
}

}  // namespace burnish::engine
