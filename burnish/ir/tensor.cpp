#include "burnish/ir/tensor.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <new>

#include "burnish/base/checked.h"

namespace burnish {
namespace {

struct TypeFacts {
  std::string_view name;
  int bits;
};

constexpr std::array<TypeFacts, 27> kTypes = {{
    {"undefined", 0},  {"f32", 32},  {"u8", 8},       {"i8", 8},         {"u16", 16},
    {"i16", 16},       {"i32", 32},  {"i64", 64},     {"string", 0},     {"bool", 8},
    {"f16", 16},       {"f64", 64},  {"u32", 32},     {"u64", 64},       {"c64", 64},
    {"c128", 128},     {"bf16", 16}, {"f8e4m3fn", 8}, {"f8e4m3fnuz", 8}, {"f8e5m2", 8},
    {"f8e5m2fnuz", 8}, {"u4", 4},    {"i4", 4},       {"f4e2m1", 4},     {"f8e8m0", 8},
    {"u2", 2},         {"i2", 2},
}};

constexpr std::align_val_t kAlignment{64};

bool is_known(DType dtype) { return static_cast<size_t>(dtype) < kTypes.size(); }

bool is_aligned(const void* data, DType dtype) {
  const auto width = static_cast<uintptr_t>(std::max(1, bit_width(dtype) / 8));
  return reinterpret_cast<uintptr_t>(data) % width == 0;
}

}  // namespace

std::string to_string(DType dtype) {
  if (!is_known(dtype)) return strf("type{}", static_cast<int>(dtype));
  return std::string(kTypes[static_cast<size_t>(dtype)].name);
}

std::optional<DType> parse_dtype(std::string_view name) {
  for (size_t i = 0; i < kTypes.size(); ++i) {
    if (kTypes[i].name == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

int bit_width(DType dtype) { return is_known(dtype) ? kTypes[static_cast<size_t>(dtype)].bits : 0; }

bool is_float(DType dtype) {
  return dtype == DType::f32 || dtype == DType::f64 || dtype == DType::f16 || dtype == DType::bf16;
}

bool is_integer(DType dtype) {
  return (dtype >= DType::u8 && dtype <= DType::i64) || dtype == DType::u32 || dtype == DType::u64;
}

std::string to_string(const Shape& shape) {
  std::vector<std::string> sizes;
  for (int64_t size : shape) sizes.push_back(std::to_string(size));
  return "[" + join(sizes, ",") + "]";
}

int64_t element_count(const Shape& shape) {
  int64_t count = 1;
  for (int64_t size : shape) {
    if (size < 0) throw InputError(strf("the shape {} has a negative size.", to_string(shape)));
    count = checked_mul(count, size);
  }
  return count;
}

size_t byte_count(DType dtype, const Shape& shape) {
  const int bits = bit_width(dtype);
  if (bits == 0) throw Unsupported(strf("tensors of type {} are not supported.", to_string(dtype)));
  return static_cast<size_t>(checked_add(checked_mul(element_count(shape), bits), 7) / 8);
}

Tensor Tensor::view(DType dtype, Shape shape, const void* data, std::shared_ptr<const void> owner) {
  Tensor tensor;
  tensor.dtype_ = dtype;
  tensor.size_ = static_cast<size_t>(element_count(shape));
  tensor.byte_size_ = byte_count(dtype, shape);
  tensor.shape_ = std::move(shape);
  tensor.data_ = data;
  tensor.owner_ = std::move(owner);
  return tensor;
}

Tensor Tensor::uninitialized(DType dtype, Shape shape) {
  const std::shared_ptr<void> buffer(::operator new(byte_count(dtype, shape), kAlignment),
                                     [](void* data) { ::operator delete(data, kAlignment); });
  return view(dtype, std::move(shape), buffer.get(), buffer);
}

Tensor Tensor::copy(DType dtype, Shape shape, const void* data) {
  Tensor tensor = uninitialized(dtype, std::move(shape));
  if (tensor.byte_size_ > 0) std::memcpy(tensor.mutable_data(), data, tensor.byte_size_);
  return tensor;
}

Tensor Tensor::of_strings(Shape shape, std::vector<std::string> values) {
  require_count(shape, values.size());
  Tensor tensor;
  tensor.dtype_ = DType::string;
  tensor.size_ = values.size();
  tensor.shape_ = std::move(shape);
  tensor.owner_ = std::make_shared<const std::vector<std::string>>(std::move(values));
  return tensor;
}

const std::vector<std::string>& Tensor::strings() const {
  if (dtype_ != DType::string) throw InputError(strf("{} holds no strings.", describe(*this)));
  return *static_cast<const std::vector<std::string>*>(owner_.get());
}

Tensor Tensor::reshaped(Shape shape) const {
  require_count(shape, size_);
  Tensor tensor = *this;
  tensor.shape_ = std::move(shape);
  return tensor;
}

Tensor Tensor::rows(int64_t first, int64_t count) const {
  if (shape_.empty() || first < 0 || count < 0 || count > shape_[0] - first ||
      bit_width(dtype_) < 8) {
    throw InputError(strf("{} has no rows {} to {}.", describe(*this), first, first + count));
  }
  Shape shape = shape_;
  shape[0] = first;
  const size_t offset = byte_count(dtype_, shape);
  shape[0] = count;
  return view(dtype_, std::move(shape), static_cast<const char*>(data_) + offset, owner_);
}

Tensor Tensor::aligned() const {
  return is_aligned(data_, dtype_) ? *this : copy(dtype_, shape_, data_);
}

bool Tensor::operator==(const Tensor& other) const {
  if (dtype_ != other.dtype_ || shape_ != other.shape_) return false;
  if (dtype_ == DType::string) return strings() == other.strings();
  return data_ == other.data_ || bytes() == other.bytes();
}

void Tensor::require_count(const Shape& shape, size_t count) {
  if (static_cast<size_t>(element_count(shape)) != count) {
    throw InputError(strf("{} values do not fill the shape {}.", count, to_string(shape)));
  }
}

void Tensor::require_values(DType dtype) const {
  if (dtype != dtype_) {
    throw InputError(
        strf("{} was read as {}. Use cast() first.", describe(*this), to_string(dtype)));
  }
  if (!is_aligned(data_, dtype_)) {
    throw InputError(strf("{} is not aligned. Use aligned() first.", describe(*this)));
  }
}

std::string describe(const Tensor& tensor) {
  return to_string(tensor.dtype()) + to_string(tensor.shape());
}

Tensor stack(const std::vector<Tensor>& parts) {
  if (parts.empty()) throw InternalError("there is nothing to stack.");
  const Tensor& first = parts.front();
  Shape shape = first.shape();
  shape.insert(shape.begin(), static_cast<int64_t>(parts.size()));
  if (parts.size() == 1) return first.reshaped(std::move(shape));

  Tensor result = Tensor::uninitialized(first.dtype(), std::move(shape));
  auto* next = static_cast<char*>(result.mutable_data());
  for (const Tensor& part : parts) {
    if (part.dtype() != first.dtype() || part.shape() != first.shape() ||
        bit_width(part.dtype()) < 8) {
      throw InputError(strf("cannot stack {} on {}.", describe(part), describe(first)));
    }
    next = std::ranges::copy(part.bytes(), next).out;
  }
  return result;
}

}  // namespace burnish
