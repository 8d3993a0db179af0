#include "burnish/passes/fit/matrix.h"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <algorithm>
#include <atomic>
#include <future>

#include "burnish/base/error.h"
#include "burnish/base/hardware.h"
#include "burnish/ir/text.h"
#include "burnish/passes/analysis/operands.h"

namespace burnish {
namespace {

// In multiplications.
constexpr double kWorthThreads = 1e7;
constexpr double kWorthTheRuntime = 4e9;
constexpr size_t kBlock = 256;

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

// Calls body(first, count) on blocks of `size` positions, in parallel if the work is worth it.
void in_blocks(size_t size, double work,
               const std::function<void(Eigen::Index, Eigen::Index)>& body) {
  if (work < kWorthThreads) return body(0, signed_size(size));
  static const auto cores = static_cast<size_t>(this_hardware().cores);
  const size_t block = std::min(kBlock, (size + cores - 1) / cores);
  std::atomic<size_t> next = 0;
  const auto take_blocks = [&] {
    for (size_t first = 0; (first = next.fetch_add(block)) < size;) {
      body(signed_size(first), signed_size(std::min(block, size - first)));
    }
  };
  std::vector<std::future<void>> helpers;
  for (size_t i = 1; i < cores; ++i) helpers.push_back(std::async(std::launch::async, take_blocks));
  take_blocks();
  for (auto& helper : helpers) helper.get();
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
  in_blocks(sum.rows, work_of(sum.rows, sum.columns, left.columns), [&](auto first, auto count) {
    turned(sum).middleCols(first, count).noalias() +=
        factor * turned(right) * turned(left).middleCols(first, count);
  });
}

Matrix product(const Matrix& left, const Matrix& right) {
  Matrix result(left.rows, right.columns);
  add_product(result, 1, left, right);
  return result;
}

Matrix cross_product(const Matrix& left, const Matrix& right, Evaluator& evaluator) {
  if (work_of(left.rows, left.columns, right.columns) < kWorthTheRuntime) {
    return product(transposed(left), right);
  }
  TensorMap inputs = {{"a", borrowed(left)}};
  std::string text = "a = input f32[n,p]; c = Gemm(a, a) transA=1; output c f32[p,p]";
  if (&left != &right) {
    inputs["b"] = borrowed(right);
    text = "a = input f32[n,p]; b = input f32[n,q]; c = Gemm(a, b) transA=1; output c f32[p,q]";
  }
  return Matrix(evaluator.open(parse_text(text))(inputs).at("c"));
}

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
    View block = turned(right).middleCols(first, count);
    solve_in_place(turned(matrix), block);
  });
  return transposed(right);
}

// They come from the smaller of the two Gram matrices.
Matrix principal_directions(const Matrix& rows, Evaluator& evaluator) {
  constexpr float kLeastEigenvalueShare = 1e-6F;
  const bool wide = rows.rows < rows.columns;
  const Matrix tall = wide ? transposed(rows) : rows;
  const Matrix gram = cross_product(tall, tall, evaluator);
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
  return wide ? cross_product(transposed(directions), rows, evaluator) : directions;
}

// The lower part of a block of columns depends only on the factor's trailing corner.
Matrix inverse(Matrix matrix) {
  factor(matrix);
  Matrix result(matrix.rows, matrix.rows);
  auto view = turned(result);
  view.setIdentity();
  in_blocks(matrix.rows, work_of(matrix.rows, matrix.rows, matrix.rows),
            [&](auto first, auto count) {
              const Eigen::Index rest = view.rows() - first;
              View block = view.block(first, first, rest, count);
              solve_in_place(turned(matrix).bottomRightCorner(rest, rest), block);
            });
  const Matrix mirror = transposed(result);
  for (size_t i = 0; i < result.rows; ++i) {
    std::ranges::copy(mirror.row(i).first(i), result.row(i).begin());
  }
  return result;
}

}  // namespace burnish
