#pragma once

#include "burnish/engine/ops/operator.h"

// The rows of the table of operators, and what operators use of each other.

namespace burnish::engine {

// elementwise.cpp
enum class Binary { add, sub, mul, div, min, max };
Value arithmetic(Call& call, Binary op, const Value& a, const Value& b);
MaybePrepared prepare_arithmetic(const Setup& setup);
MaybePrepared prepare_comparison(const Setup& setup);
MaybePrepared prepare_power(const Setup& setup);
MaybePrepared prepare_clip(const Setup& setup);
MaybePrepared prepare_where(const Setup& setup);
MaybePrepared prepare_batch_norm(const Setup& setup);

// unary.cpp
Value activated(Call& call, Activation activation, const Value& x);
Value square_root(Call& call, const Value& x);
// For an operator of that name, with that node's attributes.
std::optional<Activation> activation_named(const std::string& op, const Node& node);
MaybePrepared prepare_unary(const Setup& setup);
MaybePrepared prepare_activation(const Setup& setup);
MaybePrepared prepare_cast(const Setup& setup);

// shapes.cpp
// From an attribute in older opsets, and else from the second input.
Dims axes_of(Call& call, const std::vector<int64_t>& attribute, const Value& input);
MaybePrepared prepare_identity(const Setup& setup);
MaybePrepared prepare_reshape(const Setup& setup);
MaybePrepared prepare_flatten(const Setup& setup);
MaybePrepared prepare_squeeze(const Setup& setup);
MaybePrepared prepare_unsqueeze(const Setup& setup);
MaybePrepared prepare_shape(const Setup& setup);
MaybePrepared prepare_fill(const Setup& setup);
MaybePrepared prepare_range(const Setup& setup);

// copies.cpp
Value transposed(Call& call, const Value& x, const Dims& perm);
Value expanded(Call& call, const Value& x, const Dims& dims);
// It fails if they cannot be joined along that axis.
Dims joined_dims(Inputs parts, size_t axis);
MaybePrepared prepare_transpose(const Setup& setup);
MaybePrepared prepare_expand(const Setup& setup);
MaybePrepared prepare_tile(const Setup& setup);
MaybePrepared prepare_slice(const Setup& setup);
MaybePrepared prepare_split(const Setup& setup);
MaybePrepared prepare_concat(const Setup& setup);
MaybePrepared prepare_pad(const Setup& setup);

// gathers.cpp
// As i64, counted from the front. It fails for one that is not among so many.
Value checked_indices(Call& call, const Value& indices, int64_t count);
Value gathered(Call& call, const Value& x, const Value& indices, size_t axis);
MaybePrepared prepare_gather(const Setup& setup);
MaybePrepared prepare_gather_nd(const Setup& setup);
MaybePrepared prepare_gather_elements(const Setup& setup);
MaybePrepared prepare_non_zero(const Setup& setup);
MaybePrepared prepare_top_k(const Setup& setup);

// reductions.cpp
MaybePrepared prepare_reduction(const Setup& setup);
MaybePrepared prepare_arg_max(const Setup& setup);
MaybePrepared prepare_cumulative_sum(const Setup& setup);
MaybePrepared prepare_softmax(const Setup& setup);
MaybePrepared prepare_layer_norm(const Setup& setup);

// products.cpp
MaybePrepared prepare_matmul(const Setup& setup);
MaybePrepared prepare_gemm(const Setup& setup);
MaybePrepared prepare_quantize_rows(const Setup& setup);
MaybePrepared prepare_int8_product(const Setup& setup);

// maps.cpp
MaybePrepared prepare_convolve(const Setup& setup);
MaybePrepared prepare_pool(const Setup& setup);
MaybePrepared prepare_mean_of_pixels(const Setup& setup);
MaybePrepared prepare_resample(const Setup& setup);
MaybePrepared prepare_unfold_pixels(const Setup& setup);

// epilogues.cpp
MaybePrepared prepare_linear(const Setup& setup);
MaybePrepared prepare_finish(const Setup& setup);
MaybePrepared prepare_gate(const Setup& setup);
MaybePrepared prepare_join(const Setup& setup);

// low_bit.cpp
MaybePrepared prepare_rotation(const Setup& setup);
MaybePrepared prepare_shortlist(const Setup& setup);

// cached_attention.cpp
MaybePrepared prepare_cached_attention(const Setup& setup);

// attention.cpp
struct KeyStretch {
  size_t first;
  size_t end;
};
// Outside it, no key has any weight under that row of a mask.
KeyStretch heard_stretch(const float* mask, size_t keys);
MaybePrepared prepare_attention(const Setup& setup);

}  // namespace burnish::engine
