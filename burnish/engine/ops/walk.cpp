#include "burnish/engine/ops/walk.h"

#include <cstring>

namespace burnish::engine {
namespace {

constexpr size_t kTurnedElements = 4096;

// to[c * rows + r] = from[r * stride + c]
template <typename T>
void turn(const T* from, size_t stride, size_t rows, size_t columns, T* __restrict to) {
  // An image's colours.
  if (rows == 3) {
    for (size_t c = 0; c < columns; ++c) {
      _Pragma("GCC unroll 3") for (size_t r = 0; r < 3; ++r) to[3 * c + r] = from[r * stride + c];
    }
    return;
  }
  if (sizeof(T) == 4) return transpose_block(from, stride, rows, columns, to, rows);
  for (size_t r = 0; r < rows; ++r) {
    for (size_t c = 0; c < columns; ++c) to[c * rows + r] = from[r * stride + c];
  }
}

}  // namespace

Dims strides_of(const Dims& dims) {
  Dims strides = dims;
  for (size_t axis = 0; axis < dims.size(); ++axis)
    strides[axis] = static_cast<int64_t>(dims.count(axis + 1));
  return strides;
}

Dims broadcast_strides(const Dims& dims, size_t rank) {
  const Dims own = strides_of(dims);
  Dims strides;
  for (size_t place = rank; place > 0; --place)
    strides.push_back(dims.from_end(place) == 1 ? 0 : own.from_end(place));
  return strides;
}

Dims broadcast(const Dims& a, const Dims& b) {
  Dims dims;
  for (size_t place = std::max(a.size(), b.size()); place > 0; --place) {
    const int64_t left = a.from_end(place);
    const int64_t right = b.from_end(place);
    if (left != right && left != 1 && right != 1)
      fail("the shapes {} and {} do not fit together.", to_string(a), to_string(b));
    dims.push_back(left == 1 ? right : left);
  }
  checked_count(dims);
  return dims;
}

Walk::Walk(const Dims& dims, std::initializer_list<Dims> strides) {
  const auto stride = [&](size_t operand, size_t axis) {
    return operand < strides.size() ? strides.begin()[operand][axis] : 0;
  };
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] == 1) continue;
    bool follows = !dims_.empty();
    for (size_t k = 0; follows && k < strides_.size(); ++k)
      follows = step(k) == stride(k, axis) * dims[axis];
    if (!follows) {
      dims_.push_back(1);
      for (Dims& own : strides_) own.push_back(0);
    }
    const size_t last = dims_.size() - 1;
    dims_[last] *= dims[axis];
    for (size_t k = 0; k < strides_.size(); ++k) strides_[k][last] = stride(k, axis);
  }
}

Walk::Offsets Walk::start(size_t line, Dims& place) const {
  Offsets offsets{};
  place = dims_;
  for (size_t axis = dims_.size(); axis-- > 1;) {
    const auto size = static_cast<size_t>(dims_[axis - 1]);
    place[axis - 1] = static_cast<int64_t>(line % size);
    line /= size;
    for (size_t k = 0; k < offsets.size(); ++k)
      offsets[k] += place[axis - 1] * strides_[k][axis - 1];
  }
  return offsets;
}

Walk::Offsets Walk::offsets_of(size_t index) const {
  Dims place;
  Offsets offsets = start(index / length(), place);
  for (size_t k = 0; k < offsets.size(); ++k)
    offsets[k] += static_cast<int64_t>(index % length()) * step(k);
  return offsets;
}

void Walk::advance(Dims& place, Offsets& offsets) const {
  for (size_t axis = dims_.size(); axis-- > 1;) {
    const bool wraps = ++place[axis - 1] == dims_[axis - 1];
    const int64_t move = wraps ? 1 - dims_[axis - 1] : 1;
    for (size_t k = 0; k < offsets.size(); ++k) offsets[k] += move * strides_[k][axis - 1];
    if (!wraps) return;
    place[axis - 1] = 0;
  }
}

void transpose_block(const void* from, size_t from_stride, size_t rows, size_t columns, void* to,
                     size_t to_stride) {
  using Four = uint32_t __attribute__((vector_size(16)));
  const auto* source = static_cast<const uint32_t*>(from);
  auto* target = static_cast<uint32_t*>(to);
  const size_t whole_rows = rows / 4 * 4;
  const size_t whole_columns = columns / 4 * 4;
  for (size_t r = 0; r < whole_rows; r += 4) {
    for (size_t c = 0; c < whole_columns; c += 4) {
      const auto get = [&](size_t i) {
        Four row;
        std::memcpy(&row, source + (r + i) * from_stride + c, sizeof row);
        return row;
      };
      const auto put = [&](size_t i, Four row) {
        std::memcpy(target + (c + i) * to_stride + r, &row, sizeof row);
      };
      const auto low = [](Four a, Four b) { return __builtin_shufflevector(a, b, 0, 4, 1, 5); };
      const auto high = [](Four a, Four b) { return __builtin_shufflevector(a, b, 2, 6, 3, 7); };
      const Four even[] = {low(get(0), get(2)), high(get(0), get(2))};
      const Four odd[] = {low(get(1), get(3)), high(get(1), get(3))};
      put(0, low(even[0], odd[0]));
      put(1, high(even[0], odd[0]));
      put(2, low(even[1], odd[1]));
      put(3, high(even[1], odd[1]));
    }
  }
  for (size_t r = whole_columns == columns ? whole_rows : 0; r < rows; ++r) {
    for (size_t c = r < whole_rows ? whole_columns : 0; c < columns; ++c)
      std::memcpy(target + c * to_stride + r, source + r * from_stride + c, sizeof *source);
  }
}

Value strided_copy(Call& call, const Value& x, int64_t offset, const Dims& dims,
                   const Dims& strides) {
  if (checked_count(dims) == 0) return call.make(x.dtype(), dims);
  const Walk walk(dims, {strides});
  if (dims.count() == x.count() && walk.lines() == 1 && walk.step(0) == 1) return x.reshaped(dims);
  const std::byte* bytes = call.data(x);
  Value result = call.make(x.dtype(), dims);
  const size_t length = walk.length();
  const int64_t step = walk.step(0);
  with_width(x.dtype(), [&]<typename T>(T) {
    const T* from = reinterpret_cast<const T*>(bytes) + offset;
    T* to = call.data<T>(result);
    const size_t rank = walk.dims().size();
    if (sizeof(T) <= 4 && rank >= 2 && step > 1 && walk.strides(0)[rank - 2] == 1) {
      const auto across = static_cast<size_t>(walk.dims()[rank - 2]);
      const Walk matrices(walk.dims().part(0, rank - 2), {walk.strides(0)});
      // Each matrix is turned in strips that stay in the cache.
      const size_t width = round_up(parts_of(kTurnedElements, length), kCacheLine / sizeof(T));
      const size_t strips = parts_of(across, width);
      const size_t count = matrices.dims().count() * strips;
      return call.spread(count, 4 * result.count(), [&](size_t first, size_t end) {
        for (size_t i = first; i < end; ++i) {
          const size_t column = i % strips * width;
          turn(from + matrices.offsets_of(i / strips)[0] + column, static_cast<size_t>(step),
               length, std::min(width, across - column),
               to + (i / strips * across + column) * length);
        }
      });
    }
    walk.each_line(call, result.bytes(), [&](size_t line, const Walk::Offsets& at) {
      const T* source = from + at[0];
      T* target = to + line * length;
      if (step == 1) {
        std::copy_n(source, length, target);
      } else if (step == 0) {
        std::fill_n(target, length, *source);
      } else {
        for (size_t i = 0; i < length; ++i) target[i] = source[static_cast<int64_t>(i) * step];
      }
    });
  });
  return result;
}

}  // namespace burnish::engine
