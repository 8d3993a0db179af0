#include <algorithm>
#include <array>

#include "burnish/base/checked.h"
#include "burnish/formats/xla/lower.h"

namespace burnish::xla {
namespace {

Ints joined(std::initializer_list<Ints> lists) {
  Ints all;
  for (const Ints& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

// One side of a dot_general.
struct Factor {
  Value value;
  Ints batch;
  Ints summed;
  Ints free;
};

// The short syntax has both sides in one attribute: "[0] x [1]".
Ints side_axes(const Op& op, std::string_view both, std::string_view own, size_t side) {
  std::string_view text = op.text(both);
  if (text.empty()) return op.ints(strf("{}_{}_dimensions", side == 0 ? "lhs" : "rhs", own));
  if (side == 1) text.remove_prefix(after_group(text, 0));
  return parse_ints(inside(text));
}

Factor factor_of(Step& step, size_t side, DType dtype) {
  Factor factor{converted(step.builder, step.in(side), dtype),
                side_axes(step.op, "batching_dims", "batching", side),
                side_axes(step.op, "contracting_dims", "contracting", side)};
  factor.free = plain_order(factor.value.rank());
  for (int64_t axis : joined({factor.batch, factor.summed})) std::erase(factor.free, axis);
  return factor;
}

Sizes sizes_along(Builder& builder, const Value& value, const Ints& axes) {
  Sizes sizes;
  for (int64_t axis : axes) sizes.push_back(size_of(builder, value, axis));
  return sizes;
}

// A stack of matrices, whose rows and columns each merge some axes.
Value matrices(Builder& builder, Value value, const Ints& stacked,
               const std::vector<Ints>& merged) {
  value.sizes = sizes_along(builder, value, plain_order(value.rank()));
  Sizes sizes = sizes_along(builder, value, stacked);
  Ints axes = stacked;
  for (const Ints& group : merged) {
    sizes.push_back(product(builder, value, group));
    axes = joined({axes, group});
  }
  return reshaped(builder, permuted(value, axes), sizes);
}

Value dot_general(Step& step) {
  Builder& builder = step.builder;
  const DType dtype = arithmetic_type(step.dtype());
  Factor left = factor_of(step, 0, dtype);
  Factor right = factor_of(step, 1, dtype);
  const int64_t batch = std::ssize(left.batch);
  // The weight goes on the right, where runtimes pack it and the quantizer looks for it.
  const bool swapped =
      builder.constant_of(left.value.name) && !builder.constant_of(right.value.name);
  if (swapped) std::swap(left, right);

  const bool plain = batch == 0 && !left.free.empty();
  const Value rows = plain ? matrices(builder, left.value, left.free, {left.summed})
                           : matrices(builder, left.value, left.batch, {left.free, left.summed});
  const Value columns = matrices(builder, right.value, right.batch, {right.summed, right.free});
  Sizes sizes = rows.sizes;
  sizes.back() = columns.sizes.back();
  Value result(builder.add("MatMul", {filled(builder, rows), filled(builder, columns)}), dtype,
               sizes);

  sizes = sizes_along(builder, left.value, joined({left.batch, left.free}));
  std::ranges::copy(sizes_along(builder, right.value, right.free), std::back_inserter(sizes));
  result = reshaped(builder, result, sizes);
  if (swapped) {
    Ints axes = plain_order(result.rank());
    std::rotate(axes.begin() + batch, axes.begin() + batch + std::ssize(left.free), axes.end());
    result = permuted(result, axes);
  }
  return converted(builder, result, step.dtype());
}

// From "[b, 0, 1, f]": the axes of the two letters, then the spatial ones.
Order layout_of(std::string_view list, std::string_view letters) {
  const auto items = split_list(list);
  Order order(items.size(), kSpare);
  for (size_t axis = 0; axis < items.size(); ++axis) {
    const size_t letter = letters.find(items.at(axis));
    order.at(letter == std::string_view::npos ? at(parse_ints(items.at(axis)).at(0)) + 2 : letter) =
        static_cast<int64_t>(axis);
  }
  return order;
}

// A convolution with its operands' axes in ONNX's order.
struct Convolution {
  Value input;
  Value kernel;
  Ints strides;
  Ints dilations;
  Ints spacings;  // of the input's elements
  Sizes before;
  Sizes after;
  int64_t groups = 1;
};

Ints ones_or(const Ints& given, size_t count) {
  if (given.empty()) return Ints(count, 1);
  if (given.size() != count) throw InputError("its window has the wrong number of axes");
  return given;
}

// Empty unless ConvTranspose can do it.
std::string transposed_convolution(Builder& builder, const Convolution& conv) {
  const size_t count = conv.strides.size();
  if (conv.groups != 1 || !all_ones(conv.strides)) return "";
  Ints pads(2 * count);
  Ints extra(count);
  Ints axes = plain_order(conv.kernel.rank());
  for (size_t i = 0; i < count; ++i) {
    const auto width = conv.kernel.sizes.at(i + 2).fixed;
    if (!width || !conv.before.at(i).fixed || !conv.after.at(i).fixed) return "";
    const int64_t reach = checked_mul(*width - 1, conv.dilations.at(i));
    pads.at(i) = reach - *conv.before.at(i).fixed;
    pads.at(count + i) = std::max<int64_t>(reach - *conv.after.at(i).fixed, 0);
    extra.at(i) = std::max<int64_t>(*conv.after.at(i).fixed - reach, 0);
    if (pads.at(i) < 0 || pads.at(i) > reach || pads.at(count + i) > reach ||
        extra.at(i) >= conv.spacings.at(i))
      return "";
  }
  const Value flipped = reversed(builder, conv.kernel, {axes.begin() + 2, axes.end()});
  std::swap(axes.at(0), axes.at(1));
  return builder.add("ConvTranspose", {filled(builder, conv.input), filled(builder, flipped, axes)},
                     {{"strides", conv.spacings},
                      {"dilations", conv.dilations},
                      {"pads", pads},
                      {"output_padding", extra}});
}

std::string convolve(Step& step, Convolution conv) {
  Builder& builder = step.builder;
  const bool spaced = !all_ones(conv.spacings);
  if (std::string name = spaced ? transposed_convolution(builder, conv) : ""; !name.empty())
    return name;

  Sizes both = conv.before;
  both.insert(both.end(), conv.after.begin(), conv.after.end());
  auto pads = fixed_values(both);
  if (spaced || !pads || std::ranges::min(*pads) < 0) {
    Ints gaps = {0, 0};
    for (int64_t spacing : conv.spacings) gaps.push_back(spacing - 1);
    for (Sizes* side : {&conv.before, &conv.after}) side->insert(side->begin(), 2, Size(0));
    conv.input =
        padded(builder, conv.input, scalar(step, 0, DType::f32), conv.before, conv.after, gaps);
    pads = Ints(both.size(), 0);
  }
  Attributes attributes = {{"strides", conv.strides},
                           {"dilations", conv.dilations},
                           {"pads", *pads},
                           {"group", conv.groups}};
  if (const auto shape = fixed_values(conv.kernel.sizes))
    attributes["kernel_shape"] = Ints(shape->begin() + 2, shape->end());
  return builder.add("Conv", {filled(builder, conv.input), filled(builder, conv.kernel)},
                     attributes);
}

Value convolution(Step& step) {
  Builder& builder = step.builder;
  const Op& op = step.op;
  if (op.integer("batch_group_count") > 1) throw Unsupported("with groups of the batch");
  std::string_view text = op.text("dim_numbers", "dimension_numbers");
  std::vector<Order> layouts;
  for (std::string_view letters : {"bf", "oi", "bf"}) {
    text.remove_prefix(std::min(text.find('['), text.size()));
    layouts.push_back(layout_of(inside(text), letters));
    text.remove_prefix(after_group(text, 0));
    if (layouts.back().size() != layouts.front().size())
      throw InputError("its layouts differ in rank");
  }
  if (layouts.at(0).size() < 3) throw Unsupported("without a spatial axis");
  const size_t count = layouts.at(0).size() - 2;

  // Runtimes convolve only float32.
  Convolution conv{permuted(converted(builder, step.in(0), DType::f32), layouts.at(0)),
                   permuted(converted(builder, step.in(1), DType::f32), layouts.at(1)),
                   ones_or(op.ints("stride", "window_strides"), count),
                   ones_or(op.ints("rhs_dilate", "rhs_dilation"), count),
                   ones_or(op.ints("lhs_dilate", "lhs_dilation"), count)};
  conv.groups = std::max<int64_t>(op.integer("feature_group_count"), 1);
  const Ints fixed = op.ints("pad", "padding");
  Sizes pads = step.operands.size() > 2 ? elements_of(builder, step.in(2))
                                        : Sizes(fixed.begin(), fixed.end());
  pads.resize(2 * count, 0);
  const Ints flips = op.ints("reverse", "window_reversal");
  for (size_t i = 0; i < count; ++i) {
    conv.before.push_back(pads.at(2 * i));
    conv.after.push_back(pads.at(2 * i + 1));
    if (i < flips.size() && flips.at(i) != 0)
      conv.kernel = reversed(builder, conv.kernel, {static_cast<int64_t>(i) + 2});
  }
  Sizes sizes = step.sizes();
  sizes.at(at(layouts.at(2).at(0))) = conv.input.size(0);
  return converted(builder, {convolve(step, conv), DType::f32, sizes, layouts.at(2)}, step.dtype());
}

}  // namespace

std::span<const Lowering> product_lowerings() {
  static constexpr auto kLowerings = std::to_array<Lowering>({
      {"convolution", single<convolution>},
      {"dot_general", single<dot_general>},
      {"dynamic_conv", single<convolution>},
  });
  return kLowerings;
}

}  // namespace burnish::xla
