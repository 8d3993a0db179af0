// Operators that change only a shape, or make a tensor from sizes.

#include <bitset>
#include <cmath>

#include "burnish/engine/ops/ops.h"
#include "burnish/engine/ops/walk.h"

namespace burnish::engine {
namespace {

std::bitset<kMostAxes> axis_set(const Dims& axes, size_t rank) {
  if (rank > kMostAxes) fail("a tensor has more than {} axes.", kMostAxes);
  std::bitset<kMostAxes> set;
  for (const int64_t axis : axes) set.set(checked_axis(axis, rank));
  return set;
}

Value reshape(const Value& x, Dims dims, bool allows_zero) {
  std::optional<size_t> open;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] == 0 && !allows_zero)
      dims[axis] = x.dims()[checked_axis(static_cast<int64_t>(axis), x.rank())];
    if (dims[axis] != -1 || open) continue;
    open = axis;
    dims[axis] = 1;
  }
  if (open && checked_count(dims) > 0) dims[*open] = static_cast<int64_t>(x.count() / dims.count());
  return x.reshaped(dims);
}

template <typename T>
Value range(Call& call, Inputs in) {
  const auto scalar = [&](size_t i) { return *call.data<T>(in[i].reshaped({})); };
  const T start = scalar(0);
  const T step = scalar(2);
  const double count = std::ceil((static_cast<double>(scalar(1)) - static_cast<double>(start)) /
                                 static_cast<double>(step));
  if (step == 0 || !(count < 1e12)) fail("a range by steps of {} has no end.", step);
  Value result = call.make(in[0].dtype(), {static_cast<int64_t>(std::max(count, 0.0))});
  auto next = wrapping(start);
  for (T& value : std::span(call.data<T>(result), result.count()))
    value = static_cast<T>(std::exchange(next, next + wrapping(step)));
  return result;
}

}  // namespace

Dims axes_of(Call& call, const std::vector<int64_t>& attribute, const Value& input) {
  return input ? call.integers(input) : Dims(attribute.begin(), attribute.end());
}

MaybePrepared prepare_identity(const Setup& setup) {
  return one_output(setup.types[0], [](Call&, Inputs in) { return in[0]; });
}

MaybePrepared prepare_reshape(const Setup& setup) {
  return one_output(setup.types[0],
                    [zero = setup.integer("allowzero", 0) != 0](Call& call, Inputs in) {
                      return reshape(in[0], call.integers(in[1]), zero);
                    });
}

MaybePrepared prepare_flatten(const Setup& setup) {
  return one_output(setup.types[0], [axis = setup.integer("axis", 1)](Call&, Inputs in) {
    const Dims& dims = in[0].dims();
    const size_t cut =
        std::cmp_equal(axis, dims.size()) ? dims.size() : checked_axis(axis, dims.size());
    return in[0].reshaped(
        {static_cast<int64_t>(dims.count(0, cut)), static_cast<int64_t>(dims.count(cut))});
  });
}

MaybePrepared prepare_squeeze(const Setup& setup) {
  return one_output(setup.types[0], [listed = setup.list("axes")](Call& call, Inputs in) {
    const auto gone = axis_set(axes_of(call, listed, in[1]), in[0].rank());
    Dims dims;
    for (size_t axis = 0; axis < in[0].rank(); ++axis) {
      const int64_t size = in[0].dims()[axis];
      if (gone[axis] && size != 1) fail("axis {} has the size {}, not 1.", axis, size);
      if (gone.none() ? size != 1 : !gone[axis]) dims.push_back(size);
    }
    return in[0].reshaped(dims);
  });
}

MaybePrepared prepare_unsqueeze(const Setup& setup) {
  return one_output(setup.types[0], [listed = setup.list("axes")](Call& call, Inputs in) {
    const Dims axes = axes_of(call, listed, in[1]);
    const size_t rank = in[0].rank() + axes.size();
    const auto added = axis_set(axes, rank);
    if (added.count() != axes.size()) fail("the axes {} repeat.", to_string(axes));
    Dims dims;
    for (size_t axis = 0, next = 0; axis < rank; ++axis)
      dims.push_back(added[axis] ? 1 : in[0].dims()[next++]);
    return in[0].reshaped(dims);
  });
}

MaybePrepared prepare_shape(const Setup& setup) {
  return one_output(DType::i64, [start = setup.integer("start", 0),
                                 end = setup.integer("end", kMostAxes)](Call& call, Inputs in) {
    const auto rank = static_cast<int64_t>(in[0].rank());
    const auto place = [&](int64_t axis) {
      return static_cast<size_t>(std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank));
    };
    const Dims sizes = in[0].dims().part(place(start), std::max(place(start), place(end)));
    Value result = call.make(DType::i64, {static_cast<int64_t>(sizes.size())});
    std::ranges::copy(sizes, call.data<int64_t>(result));
    return result;
  });
}

MaybePrepared prepare_fill(const Setup& setup) {
  const auto given = setup.node.get<Tensor>("value", Tensor::scalar(0.0F));
  if (given.size() != 1 || element_bytes(given.dtype()) == 0) return std::nullopt;
  const Tensor fill = Tensor::copy(given.dtype(), {}, given.data());
  return one_output(fill.dtype(), [fill](Call& call, Inputs in) {
    return expanded(call, call.view(fill.dtype(), {}, fill.data()), call.integers(in[0]));
  });
}

MaybePrepared prepare_range(const Setup& setup) {
  return one_output(setup.types[0],
                    with_number(setup.types[0], []<typename T>(T) { return &range<T>; }));
}

}  // namespace burnish::engine
