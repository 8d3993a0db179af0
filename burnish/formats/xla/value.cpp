#include "burnish/formats/xla/value.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "burnish/base/error.h"
#include "burnish/formats/xla/sizes.h"

namespace burnish::xla {
namespace {

constexpr size_t kMostFoldedCast = 256;

// `sources` has, for each new axis, the tensor's own or kSpare.
Tensor rearranged(const Tensor& tensor, const Ints& sources) {
  Ints own_strides(tensor.rank(), 1);
  for (size_t axis = tensor.rank(); axis-- > 1;) {
    own_strides[axis - 1] = own_strides[axis] * tensor.shape()[axis];
  }
  Shape shape;
  Ints strides;
  for (int64_t source : sources) {
    shape.push_back(source == kSpare ? 1 : tensor.shape().at(at(source)));
    strides.push_back(source == kSpare ? 0 : own_strides.at(at(source)));
  }
  Ints kept = sources;
  std::erase(kept, kSpare);
  if (std::ranges::is_sorted(kept) || tensor.size() == 0) return tensor.reshaped(shape);

  Tensor result = Tensor::uninitialized(tensor.dtype(), shape);
  const size_t width = tensor.bytes().size() / tensor.size();
  Ints position(shape.size(), 0);
  int64_t from = 0;
  for (size_t i = 0; i < result.size(); ++i) {
    std::memcpy(static_cast<char*>(result.mutable_data()) + i * width,
                tensor.bytes().data() + at(from) * width, width);
    for (size_t axis = shape.size(); axis-- > 0;) {
      from += strides[axis];
      if (++position[axis] < shape[axis]) break;
      from -= strides[axis] * shape[axis];
      position[axis] = 0;
    }
  }
  return result;
}

Ints spare_places(const Ints& order) {
  Ints places;
  for (size_t place = 0; place < order.size(); ++place) {
    if (order.at(place) == kSpare) places.push_back(static_cast<int64_t>(place));
  }
  return places;
}

// For each axis of the order, the axis of the value's tensor that goes there.
Ints sources_of(const Value& value, const Order& order) {
  Ints sources;
  for (int64_t axis : order) sources.push_back(axis == kSpare ? kSpare : value.place(axis));
  for (int64_t axis : value.order) {
    if (axis != kSpare && std::ranges::count(order, axis) != 1) {
      throw InputError("an axis is left out or named twice");
    }
  }
  return sources;
}

// Whether the tensor already has these axes, counted from the last.
bool fits(const Value& value, const Ints& sources) {
  const int64_t missing = std::ssize(sources) - std::ssize(value.order);
  for (int64_t place = 0; place < std::ssize(sources); ++place) {
    if (sources.at(at(place)) != kSpare && sources.at(at(place)) != place - missing) return false;
  }
  return missing >= 0;
}

std::string arrange(Builder& builder, const Value& value, Ints sources) {
  const bool same_rank = sources.size() == value.order.size();
  if (same_rank && fits(value, sources)) return value.name;
  if (const Tensor* tensor = builder.constant_of(value.name)) {
    return builder.constant(rearranged(*tensor, sources), value.name);
  }
  const Ints dropped = spare_places(value.order);
  const Ints added = spare_places(sources);
  if (same_rank) {
    for (size_t i = 0; i < added.size(); ++i) sources.at(at(added.at(i))) = dropped.at(i);
    return builder.add("Transpose", {value.name}, {{"perm", sources}});
  }
  std::erase(sources, kSpare);
  for (int64_t& source : sources)
    source -= std::ranges::lower_bound(dropped, source) - dropped.begin();
  std::string name = value.name;
  if (!dropped.empty()) name = builder.add("Squeeze", {name, builder.ints(dropped)});
  if (!std::ranges::is_sorted(sources))
    name = builder.add("Transpose", {name}, {{"perm", sources}});
  return added.empty() ? name : builder.add("Unsqueeze", {name, builder.ints(added)});
}

Ints long_axes(const Sizes& sizes) {
  Ints axes = plain_order(std::ssize(sizes));
  std::erase_if(axes, [&](int64_t axis) { return sizes.at(at(axis)).is(1); });
  return axes;
}

// The new axis of each old one, if a reshape only adds or drops axes of size 1.
std::optional<Ints> kept_axes(const Sizes& from, const Sizes& to) {
  const Ints old_axes = long_axes(from);
  const Ints new_axes = long_axes(to);
  if (old_axes.size() != new_axes.size()) return std::nullopt;
  Ints axes(from.size(), kSpare);
  int unsure = 0;
  for (size_t i = 0; i < old_axes.size(); ++i) {
    const Size& before = from.at(at(old_axes.at(i)));
    const Size& after = to.at(at(new_axes.at(i)));
    if (before.fixed != after.fixed) return std::nullopt;
    unsure += before.surely_equals(after) ? 0 : 1;
    axes.at(at(old_axes.at(i))) = new_axes.at(i);
  }
  return unsure <= 1 ? std::optional(axes) : std::nullopt;
}

// A constant where that can be: 0 keeps a size, and one may be -1.
std::string reshape_target(Builder& builder, const Sizes& from, const Sizes& to) {
  Ints target;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    const bool kept = axis < from.size() && from.at(axis).surely_equals(to.at(axis));
    target.push_back(to.at(axis).fixed.value_or(kept ? 0 : -1));
  }
  return std::ranges::count(target, -1) <= 1 ? builder.ints(target) : tensor_of(builder, to);
}

}  // namespace

Size Size::in(std::string tensor) {
  Size size;
  size.name = std::move(tensor);
  return size;
}

bool Size::surely_equals(const Size& other) const {
  return fixed ? fixed == other.fixed : !name.empty() && name == other.name;
}

Value::Value(std::string name, DType dtype, Sizes sizes, Order order)
    : name(std::move(name)), dtype(dtype), sizes(std::move(sizes)), order(std::move(order)) {
  for (int64_t& axis : this->order) {
    if (axis != kSpare && size(axis).is(1)) axis = kSpare;
  }
}

Value::Value(std::string name, DType dtype, const Sizes& sizes)
    : Value(std::move(name), dtype, sizes, plain_order(std::ssize(sizes))) {}

int64_t Value::place(int64_t axis) const {
  const auto found = std::ranges::find(order, axis);
  return found == order.end() ? kSpare : found - order.begin();
}

Order plain_order(int64_t rank) {
  Order order(at(rank));
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Sizes sizes_of(const Shape& shape) {
  Sizes sizes;
  for (int64_t size : shape) sizes.push_back(size < 0 ? Size() : Size(size));
  return sizes;
}

Value permuted(const Value& value, const Ints& permutation) {
  if (!std::ranges::is_permutation(permutation, plain_order(value.rank()))) {
    throw InputError("its axes are no permutation");
  }
  Sizes sizes;
  Ints axes(permutation.size());
  for (int64_t axis : permutation) {
    axes.at(at(axis)) = std::ssize(sizes);
    sizes.push_back(value.size(axis));
  }
  return broadcast(value, sizes, axes);
}

Value broadcast(const Value& value, Sizes sizes, const Ints& axes) {
  Order order;
  for (int64_t axis : value.order) {
    order.push_back(axis == kSpare ? kSpare : axes.at(at(axis)));
    if (axis == kSpare) continue;
    Size& size = sizes.at(at(order.back()));
    if (value.size(axis).fixed || size.name.empty()) size = value.size(axis);
  }
  return {value.name, value.dtype, std::move(sizes), order};
}

Order order_with(const Value& value, const Ints& axes) {
  const auto is_held = [&](int64_t axis) { return value.place(axis) != kSpare; };
  const bool suits =
      std::ranges::all_of(axes, is_held) && std::ranges::all_of(long_axes(value.sizes), is_held);
  return suits ? value.order : plain_order(value.rank());
}

std::string arranged(Builder& builder, const Value& value, const Order& order) {
  return arrange(builder, value, sources_of(value, order));
}

std::string arranged_to_broadcast(Builder& builder, const Value& value, const Order& order) {
  Ints sources = sources_of(value, order);
  if (!builder.constant_of(value.name) && fits(value, sources)) return value.name;
  while (!sources.empty() && sources.front() == kSpare) sources.erase(sources.begin());
  return arrange(builder, value, sources);
}

std::string filled(Builder& builder, const Value& value, const Order& order) {
  Sizes repeats;
  for (int64_t axis : order) {
    repeats.push_back(axis != kSpare && value.place(axis) == kSpare ? value.size(axis) : Size(1));
  }
  std::string name = arranged(builder, value, order);
  if (long_axes(repeats).empty()) return name;
  return builder.add("Expand", {name, tensor_of(builder, repeats)});
}

std::string filled(Builder& builder, const Value& value) {
  return filled(builder, value, plain_order(value.rank()));
}

Value reshaped(Builder& builder, const Value& value, const Sizes& sizes) {
  Value result;
  const auto fixed = fixed_values(sizes);
  if (const auto axes = kept_axes(value.sizes, sizes)) {
    result = broadcast(value, sizes, *axes);
  } else if (spare_places(value.order).size() == value.order.size() && fixed) {
    result = {value.name, value.dtype, sizes, value.order};
  } else {
    const std::string whole = filled(builder, value);
    const Tensor* tensor = builder.constant_of(whole);
    Attributes attributes;
    if (fixed && element_count(*fixed) == 0) attributes["allowzero"] = int64_t{1};
    if (tensor && fixed && element_count(*fixed) != element_count(tensor->shape())) {
      throw InputError("it changes the number of elements");
    }
    result = {tensor && fixed
                  ? builder.constant(tensor->reshaped(*fixed), value.name)
                  : builder.add("Reshape", {whole, reshape_target(builder, value.sizes, sizes)},
                                attributes),
              value.dtype, sizes};
  }
  result.elements = value.elements;
  return result;
}

Value converted(Builder& builder, const Value& value, DType dtype) {
  if (value.dtype == dtype) return value;
  Value result = value;
  result.dtype = dtype;
  if (dtype != DType::i32 && dtype != DType::i64) result.elements.clear();
  const Tensor* tensor = builder.constant_of(value.name);
  result.name = tensor && tensor->size() <= kMostFoldedCast
                    ? builder.constant(tensor->cast(dtype))
                    : builder.add("Cast", {value.name}, {{"to", static_cast<int64_t>(dtype)}});
  return result;
}

}  // namespace burnish::xla
