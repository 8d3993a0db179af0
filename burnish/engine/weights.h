#pragma once

#include <map>
#include <tuple>

#include "burnish/engine/kernels/table.h"
#include "burnish/engine/memory.h"
#include "burnish/ir/tensor.h"

namespace burnish::engine {

// A product's int8 sums could overflow beyond this depth.
inline constexpr size_t kMostDepth = size_t{1} << 16;

// A product's constant matrix, in panels of columns, as its kernel reads it.
struct PackedMatrix {
  size_t depth = 0;  // for int8, with its padding
  size_t columns = 0;
  size_t panel = 0;
  const std::byte* panels = nullptr;
  const float* terms = nullptr;  // null for floats
  int span = 0;
  int bits = 8;  // of an int8 weight

  bool is_int8() const { return terms != nullptr; }
};

// Rows of floats, or of bytes that each have a step. Both strides are in bytes.
struct ProductRows {
  const std::byte* data;
  size_t count;
  size_t stride;
  const void* steps = nullptr;
  size_t step_stride = 0;
};

// Computes those columns, of which the first begins a panel and goes to `out`.
void multiply(const KernelSet& kernels, const PackedMatrix& matrix, const ProductRows& rows,
              size_t first_column, size_t end_column, float* out, size_t out_stride);
// Likewise for whole rows of floats or of the `quantize` kernel. `out` is the first row's start.
void multiply(const KernelSet& kernels, const PackedMatrix& matrix, const std::byte* rows,
              size_t count, size_t first_column, size_t end_column, float* out);

// The bits in which an int8 product keeps each of these weights: 3 to 6 if they all fit, or else 8.
int packed_bits(const Tensor& matrix, bool transposed);

// What an int8 product has beside its weights. Both tensors hold a float for each column.
struct Int8Terms {
  Tensor scales;
  Tensor bias;
  int zero = 0;  // of its rows' bytes
};

// A model's constants, copied out of its file. Those that several nodes share are kept once.
class Weights {
 public:
  explicit Weights(const KernelSet& kernels) : kernels_(kernels) {}

  // A matrix is [depth, columns], or the other way round if it is `transposed`.
  PackedMatrix pack_floats(const Tensor& matrix, bool transposed);
  PackedMatrix pack_int8(const Tensor& matrix, bool transposed, const Int8Terms& terms);
  // For a transposed matrix that no other node has. Its depth is padded as little as it can be.
  PackedMatrix pack_own_floats(const Tensor& matrix) { return float_panels(matrix, true); }
  PackedMatrix pack_own_int8(const Tensor& matrix, const Int8Terms& terms) {
    return with_terms(int8_panels(matrix, true, kernels_.int8->depth_unit, 8), terms);
  }
  const std::byte* keep(const Tensor& tensor);
  // Zeros, for weights that an operator packs itself.
  template <typename T>
  T* take(size_t count) {
    return reinterpret_cast<T*>(store_.take(count * sizeof(T)));
  }

  const KernelSet& kernels() const { return kernels_; }

  // Lets go of the tensors that it was given.
  void finish() { packed_.clear(); }

 private:
  struct Packed {
    Tensor source;  // so that no other can get its address
    PackedMatrix matrix;
    std::vector<int32_t> sums;  // of each int8 column
  };
  Packed& entry_for(const Tensor& matrix, bool transposed);
  PackedMatrix float_panels(const Tensor& matrix, bool transposed);
  Packed int8_panels(const Tensor& matrix, bool transposed, size_t depth_unit, int bits);
  PackedMatrix with_terms(const Packed& entry, const Int8Terms& terms);

  const KernelSet& kernels_;
  WeightStore store_;
  std::map<std::tuple<const void*, DType, Shape, bool>, Packed> packed_;
};

}  // namespace burnish::engine
