#include "burnish/cost/what_if.h"

#include <fnmatch.h>

#include "burnish/base/error.h"
#include "burnish/base/format.h"

namespace burnish {
namespace {

constexpr int kWidest = 32;

void check(const Widths& widths) {
  for (const auto bits : {widths.activations, widths.weights}) {
    if (!bits || (*bits >= 1 && *bits <= kWidest)) continue;
    throw InputError(strf("a width is {} bits.\nGive 1 to {}.", *bits, kWidest));
  }
}

void assume(LayerCost& layer, const Widths& widths) {
  layer.left_bits = widths.activations.value_or(layer.left_bits);
  layer.right_bits =
      (layer.right_is_weight ? widths.weights : widths.activations).value_or(layer.right_bits);
}

}  // namespace

void check_widths(const WhatIf& what_if) {
  check(what_if.all);
  for (const auto& [pattern, widths] : what_if.layers) check(widths);
}

void assume_widths(ModelCost& cost, const WhatIf& what_if) {
  std::vector<std::string> names;
  for (LayerCost& layer : cost.layers) {
    assume(layer, what_if.all);
    names.push_back(layer.name);
  }
  for (const auto& [pattern, widths] : what_if.layers) {
    bool matched = false;
    for (size_t i = 0; i < names.size(); ++i) {
      const bool by_place =
          (pattern == "first" && i == 0) || (pattern == "last" && i + 1 == names.size());
      if (by_place || pattern == names[i] || fnmatch(pattern.c_str(), names[i].c_str(), 0) == 0) {
        assume(cost.layers[i], widths);
        matched = true;
      }
    }
    if (matched) continue;
    throw InputError(
        strf("no layer matches '{}'; the model has {}.\nGive first, last, or a name, "
             "in which * stands for any text.",
             pattern, names.empty() ? "none" : quoted_list(names)));
  }
  if (what_if.all.activations || what_if.all.weights || !what_if.layers.empty()) {
    cost.notes.emplace_back("The widths are a what-if. Bytes are those of the model as it is.");
  }
}

}  // namespace burnish
