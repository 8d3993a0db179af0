#include "burnish/generation/rows.h"

#include <algorithm>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/generation/decoder.h"

namespace burnish {

std::string_view row_bytes(const Tensor& tensor, size_t row) {
  const size_t bytes = tensor.bytes().size() / row_count(tensor);
  return tensor.bytes().substr(row * bytes, bytes);
}

Tensor gather_rows(const Tensor& tensor, std::span<const size_t> rows) {
  Shape shape = tensor.shape();
  shape[0] = std::ssize(rows);
  Tensor result = Tensor::uninitialized(tensor.dtype(), shape);
  auto* to = static_cast<char*>(result.mutable_data());
  for (const size_t row : rows) to = std::ranges::copy(row_bytes(tensor, row), to).out;
  return result;
}

Tensor extend_rows(const Tensor& matrix, std::span<const Tokens> more) {
  const auto length = static_cast<size_t>(matrix.shape().at(1));
  Tensor result = Tensor::uninitialized(
      DType::i64, {std::ssize(more), matrix.shape()[1] + std::ssize(more.front())});
  auto* to = static_cast<int64_t*>(result.mutable_data());
  for (size_t row = 0; row < more.size(); ++row) {
    to = std::ranges::copy(matrix.values<int64_t>().subspan(row * length, length), to).out;
    to = std::ranges::copy(more[row], to).out;
  }
  return result;
}

const char* growing_input(const TensorMap& prompts) {
  return prompts.contains(kDecoderTokens) ? kDecoderTokens : kTokens;
}

void check_prompts(const TensorMap& prompts) {
  const char* growing = growing_input(prompts);
  if (!prompts.contains(growing))
    throw InputError(strf("the prompts have no '{}'.\nGive their tokens by that name.", growing));
  const Tensor& tokens = prompts.at(growing);
  const auto masked = prompts.find(kTokens);
  for (const auto& [name, tensor] : prompts) {
    const bool is_mask = name == kMask && masked != prompts.end();
    const auto& [other_name, other] = is_mask ? *masked : *prompts.find(growing);
    if (tokens.rank() == 2 && tensor.rank() >= 2 && tensor.size() > 0 &&
        row_count(tensor) == row_count(tokens) && (!is_mask || tensor.shape() == other.shape())) {
      continue;
    }
    throw InputError(
        strf("'{}' is {}, and '{}' is {}.\nGive a row for each sequence, with at least one "
             "token, and a mask of the tokens' shape.",
             name, describe(tensor), other_name, describe(other)));
  }
}

}  // namespace burnish
