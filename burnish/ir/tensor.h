#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace burnish {

// Numbered as in ONNX.
enum class DType : int32_t {
  undefined = 0,
  f32 = 1,
  u8 = 2,
  i8 = 3,
  u16 = 4,
  i16 = 5,
  i32 = 6,
  i64 = 7,
  string = 8,
  boolean = 9,
  f16 = 10,
  f64 = 11,
  u32 = 12,
  u64 = 13,
  c64 = 14,
  c128 = 15,
  bf16 = 16,
  f8e4m3fn = 17,
  f8e4m3fnuz = 18,
  f8e5m2 = 19,
  f8e5m2fnuz = 20,
  u4 = 21,
  i4 = 22,
  f4e2m1 = 23,
  f8e8m0 = 24,
  u2 = 25,
  i2 = 26,
};

// The enumerator's name, with "bool" for boolean.
std::string to_string(DType dtype);
std::optional<DType> parse_dtype(std::string_view name);
// Zero for strings and for types that Burnish does not know.
int bit_width(DType dtype);
// f16, bf16, f32 and f64.
bool is_float(DType dtype);
// 8 to 64 bits, signed or not.
bool is_integer(DType dtype);
// Either of those or a boolean, which Tensor can convert. Not promised.
inline bool is_numeric(DType dtype) {
  return is_float(dtype) || is_integer(dtype) || dtype == DType::boolean;
}

template <typename T>
constexpr DType dtype_of() {
  if (std::is_same_v<T, float>) return DType::f32;
  if (std::is_same_v<T, double>) return DType::f64;
  if (std::is_same_v<T, bool>) return DType::boolean;
  if (std::is_same_v<T, int8_t>) return DType::i8;
  if (std::is_same_v<T, int16_t>) return DType::i16;
  if (std::is_same_v<T, int32_t>) return DType::i32;
  if (std::is_same_v<T, int64_t>) return DType::i64;
  if (std::is_same_v<T, uint8_t>) return DType::u8;
  if (std::is_same_v<T, uint16_t>) return DType::u16;
  if (std::is_same_v<T, uint32_t>) return DType::u32;
  if (std::is_same_v<T, uint64_t>) return DType::u64;
  return DType::undefined;
}

using Shape = std::vector<int64_t>;

// "[2,3]"
std::string to_string(const Shape& shape);
// Both throw InputError for a negative size or an overflow.
int64_t element_count(const Shape& shape);
size_t byte_count(DType dtype, const Shape& shape);

// An immutable array in row-major order. Copies share their bytes.
class Tensor {
 public:
  Tensor() = default;

  // Points at bytes that `owner` keeps alive. They need not be aligned.
  static Tensor view(DType dtype, Shape shape, const void* data, std::shared_ptr<const void> owner);
  static Tensor copy(DType dtype, Shape shape, const void* data);
  // Fill it through mutable_data() before sharing it.
  static Tensor uninitialized(DType dtype, Shape shape);
  static Tensor of_strings(Shape shape, std::vector<std::string> values);
  template <typename T>
  static Tensor of(Shape shape, const std::vector<T>& values) {
    require_count(shape, values.size());
    return copy(dtype_of<T>(), std::move(shape), values.data());
  }
  template <typename T>
  static Tensor scalar(T value) {
    return copy(dtype_of<T>(), {}, &value);
  }

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  size_t rank() const { return shape_.size(); }
  size_t size() const { return size_; }
  const void* data() const { return data_; }
  void* mutable_data() { return const_cast<void*>(data_); }
  std::string_view bytes() const { return {static_cast<const char*>(data_), byte_size_}; }
  const std::vector<std::string>& strings() const;

  // The type must match and the bytes must be aligned, as they are in what a model returns.
  template <typename T>
  std::span<const T> values() const {
    require_values(dtype_of<T>());
    return {static_cast<const T*>(data_), size_};
  }

  // Converted copies, from any float, integer or boolean type.
  std::vector<float> to_floats() const;
  std::vector<double> to_doubles() const;
  std::vector<int64_t> to_ints() const;
  // Converts as a C++ cast does, rounding to nearest even for 16-bit floats.
  Tensor cast(DType dtype) const;

  Tensor reshaped(Shape shape) const;
  // A view of `count` positions along the first axis.
  Tensor rows(int64_t first, int64_t count) const;
  // Itself, or a copy if its bytes are not aligned for their type.
  Tensor aligned() const;

  // The same type, shape and bytes.
  bool operator==(const Tensor& other) const;

 private:
  static void require_count(const Shape& shape, size_t count);
  void require_values(DType dtype) const;

  DType dtype_ = DType::undefined;
  Shape shape_;
  size_t size_ = 0;
  size_t byte_size_ = 0;
  const void* data_ = nullptr;
  std::shared_ptr<const void> owner_;
};

using TensorMap = std::map<std::string, Tensor>;

// "f32[2,3]"
std::string describe(const Tensor& tensor);
// Joins tensors of one type and shape along a new first axis.
Tensor stack(const std::vector<Tensor>& parts);

}  // namespace burnish
