// Tensor's conversions between element types.

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/ir/tensor.h"

namespace burnish {
namespace {

struct Half {
  uint16_t bits;

  static Half from(float value) {
    const auto sign = static_cast<uint16_t>(std::signbit(value) ? 0x8000 : 0);
    const float size = std::abs(value);
    uint32_t rest = 0;
    if (std::isnan(value)) {
      rest = 0x7e00;
    } else if (size >= 65520.0F) {
      rest = 0x7c00;
    } else if (size < 0x1p-14F) {
      rest = static_cast<uint32_t>(std::nearbyint(size * 0x1p24F));
    } else {
      const auto wide = std::bit_cast<uint32_t>(size);
      rest = (wide - (112U << 23) + 0xfff + ((wide >> 13) & 1)) >> 13;
    }
    return {static_cast<uint16_t>(sign | rest)};
  }

  float value() const {
    const int exponent = (bits >> 10) & 31;
    const int fraction = bits & 1023;
    float size = std::ldexp(static_cast<float>(fraction + (exponent ? 1024 : 0)),
                            (exponent ? exponent : 1) - 25);
    if (exponent == 31) size = fraction ? NAN : INFINITY;
    return (bits & 0x8000) ? -size : size;
  }
};

struct BrainFloat {
  uint16_t bits;

  static BrainFloat from(float value) {
    if (std::isnan(value)) return {0x7fc0};
    const auto wide = std::bit_cast<uint32_t>(value);
    return {static_cast<uint16_t>((wide + 0x7fff + ((wide >> 16) & 1)) >> 16)};
  }

  float value() const { return std::bit_cast<float>(static_cast<uint32_t>(bits) << 16); }
};

struct Boolean {
  uint8_t bits;

  static Boolean from(float value) { return {static_cast<uint8_t>(value != 0)}; }
  float value() const { return bits ? 1.0F : 0.0F; }
};

template <typename To, typename From>
To convert(From value) {
  if constexpr (std::is_class_v<From>) {
    return convert<To>(value.value());
  } else if constexpr (std::is_class_v<To>) {
    return To::from(static_cast<float>(value));
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value)) return 0;
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
    return value <= static_cast<From>(Limits::min()) ? Limits::min() : static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

template <typename Function>
void with_type(DType dtype, const Function& function) {
  switch (dtype) {
    case DType::f32:
      return function(float{});
    case DType::f64:
      return function(double{});
    case DType::f16:
      return function(Half{});
    case DType::bf16:
      return function(BrainFloat{});
    case DType::boolean:
      return function(Boolean{});
    case DType::i8:
      return function(int8_t{});
    case DType::i16:
      return function(int16_t{});
    case DType::i32:
      return function(int32_t{});
    case DType::i64:
      return function(int64_t{});
    case DType::u8:
      return function(uint8_t{});
    case DType::u16:
      return function(uint16_t{});
    case DType::u32:
      return function(uint32_t{});
    case DType::u64:
      return function(uint64_t{});
    default:
      throw Unsupported(strf("values of type {} cannot be converted.", to_string(dtype)));
  }
}

template <typename To>
void convert_all(const Tensor& tensor, To* out) {
  with_type(tensor.dtype(), [&]<typename From>(From value) {
    const char* bytes = tensor.bytes().data();
    const size_t count = tensor.size();
    for (size_t i = 0; i < count; ++i) {
      std::memcpy(&value, bytes + i * sizeof value, sizeof value);
      out[i] = convert<To>(value);
    }
  });
}

template <typename To>
std::vector<To> to_vector(const Tensor& tensor) {
  std::vector<To> values(tensor.size());
  convert_all(tensor, values.data());
  return values;
}

}  // namespace

std::vector<float> Tensor::to_floats() const { return to_vector<float>(*this); }
std::vector<double> Tensor::to_doubles() const { return to_vector<double>(*this); }
std::vector<int64_t> Tensor::to_ints() const { return to_vector<int64_t>(*this); }

Tensor Tensor::cast(DType dtype) const {
  if (dtype == dtype_) return *this;
  Tensor result = uninitialized(dtype, shape_);
  // Going through the widest type of the same kind is exact, and keeps the code small.
  with_type(dtype, [&]<typename To>(To) {
    auto* out = static_cast<To*>(result.mutable_data());
    if (is_float(dtype_) || dtype_ == DType::u64) {
      for (double value : to_doubles()) *out++ = convert<To>(value);
    } else {
      for (int64_t value : to_ints()) *out++ = convert<To>(value);
    }
  });
  return result;
}

}  // namespace burnish
