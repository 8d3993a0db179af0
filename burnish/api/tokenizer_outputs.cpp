// A tokenizer returns more than many a model takes.

#include <algorithm>
#include <array>

#include "burnish/api/package.h"
#include "burnish/base/format.h"
#include "burnish/runtime/feed.h"

namespace burnish {
namespace {

constexpr const char* kTokenTypes = "token_type_ids";
// They describe the tokens, and are no model's input by custom.
constexpr auto kDescriptions = std::to_array<std::string_view>(
    {"length", "num_truncated_tokens", "offset_mapping", "overflow_to_sample_mapping",
     "overflowing_tokens", "special_tokens_mask"});

bool holds_only(const Tensor& tensor, double wanted) {
  return std::ranges::all_of(tensor.to_doubles(), [&](double value) { return value == wanted; });
}

// Whether the source would answer the same without this array, which is no input. An ONNX model
// has no other arguments. A framework's call lists those that were found to change nothing.
bool is_spare(const CallConvention& call, const std::string& name, const Tensor& tensor) {
  if (call.spare.contains(name)) {
    const std::optional<double> neutral = call.spare.at(name);
    if (!neutral || holds_only(tensor, *neutral)) return true;
    throw InputError(
        strf("the package was made without '{}', and values other than {} change its source's "
             "answer.\nOptimize the model with samples that have it.",
             name, *neutral));
  }
  if (std::ranges::count(kDescriptions, name) > 0) return !call.defaults.contains(name);
  if (!call.is_named) return false;
  if (name == kMask && !holds_only(tensor, 1)) {
    throw InputError(
        strf("the model has no input '{}', and would read the padding that it marks.\nGive texts "
             "of one length without padding, or one at a time.",
             name));
  }
  return name == kMask || name == kTokenTypes;
}

}  // namespace

TensorMap feed_for(const Package::State& state, const TensorMap& arrays) {
  if (arrays.size() <= state.inputs.size() || !state.has_input(kTokens))
    return checked_feed(state.inputs, arrays);
  TensorMap kept = arrays;
  std::erase_if(kept, [&](const auto& array) {
    return !state.has_input(array.first) && is_spare(state.call, array.first, array.second);
  });
  return checked_feed(state.inputs, kept);
}

}  // namespace burnish
