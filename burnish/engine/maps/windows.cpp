#include "burnish/engine/maps/windows.h"

namespace burnish::engine {

std::array<WindowAxis, 2> Windows::over(const Extent& input) const {
  std::array<WindowAxis, 2> padded = axes;
  for (size_t i = 0; padding != Padding::given && i < padded.size(); ++i) {
    WindowAxis& axis = padded[i];
    const size_t length = i == 0 ? input.height : input.width;
    const size_t reach = (length - 1) / axis.stride * axis.stride + axis.span();
    const size_t both = std::max(reach, length) - length;
    axis.before = (both + (padding == Padding::same_lower ? 1 : 0)) / 2;
    axis.after = both - axis.before;
  }
  return padded;
}

Dims Windows::result_of(const Dims& input) const {
  if (input.size() != rank || input.count(1) == 0)
    fail("the shape {} is no map's with {} axes.", to_string(input), rank);
  const std::array<WindowAxis, 2> padded = over(extent_of(input));
  Dims result = input;
  for (size_t i = 1; i + 1 < rank; ++i) {
    const WindowAxis& axis = padded[i + 3 - rank];
    const size_t inside = axis.before + input.count(i, i + 1);
    const size_t length = inside + axis.after + (rounds_up ? axis.stride - 1 : 0);
    if (length < axis.span())
      fail("a window of {} does not fit in {} pixels.", axis.span(), input[i]);
    size_t count = (length - axis.span()) / axis.stride + 1;
    if (rounds_up && (count - 1) * axis.stride >= inside) --count;
    result[i] = static_cast<int64_t>(count);
  }
  return result;
}

Range Windows::rows_read(const Extent& input, Range rows) const {
  const WindowAxis down = over(input)[0];
  const auto inside = [&](size_t padded) {
    return std::min(std::max(padded, down.before) - down.before, input.height);
  };
  return {inside(rows.first * down.stride), inside((rows.end - 1) * down.stride + down.span())};
}

std::optional<Windows> windows_of(const Node& node, const Shape& size) {
  constexpr int64_t kLargest = 1 << 12;
  const size_t count = size.size();
  const Shape strides = node.get<Shape>("strides", Shape(count, 1));
  const Shape dilations = node.get<Shape>("dilations", Shape(count, 1));
  const Shape pads = node.get<Shape>("pads", Shape(2 * count));
  const auto are_sound = [](const Shape& list, size_t length, int64_t least) {
    return list.size() == length &&
           std::ranges::all_of(list, [&](int64_t own) { return own >= least && own <= kLargest; });
  };
  const auto rule = node.get<std::string>("auto_pad", "NOTSET");
  const bool is_same = rule == "SAME_UPPER" || rule == "SAME_LOWER";
  const bool rounds_up = node.get<int64_t>("ceil_mode", 0) != 0;
  if (count < 1 || count > 2 || !are_sound(size, count, 1) || !are_sound(strides, count, 1) ||
      !are_sound(dilations, count, 1) || !are_sound(pads, 2 * count, 0) ||
      node.get<Shape>("kernel_shape", size) != size ||
      (rule != "NOTSET" &&
       ((!is_same && rule != "VALID") || rounds_up || std::ranges::max(pads) > 0))) {
    return std::nullopt;
  }
  Windows windows{.rank = count + 2, .rounds_up = rounds_up};
  if (is_same) {
    windows.padding =
        rule == "SAME_UPPER" ? Windows::Padding::same_upper : Windows::Padding::same_lower;
  }
  for (size_t i = 0; i < count; ++i) {
    const auto at = [&](const Shape& list, size_t skipped = 0) {
      return static_cast<size_t>(list[skipped + i]);
    };
    const WindowAxis& axis = windows.axes[i + 2 - count] = {at(size), at(strides), at(dilations),
                                                            at(pads), at(pads, count)};
    // Runtimes disagree on where such windows start.
    if (is_same && (axis.stride > axis.span() + 1 || axis.dilation > 1)) return std::nullopt;
  }
  return windows;
}

}  // namespace burnish::engine
