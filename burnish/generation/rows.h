#pragma once

#include <span>
#include <string_view>

#include "burnish/generation/options.h"
#include "burnish/ir/tensor.h"

// Tensors with a row for each sequence.

namespace burnish {

inline size_t row_count(const Tensor& tensor) { return static_cast<size_t>(tensor.shape().at(0)); }

std::string_view row_bytes(const Tensor& tensor, size_t row);
Tensor gather_rows(const Tensor& tensor, std::span<const size_t> rows);
// An int64 matrix with more columns. The rows of `more` are of one length.
Tensor extend_rows(const Tensor& matrix, std::span<const Tokens> more);

// The input that new tokens are added to: kDecoderTokens if the prompts have it, or else kTokens.
const char* growing_input(const TensorMap& prompts);
// Throws InputError unless they are what Decoder::begin takes.
void check_prompts(const TensorMap& prompts);

}  // namespace burnish
