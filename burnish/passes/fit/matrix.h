#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "burnish/ir/tensor.h"

// The dense algebra of the closed-form fits. Products run on the engine's kernels. Only matrix.cpp
// includes Eigen, which compiles slowly.

namespace burnish {

using Positions = std::vector<size_t>;

// Row-major.
struct Matrix {
  size_t rows = 0;
  size_t columns = 0;
  std::vector<float> values;

  Matrix() = default;
  Matrix(size_t rows, size_t columns) : rows(rows), columns(columns), values(rows * columns) {}
  // The tensor's first axis counts the rows.
  explicit Matrix(const Tensor& tensor);

  float& operator()(size_t row, size_t column) { return values[row * columns + column]; }
  float operator()(size_t row, size_t column) const { return values[row * columns + column]; }
  std::span<float> row(size_t i) { return {values.data() + i * columns, columns}; }
  std::span<const float> row(size_t i) const { return {values.data() + i * columns, columns}; }
  // Returns the new row, which is zero.
  std::span<float> add_row();
};

Matrix select(const Matrix& matrix, const Positions& rows, const Positions& columns);
Matrix select_rows(const Matrix& matrix, const Positions& rows);
Matrix select_columns(const Matrix& matrix, const Positions& columns);
Matrix transposed(const Matrix& matrix);

// sum += factor * left * right
void add_product(Matrix& sum, float factor, const Matrix& left, const Matrix& right);
Matrix product(const Matrix& left, const Matrix& right);
// transposed(left) * right
Matrix cross_product(const Matrix& left, const Matrix& right);
// Adds transposed(rows) * rows, but only the upper half is whole, which is all that cholesky()
// reads.
void add_gram(Matrix& sum, const Matrix& rows);
// The sum of the products of equal positions.
double dot(const Matrix& left, const Matrix& right);

// For a symmetric, positive definite matrix. They throw Unsupported for any other.
Matrix cholesky(Matrix matrix);  // the lower factor
Matrix solve(Matrix matrix, Matrix right);
Matrix inverse(Matrix matrix);

// The right singular vectors as rows, from the strongest on, as far as they are not noise.
Matrix principal_directions(const Matrix& rows);

// Calls body(first, count) on blocks of `size` positions, in parallel if so many multiplications
// are worth it. A block has at most `most` positions.
void in_blocks(size_t size, double work, const std::function<void(size_t, size_t)>& body,
               size_t most = 256);

}  // namespace burnish
