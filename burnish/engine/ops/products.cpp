// Matrix products, in float and in int8.

#include "burnish/engine/ops/ops.h"
#include "burnish/engine/ops/walk.h"

namespace burnish::engine {
namespace {

bool is_matrix(const Tensor* tensor) { return tensor && tensor->rank() == 2 && tensor->size() > 0; }

PackedMatrix packed_floats(const Setup& setup, const Tensor& matrix, bool transposed) {
  return setup.weights ? setup.weights->pack_floats(matrix, transposed) : PackedMatrix();
}

Value times_constant(Call& call, const Value& x, const PackedMatrix& matrix) {
  const size_t width = matrix.depth + (matrix.is_int8() ? kDepthUnit : 0);
  if (x.rank() == 0 || x.width() != width)
    fail("the shape {} does not end in {}, as the weights need.", to_string(x.dims()), width);
  return call.stage().add_product(x, matrix);
}

// Both have at least two axes.
Value times_matrices(Call& call, const Value& a, const Value& b) {
  const auto rows = static_cast<size_t>(a.dims().from_end(2));
  const size_t depth = a.width();
  const size_t columns = b.width();
  if (b.dims().from_end(2) != a.dims().from_end(1))
    fail("the shapes {} and {} cannot be multiplied.", to_string(a.dims()), to_string(b.dims()));
  const Dims stacks[] = {a.dims().part(0, a.rank() - 2), b.dims().part(0, b.rank() - 2)};
  const Dims stack = broadcast(stacks[0], stacks[1]);
  Dims dims = stack;
  dims.append({a.dims().from_end(2), b.dims().from_end(1)});
  const float* left = call.data<float>(a);
  const float* right = call.data<float>(b);
  Value result = call.make(DType::f32, dims);
  if (result.count() == 0) return result;

  const Walk walk(stack, {broadcast_strides(stacks[0], stack.size()),
                          broadcast_strides(stacks[1], stack.size())});
  const size_t panel = call.floats().panel;
  const size_t panels = parts_of(columns, panel);
  const size_t items = stack.count() * panels;
  constexpr size_t kLeastTaskProducts = 50'000;
  const size_t seats = call.team().seats();
  const size_t least_task = kLeastTaskProducts / (depth + 1) + 1;
  const size_t tasks = std::min({items, 8 * seats, parts_of(result.count(), least_task)});
  const Value scratch = call.scratch(seats * depth * panel * sizeof(float));
  float* all_packed = call.data<float>(scratch);
  float* out = call.data<float>(result);
  call.team().run(tasks, seats, [&](size_t task, size_t seat) {
    float* packed = all_packed + seat * depth * panel;
    for (size_t item = items * task / tasks; item < items * (task + 1) / tasks; ++item) {
      const Walk::Offsets at = walk.offsets_of(item / panels);
      const size_t first = item % panels * panel;
      const size_t width = std::min(panel, columns - first);
      const float* source = right + static_cast<size_t>(at[1]) * depth * columns + first;
      for (size_t k = 0; k < depth; ++k)
        std::fill_n(std::copy_n(source + k * columns, width, packed + k * panel), panel - width,
                    0.0F);
      call.floats().product({left + static_cast<size_t>(at[0]) * rows * depth, depth, 1, rows,
                             depth, packed, panel, width,
                             out + item / panels * rows * columns + first, columns});
    }
  });
  return result;
}

// A vector counts as a row on the left and as a column on the right, and that axis then goes.
Value matmul(Call& call, Inputs in) {
  if (in[0].rank() == 0 || in[1].rank() == 0) fail("a scalar is no matrix.");
  const Value result = times_matrices(
      call, in[0].with_rank(2), in[1].rank() > 1 ? in[1] : in[1].reshaped({in[1].dims()[0], 1}));
  Dims dims = result.dims().part(0, result.rank() - 2);
  if (in[0].rank() > 1) dims.push_back(result.dims().from_end(2));
  if (in[1].rank() > 1) dims.push_back(result.dims().from_end(1));
  return result.reshaped(dims);
}

struct Gemm {
  std::optional<PackedMatrix> constant;
  std::array<bool, 2> turned;
  float alpha;
  float beta;

  Value operator()(Call& call, Inputs in) const {
    const auto matrix = [&](size_t i) {
      if (in[i].rank() != 2) fail("the shape {} is no matrix's.", to_string(in[i].dims()));
      return turned[i] ? transposed(call, in[i], {1, 0}) : in[i];
    };
    const auto scaled = [&](const Value& x, const float& factor) {
      return factor == 1 ? x : arithmetic(call, Binary::mul, x, call.view(DType::f32, {}, &factor));
    };
    const Value result = scaled(constant ? times_constant(call, matrix(0), *constant)
                                         : times_matrices(call, matrix(0), matrix(1)),
                                alpha);
    return in[2] && beta != 0 ? arithmetic(call, Binary::add, result, scaled(in[2], beta)) : result;
  }
};

}  // namespace

MaybePrepared prepare_matmul(const Setup& setup) {
  const bool turned = setup.integer("transposed", 0) != 0;
  if (!is_matrix(setup.constants[1]))
    return turned ? std::nullopt : std::optional(one_output(DType::f32, matmul));
  const auto run = [matrix = packed_floats(setup, *setup.constants[1], turned)](
                       Call& call, Inputs in) { return times_constant(call, in[0], matrix); };
  return one_output(DType::f32, run, {1});
}

MaybePrepared prepare_gemm(const Setup& setup) {
  Gemm gemm{std::nullopt,
            {setup.integer("transA", 0) != 0, setup.integer("transB", 0) != 0},
            setup.node.get<float>("alpha", 1),
            setup.node.get<float>("beta", 1)};
  if (!is_matrix(setup.constants[1])) return one_output(DType::f32, gemm);
  gemm.constant = packed_floats(setup, *setup.constants[1], gemm.turned[1]);
  return one_output(DType::f32, gemm, {1});
}

MaybePrepared prepare_quantize_rows(const Setup& setup) {
  const auto depth = static_cast<size_t>(setup.integer("depth", 0));
  const int64_t zero = setup.integer("zero", 0);
  const auto least_step = setup.node.get<float>("least_step", 0);
  if (depth == 0 || depth > kMostDepth || (zero != 0 && zero != 128)) return std::nullopt;
  return one_output(DType::u8, [=](Call& call, Inputs in) {
    const Value& x = in[0];
    if (x.rank() == 0 || x.width() != depth)
      fail("the shape {} does not end in {}, as the weights need.", to_string(x.dims()), depth);
    const auto width = static_cast<int64_t>(round_up(depth, kDepthUnit) + kDepthUnit);
    return call.stage().add(
        DType::u8, x.dims().with(x.rank() - 1, width), x.rows(), {x, x.rows()}, {},
        [=, quantize = call.floats().quantize](const void* row, const void*, void* out) {
          quantize(static_cast<const float*>(row), depth, static_cast<int>(zero), least_step,
                   static_cast<uint8_t*>(out));
        });
  });
}

MaybePrepared prepare_int8_product(const Setup& setup) {
  const Tensor* weights = setup.constants[1];
  const bool turned = setup.integer("transposed", 0) != 0;
  const int64_t zero = setup.integer("zero", 0);
  if (!is_matrix(weights) || (zero != 0 && zero != 128)) return std::nullopt;
  const Shape columns = {weights->shape()[turned ? 0 : 1]};
  const auto fits = [&](const Tensor* own) { return own && own->shape() == columns; };
  if (!fits(setup.constants[2]) || !fits(setup.constants[3]) ||
      std::cmp_greater(weights->shape()[turned ? 1 : 0], kMostDepth)) {
    return std::nullopt;
  }
  const Int8Terms terms{*setup.constants[2], *setup.constants[3], static_cast<int>(zero)};
  const PackedMatrix matrix =
      setup.weights ? setup.weights->pack_int8(*weights, turned, terms) : PackedMatrix();
  const auto run = [matrix](Call& call, Inputs in) { return times_constant(call, in[0], matrix); };
  Prepared prepared = one_output(DType::f32, run, {1, 2, 3});
  prepared.is_integer = true;
  return prepared;
}

}  // namespace burnish::engine
