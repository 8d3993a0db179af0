#include "burnish/runtime/feed.h"

#include <algorithm>
#include <cmath>

#include "burnish/base/error.h"
#include "burnish/base/format.h"

namespace burnish {
namespace {

bool is_discrete(DType dtype) { return is_integer(dtype) || dtype == DType::boolean; }

}  // namespace

std::vector<std::string> match_names(const std::vector<ValueInfo>& inputs,
                                     const std::vector<std::string>& arrays) {
  const auto has = [&](const std::string& name) { return std::ranges::count(arrays, name) > 0; };
  std::vector<std::string> matched;
  for (const ValueInfo& input : inputs) {
    if (has(input.name)) {
      matched.push_back(input.name);
    } else if (has("") && inputs.size() == 1) {
      matched.emplace_back();
    } else if (has("")) {
      throw InputError(strf(
          "the samples are one unnamed array, but the model has the inputs {}.\nGive one array "
          "for each, by name.",
          quoted_list(names_of(inputs))));
    } else {
      throw InputError(strf(
          "there is no array for the model's input '{}' ({}); found {}.\nName each array after "
          "its input: {}.",
          input.name, describe(input), arrays.empty() ? "none" : quoted_list(arrays),
          quoted_list(names_of(inputs))));
    }
  }
  return matched;
}

Tensor convert_for(const ValueInfo& input, const Tensor& tensor) {
  if (tensor.dtype() == input.dtype) return tensor.aligned();
  const bool floats = is_float(input.dtype) && is_float(tensor.dtype());
  if (!floats && !(is_discrete(input.dtype) && is_discrete(tensor.dtype()))) {
    throw InputError(strf(
        "the input '{}' takes {}, but its array is {}.\nPreprocess it as the model expects, and "
        "give it as {}.",
        input.name, to_string(input.dtype), to_string(tensor.dtype()), to_string(input.dtype)));
  }
  Tensor converted = tensor.cast(input.dtype);
  const auto before = tensor.to_doubles();
  const auto after = converted.to_doubles();
  for (size_t i = 0; i < before.size(); ++i) {
    if (floats ? std::isfinite(before[i]) && !std::isfinite(after[i]) : before[i] != after[i]) {
      throw InputError(
          strf("the input '{}' takes {}, which cannot hold the value {}.\nCheck the array.",
               input.name, to_string(input.dtype), before[i]));
    }
  }
  return converted;
}

TensorMap checked_feed(const std::vector<ValueInfo>& inputs, const TensorMap& arrays) {
  std::vector<std::string> names;
  for (const auto& [name, tensor] : arrays) names.push_back(name);
  const auto matched = match_names(inputs, names);

  TensorMap feed;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& tensor = arrays.at(matched[i]);
    if (!accepts(inputs[i], tensor.shape())) {
      throw InputError(strf("the input '{}' takes {}, but its array is {}.\nReshape the array.",
                            inputs[i].name, describe(inputs[i]), describe(tensor)));
    }
    feed[inputs[i].name] = convert_for(inputs[i], tensor);
    std::erase(names, matched[i]);
  }
  if (!names.empty()) {
    throw InputError(strf("the model has no input {}.\nGive only {}.", quoted_list(names),
                          quoted_list(names_of(inputs))));
  }
  return feed;
}

}  // namespace burnish
