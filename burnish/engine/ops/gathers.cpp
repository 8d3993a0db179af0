// Operators that take or give indices.

#include <cmath>
#include <cstring>
#include <numeric>

#include "burnish/engine/ops/ops.h"
#include "burnish/engine/ops/walk.h"

namespace burnish::engine {
namespace {

int64_t checked_index(int64_t index, int64_t count) {
  if (index < -count || index >= count)
    fail("the index {} is outside an axis of the size {}.", index, count);
  return index < 0 ? index + count : index;
}

// The indices have been checked.
Value gather_rows(Call& call, const Value& x, const Value& indices, size_t axis) {
  Dims dims = x.dims().part(0, axis);
  dims.append(indices.dims());
  dims.append(x.dims().part(axis + 1));
  const size_t outer = x.dims().count(0, axis);
  const size_t count = indices.count();
  const size_t bytes = x.dims().count(axis + 1) * element_bytes(x.dtype());
  const auto copy = [bytes](size_t each) {
    return [=](const void* source, const void* places, void* out) {
      const auto copy_all = [&](auto size) {
        for (size_t i = 0; i < each; ++i) {
          const auto place = static_cast<size_t>(static_cast<const int64_t*>(places)[i]);
          std::memcpy(static_cast<std::byte*>(out) + i * size,
                      static_cast<const std::byte*>(source) + place * size, size);
        }
      };
      bytes == sizeof(float) ? copy_all(std::integral_constant<size_t, sizeof(float)>())
                             : copy_all(bytes);
    };
  };
  if (outer > 1 || x.is_pending())
    return call.stage().add(x.dtype(), dims, outer, {x, outer}, {indices}, copy(count));
  if (x.dtype() == DType::f32 || bytes >= kCacheLine)
    return call.stage().add(x.dtype(), dims, count, {x}, {indices, count}, copy(1));
  Value result = call.make(x.dtype(), dims);
  if (result.bytes() > 0) copy(count)(call.data(x), call.data(indices), call.data(result));
  return result;
}

Value gather_nd(Call& call, const Value& x, const Value& indices, size_t shared) {
  const size_t depth = indices.width();
  if (shared >= indices.rank() || depth == 0 || depth > x.rank() || shared + depth > x.rank() ||
      x.dims().part(0, shared) != indices.dims().part(0, shared)) {
    fail("indices of the shape {} do not fit the shape {}.", to_string(indices.dims()),
         to_string(x.dims()));
  }
  Value flat = call.make(DType::i64, indices.dims().part(0, indices.rank() - 1));
  const size_t each = flat.dims().count(shared);
  auto* places = call.data<int64_t>(flat);
  for (size_t i = 0, count = flat.count(); i < count; ++i) {
    auto place = static_cast<int64_t>(shared == 0 ? 0 : i / each);
    for (size_t k = 0; k < depth; ++k) {
      const int64_t size = x.dims()[shared + k];
      place = place * size + checked_index(call.integer(indices, i * depth + k), size);
    }
    places[i] = place;
  }
  Dims table = {static_cast<int64_t>(x.dims().count(0, shared + depth))};
  table.append(x.dims().part(shared + depth));
  return gather_rows(call, x.reshaped(table), flat, 0);
}

Value gather_elements(Call& call, const Value& x, const Value& given, size_t axis) {
  if (!std::ranges::equal(given.dims(), x.dims().with(axis, INT64_MAX), std::less_equal())) {
    fail("indices of the shape {} do not fit the shape {}.", to_string(given.dims()),
         to_string(x.dims()));
  }
  const Value flat = checked_indices(call, given, x.dims()[axis]);
  if (flat.count() == 0) return call.make(x.dtype(), flat.dims());
  const Dims strides = strides_of(x.dims());
  const Walk walk(flat.dims(), {strides.with(axis, 0)});
  auto* places = call.data<int64_t>(flat);
  walk.each_line(call, flat.bytes(), [&](size_t line, const Walk::Offsets& at) {
    int64_t base = at[0];
    for (int64_t& place : std::span(places + line * walk.length(), walk.length()))
      place = place * strides[axis] + std::exchange(base, base + walk.step(0));
  });
  return gather_rows(call, x.reshaped({static_cast<int64_t>(x.count())}), flat, 0);
}

template <typename T>
Value non_zero(Call& call, Inputs in) {
  const Value x = in[0].with_rank(1);
  const std::span<const T> values(call.data<T>(x), x.count());
  const auto found = values.size() - static_cast<size_t>(std::ranges::count(values, T()));
  Value result =
      call.make(DType::i64, {static_cast<int64_t>(x.rank()), static_cast<int64_t>(found)});
  auto* out = call.data<int64_t>(result);
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] == 0) continue;
    auto rest = static_cast<int64_t>(i);
    for (size_t axis = x.rank() - 1; axis > 0; --axis)
      out[axis * found] = std::exchange(rest, rest / x.dims()[axis]) % x.dims()[axis];
    *out++ = rest;
  }
  return result;
}

// Of equals, the earlier comes first. NaN counts as the greatest.
void top_k(Call& call, Inputs in, Outputs out) {
  const size_t axis = checked_axis(-1, in[0].rank());
  const int64_t k = call.integer(in[1].reshaped({}), 0);
  if (k > in[0].dims()[axis]) fail("{} of {} elements are asked for.", k, in[0].width());
  const float* values = call.data<float>(in[0]);
  out[0] = call.make(DType::f32, in[0].dims().with(axis, k));
  out[1] = call.make(DType::i64, out[0].dims());
  if (out[0].count() == 0) return;
  const Value scratch = call.make(DType::i64, {in[0].dims()[axis]});
  const std::span order(call.data<int64_t>(scratch), in[0].width());
  auto* best = call.data<float>(out[0]);
  auto* places = call.data<int64_t>(out[1]);
  for (size_t row = 0; row < in[0].rows(); ++row, values += order.size()) {
    std::iota(order.begin(), order.end(), 0);
    std::ranges::partial_sort(order, order.begin() + k, {}, [&](int64_t i) {
      return std::tuple(!std::isnan(values[i]), std::isnan(values[i]) ? 0 : -values[i], i);
    });
    for (const int64_t i : order.first(static_cast<size_t>(k))) {
      *best++ = values[i];
      *places++ = i;
    }
  }
}

}  // namespace

Value checked_indices(Call& call, const Value& indices, int64_t count) {
  Value result = call.make(DType::i64, indices.dims());
  auto* out = call.data<int64_t>(result);
  for (size_t i = 0, end = indices.count(); i < end; ++i)
    out[i] = checked_index(call.integer(indices, i), count);
  return result;
}

Value gathered(Call& call, const Value& x, const Value& indices, size_t axis) {
  return gather_rows(call, x, checked_indices(call, indices, x.dims()[axis]), axis);
}

MaybePrepared prepare_gather(const Setup& setup) {
  return one_output(setup.types[0], [axis = setup.integer("axis", 0)](Call& call, Inputs in) {
    return gathered(call, in[0], in[1], checked_axis(axis, in[0].rank()));
  });
}

MaybePrepared prepare_gather_nd(const Setup& setup) {
  return one_output(setup.types[0],
                    [shared = setup.integer("batch_dims", 0)](Call& call, Inputs in) {
                      return gather_nd(call, in[0], in[1], static_cast<size_t>(shared));
                    });
}

MaybePrepared prepare_gather_elements(const Setup& setup) {
  return one_output(setup.types[0], [axis = setup.integer("axis", 0)](Call& call, Inputs in) {
    return gather_elements(call, in[0], in[1], checked_axis(axis, in[0].rank()));
  });
}

MaybePrepared prepare_non_zero(const Setup& setup) {
  return one_output(DType::i64,
                    with_type(setup.types[0], []<typename T>(T) { return &non_zero<T>; }));
}

MaybePrepared prepare_top_k(const Setup& setup) {
  if (setup.integer("axis", -1) != -1 || setup.integer("largest", 1) != 1) return std::nullopt;
  return Prepared{{DType::f32, DType::i64}, top_k};
}

}  // namespace burnish::engine
