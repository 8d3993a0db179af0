#include "burnish/passes/fit/matrix.h"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <algorithm>
#include <atomic>
#include <future>

#include "burnish/base/error.h"
#include "burnish/base/hardware.h"
#include "burnish/engine/kernels/table.h"
#include "burnish/passes/analysis/operands.h"

namespace burnish {
namespace {

// In multiplications.
constexpr double kWorthThreads = 1e7;
constexpr size_t kDepthAtOnce = 256;

// Eigen's own order is by columns, so it sees every matrix transposed.
using View = Eigen::Ref<Eigen::MatrixXf>;
using ConstView = Eigen::Ref<const Eigen::MatrixXf>;

Eigen::Index signed_size(size_t size) { return static_cast<Eigen::Index>(size); }

Eigen::Map<Eigen::MatrixXf> turned(Matrix& matrix) {
  return {matrix.values.data(), signed_size(matrix.columns), signed_size(matrix.rows)};
}

Eigen::Map<const Eigen::MatrixXf> turned(const Matrix& matrix) {
  return {matrix.values.data(), signed_size(matrix.columns), signed_size(matrix.rows)};
}

double work_of(size_t a, size_t b, size_t c) {
  return static_cast<double>(a) * static_cast<double>(b) * static_cast<double>(c);
}

void add_to(Matrix& sum, float factor, const Matrix& left, const Matrix& right, bool only_upper) {
  const engine::FloatKernels& kernels = *engine::best_kernel_set().floats;
  const size_t panel = kernels.panel;
  in_blocks(sum.rows, work_of(sum.rows, sum.columns, left.columns), [&](size_t first, size_t rows) {
    std::vector<float> packed(kDepthAtOnce * panel);
    std::vector<float> part(rows * panel);
    for (size_t top = 0; top < left.columns; top += kDepthAtOnce) {
      const size_t depth = std::min(kDepthAtOnce, left.columns - top);
      for (size_t column = only_upper ? first : 0; column < sum.columns; column += panel) {
        const size_t width = std::min(panel, sum.columns - column);
        for (size_t k = 0; k < depth; ++k)
          std::copy_n(&right.row(top + k)[column], width, &packed[k * panel]);
        kernels.product({&left.row(first)[top], left.columns, 1, rows, depth, packed.data(), panel,
                         width, part.data(), panel});
        for (size_t row = 0; row < rows; ++row) {
          float* __restrict to = &sum(first + row, column);
          for (size_t k = 0; k < width; ++k) to[k] += factor * part[row * panel + k];
        }
      }
    }
  });
}

// Leaves the lower factor in the lower half of Eigen's view.
void factor(Matrix& matrix) {
  View view = turned(matrix);
  if (Eigen::LLT<View>(view).info() != Eigen::Success || !view.diagonal().allFinite()) {
    throw Unsupported("a layer's inputs are not finite, or too ill-conditioned to fit.");
  }
}

void solve_in_place(const ConstView& lower, View& right) {
  lower.triangularView<Eigen::Lower>().solveInPlace(right);
  lower.transpose().triangularView<Eigen::Upper>().solveInPlace(right);
}

Tensor borrowed(const Matrix& matrix) {
  return Tensor::view(DType::f32, {signed_size(matrix.rows), signed_size(matrix.columns)},
                      matrix.values.data(), nullptr);
}

}  // namespace

void in_blocks(size_t size, double work, const std::function<void(size_t, size_t)>& body,
               size_t most) {
  static const auto cores = static_cast<size_t>(this_hardware().cores);
  const size_t threads = work < kWorthThreads ? 1 : cores;
  const size_t block = std::clamp<size_t>((size + threads - 1) / threads, 1, most);
  std::atomic<size_t> next = 0;
  const auto take_blocks = [&] {
    for (size_t first = 0; (first = next.fetch_add(block)) < size;)
      body(first, std::min(block, size - first));
  };
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < threads)
    helpers.push_back(std::async(std::launch::async, take_blocks));
  take_blocks();
  for (auto& helper : helpers) helper.get();
}

Matrix::Matrix(const Tensor& tensor)
    : rows(static_cast<size_t>(tensor.shape().at(0))),
      columns(tensor.size() / std::max<size_t>(rows, 1)),
      values(tensor.to_floats()) {}

std::span<float> Matrix::add_row() {
  values.resize(values.size() + columns);
  return row(rows++);
}

Matrix select(const Matrix& matrix, const Positions& rows, const Positions& columns) {
  Matrix result(rows.size(), columns.size());
  float* out = result.values.data();
  for (size_t row : rows) {
    const auto from = matrix.row(row);
    for (size_t column : columns) *out++ = from[column];
  }
  return result;
}

Matrix select_rows(const Matrix& matrix, const Positions& rows) {
  return select(matrix, rows, run_of(0, matrix.columns));
}

Matrix select_columns(const Matrix& matrix, const Positions& columns) {
  return select(matrix, run_of(0, matrix.rows), columns);
}

Matrix transposed(const Matrix& matrix) {
  Matrix result(matrix.columns, matrix.rows);
  if (!matrix.values.empty()) result.values = transposed(borrowed(matrix)).to_floats();
  return result;
}

void add_product(Matrix& sum, float factor, const Matrix& left, const Matrix& right) {
  add_to(sum, factor, left, right, false);
}

Matrix product(const Matrix& left, const Matrix& right) {
  Matrix result(left.rows, right.columns);
  add_product(result, 1, left, right);
  return result;
}

Matrix cross_product(const Matrix& left, const Matrix& right) {
  return product(transposed(left), right);
}

void add_gram(Matrix& sum, const Matrix& rows) { add_to(sum, 1, transposed(rows), rows, true); }

double dot(const Matrix& left, const Matrix& right) {
  return turned(left).cwiseProduct(turned(right)).sum();
}

Matrix cholesky(Matrix matrix) {
  factor(matrix);
  turned(matrix).triangularView<Eigen::StrictlyUpper>().setZero();
  return transposed(matrix);
}

Matrix solve(Matrix matrix, Matrix right) {
  factor(matrix);
  right = transposed(right);
  in_blocks(right.rows, work_of(matrix.rows, matrix.rows, right.rows), [&](auto first, auto count) {
    View block = turned(right).middleCols(signed_size(first), signed_size(count));
    solve_in_place(turned(matrix), block);
  });
  return transposed(right);
}

// They come from the smaller of the two Gram matrices.
Matrix principal_directions(const Matrix& rows) {
  constexpr float kLeastEigenvalueShare = 1e-6F;
  const bool wide = rows.rows < rows.columns;
  const Matrix tall = wide ? transposed(rows) : rows;
  const Matrix gram = cross_product(tall, tall);
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXf> solver(turned(gram));
  if (solver.info() != Eigen::Success) throw Unsupported("a layer's inputs are not finite.");
  const auto& values = solver.eigenvalues();
  Matrix directions(0, gram.rows);
  for (Eigen::Index i = values.size(); i-- > 0;) {
    if (directions.rows > 0 && !(values[i] > kLeastEigenvalueShare * values.maxCoeff())) break;
    const float scale = wide && values[i] > 0 ? 1 / std::sqrt(values[i]) : 1;
    Eigen::Map<Eigen::VectorXf>(directions.add_row().data(), values.size()) =
        scale * solver.eigenvectors().col(i);
  }
  return wide ? cross_product(transposed(directions), rows) : directions;
}

// The lower part of a block of columns depends only on the factor's trailing corner.
Matrix inverse(Matrix matrix) {
  factor(matrix);
  Matrix result(matrix.rows, matrix.rows);
  auto view = turned(result);
  view.setIdentity();
  in_blocks(matrix.rows, work_of(matrix.rows, matrix.rows, matrix.rows),
            [&](auto first, auto count) {
              const Eigen::Index rest = signed_size(matrix.rows - first);
              View block = view.bottomRightCorner(rest, rest).leftCols(signed_size(count));
              solve_in_place(turned(matrix).bottomRightCorner(rest, rest), block);
            });
  const Matrix mirror = transposed(result);
  for (size_t i = 0; i < result.rows; ++i) {
    std::ranges::copy(mirror.row(i).first(i), result.row(i).begin());
  }
  return result;
}

}  // namespace burnish
