// Operators that move elements to places which depend only on sizes.

#include <cstring>

#include "burnish/engine/ops/ops.h"
#include "burnish/engine/ops/walk.h"

namespace burnish::engine {
namespace {

// So many neighbouring positions along one axis, which has them.
Value stretch(Call& call, const Value& x, size_t axis, int64_t first, int64_t count) {
  const Dims dims = x.dims().with(axis, count);
  const Dims strides = strides_of(x.dims());
  if (!x.is_pending() || axis + 1 < x.rank())
    return strided_copy(call, x, first * strides[axis], dims, strides);
  const size_t skipped = static_cast<size_t>(first) * element_bytes(x.dtype());
  const size_t bytes = static_cast<size_t>(count) * element_bytes(x.dtype());
  return call.stage().add(x.dtype(), dims, x.rows(), {x, x.rows()}, {},
                          [=](const void* row, const void*, void* out) {
                            std::memcpy(out, static_cast<const std::byte*>(row) + skipped, bytes);
                          });
}

Value slice_axis(Call& call, const Value& x, size_t axis, int64_t start, int64_t end,
                 int64_t step) {
  if (step == 0) fail("a slice has the step 0.");
  const int64_t size = x.dims()[axis];
  if (size == 0) return x;
  step = std::clamp(step, -size, size);
  const auto place = [&](int64_t given, int64_t least, int64_t most) {
    return std::clamp(given < 0 ? given + size : given, least, most);
  };
  // ONNX Runtime reads these as the far end in either direction.
  if (step < 0 && (end == INT32_MAX || end == INT64_MAX)) end = INT64_MIN;
  start = place(start, 0, step > 0 ? size : size - 1);
  end = step > 0 ? place(end, 0, size) : place(end, -1, size - 1);
  const int64_t count = std::max<int64_t>((end - start + step + (step > 0 ? -1 : 1)) / step, 0);
  if (step == 1) return stretch(call, x, axis, start, count);
  const Dims strides = strides_of(x.dims());
  return strided_copy(call, x, start * strides[axis], x.dims().with(axis, count),
                      strides.with(axis, strides[axis] * step));
}

Value sliced(Call& call, Inputs in) {
  const size_t count = in[1].count();
  if (std::ranges::any_of(in.subspan(2),
                          [&](const Value& own) { return own && own.count() != count; }))
    fail("a slice's starts, ends, axes and steps differ in number.");
  Value result = in[0];
  for (size_t i = 0; i < count; ++i) {
    const int64_t axis = in[3] ? call.integer(in[3], i) : static_cast<int64_t>(i);
    result = slice_axis(call, result, checked_axis(axis, result.rank()), call.integer(in[1], i),
                        call.integer(in[2], i), in[4] ? call.integer(in[4], i) : 1);
  }
  return result;
}

Value joined(Call& call, Inputs parts, size_t axis) {
  const Dims dims = joined_dims(parts, axis);
  for (const Value& part : parts) call.data(part);
  Value result = call.make(parts[0].dtype(), dims);
  if (result.bytes() == 0) return result;
  const size_t outer = dims.count(0, axis);
  std::byte* out = call.data(result);
  call.spread(outer, result.bytes(), [&](size_t first, size_t end) {
    std::byte* to = out + first * (result.bytes() / outer);
    for (size_t i = first; i < end; ++i) {
      for (const Value& part : parts) {
        const size_t bytes = part.bytes() / outer;
        to = std::copy_n(part.buffer()->block.data + i * bytes, bytes, to);
      }
    }
  });
  return result;
}

Value padded(Call& call, Inputs in) {
  static constexpr int64_t kZero = 0;
  constexpr int64_t kFarthest = int64_t{1} << 40;
  const Value fill = in[2] ? in[2].reshaped({}) : call.view(in[0].dtype(), {}, &kZero);
  Value result = in[0];
  const size_t rank = result.rank();
  if (in[1].count() != 2 * rank) fail("there are {} pads for {} axes.", in[1].count(), rank);
  for (size_t axis = 0; axis < rank; ++axis) {
    const int64_t before = std::clamp(call.integer(in[1], axis), -kFarthest, kFarthest);
    const int64_t after = std::clamp(call.integer(in[1], rank + axis), -kFarthest, kFarthest);
    if (before == 0 && after == 0) continue;
    const auto side = [&](int64_t size) {
      return expanded(call, fill, result.dims().with(axis, std::max<int64_t>(size, 0)));
    };
    const int64_t size = result.dims()[axis] + before + after;
    if (size < 0) fail("the pads leave axis {} the size {}.", axis, size);
    const Value whole = joined(call, std::array{side(before), result, side(after)}, axis);
    result = stretch(call, whole, axis, std::max<int64_t>(-before, 0), size);
  }
  return result;
}

Value tiled(Call& call, Inputs in) {
  const Dims repeats = call.integers(in[1]);
  Value result = in[0];
  if (repeats.size() != result.rank())
    fail("there are {} repeats for {} axes.", repeats.size(), result.rank());
  for (size_t axis = 0; axis < repeats.size(); ++axis) {
    const Dims dims = result.dims();
    const auto inner = static_cast<int64_t>(dims.count(axis));
    checked_count({dims[axis], repeats[axis]});
    result = strided_copy(call, result, 0,
                          {static_cast<int64_t>(dims.count(0, axis)), repeats[axis], inner},
                          {inner, 0, 1})
                 .reshaped(dims.with(axis, dims[axis] * repeats[axis]));
  }
  return result;
}

}  // namespace

Dims joined_dims(Inputs parts, size_t axis) {
  Dims dims = parts[0].dims().with(axis, 0);
  for (const Value& part : parts) {
    if (part.rank() != dims.size() || part.dims().with(axis, dims[axis]) != dims) {
      fail("the shapes {} and {} cannot be joined along axis {}.", to_string(parts[0].dims()),
           to_string(part.dims()), axis);
    }
    dims[axis] += part.dims()[axis];
  }
  return dims;
}

Value transposed(Call& call, const Value& x, const Dims& perm) {
  const Dims own = strides_of(x.dims());
  Dims dims;
  Dims strides;
  for (const int64_t axis : perm) {
    if (axis < 0 || std::ranges::count(perm, axis) > 1) break;
    dims.push_back(x.dims()[checked_axis(axis, x.rank())]);
    strides.push_back(own[static_cast<size_t>(axis)]);
  }
  if (dims.size() != x.rank() || perm.size() != x.rank())
    fail("{} is no order of {} axes.", to_string(perm), x.rank());
  return strided_copy(call, x, 0, dims, strides);
}

Value expanded(Call& call, const Value& x, const Dims& dims) {
  const Dims whole = broadcast(x.dims(), dims);
  return strided_copy(call, x, 0, whole, broadcast_strides(x.dims(), whole.size()));
}

MaybePrepared prepare_transpose(const Setup& setup) {
  return one_output(setup.types[0], [listed = setup.list("perm")](Call& call, Inputs in) {
    Dims perm(listed.begin(), listed.end());
    for (size_t axis = in[0].rank(); listed.empty() && axis-- > 0;)
      perm.push_back(static_cast<int64_t>(axis));
    return transposed(call, in[0], perm);
  });
}

MaybePrepared prepare_expand(const Setup& setup) {
  return one_output(setup.types[0], [](Call& call, Inputs in) {
    return expanded(call, in[0], call.integers(in[1]));
  });
}

MaybePrepared prepare_tile(const Setup& setup) { return one_output(setup.types[0], tiled); }

MaybePrepared prepare_slice(const Setup& setup) { return one_output(setup.types[0], sliced); }

MaybePrepared prepare_split(const Setup& setup) {
  const size_t parts = setup.node.outputs.size();
  const std::vector<int64_t> listed = setup.list("split");
  if (parts == 0 || (!listed.empty() && listed.size() != parts)) return std::nullopt;
  const auto run = [listed, given = setup.integer("axis", 0)](Call& call, Inputs in, Outputs out) {
    const size_t axis = checked_axis(given, in[0].rank());
    const int64_t size = in[0].dims()[axis];
    if (in[1] && in[1].count() != out.size())
      fail("there are {} sizes for {} parts.", in[1].count(), out.size());
    const auto even = static_cast<int64_t>(parts_of(static_cast<size_t>(size), out.size()));
    int64_t first = 0;
    for (size_t i = 0; i < out.size(); ++i) {
      const int64_t count = in[1]            ? call.integer(in[1], i)
                            : listed.empty() ? std::min(even, size - first)
                                             : listed[i];
      if (count < 0 || count > size - first || (i + 1 == out.size() && first + count != size))
        fail("the parts do not add up to the size {}.", size);
      out[i] = stretch(call, in[0], axis, std::exchange(first, first + count), count);
    }
  };
  return Prepared{std::vector(parts, setup.types[0]), run};
}

MaybePrepared prepare_concat(const Setup& setup) {
  return one_output(setup.types[0], [axis = setup.integer("axis", 0)](Call& call, Inputs in) {
    return joined(call, in, checked_axis(axis, in[0].rank()));
  });
}

MaybePrepared prepare_pad(const Setup& setup) {
  if (setup.node.get<std::string>("mode", "constant") != "constant") return std::nullopt;
  return one_output(setup.types[0], padded);
}

}  // namespace burnish::engine
