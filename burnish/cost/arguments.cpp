#include "burnish/cost/arguments.h"

#include <algorithm>
#include <array>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/cost/trace.h"

namespace burnish {
namespace {

using Inputs = std::vector<ValueInfo>;

bool is_under(const ValueInfo& input, const std::string& name) {
  return input.name == name || input.name.starts_with(name + ".");
}

// Keeps those that pass, unless none does. Returns whether any went.
template <typename Test>
bool narrow(Inputs& inputs, const Test& passes) {
  return std::ranges::any_of(inputs, passes) && std::erase_if(inputs, std::not_fn(passes)) > 0;
}

Inputs likely_samples(const Graph& outline) {
  Inputs inputs = outline.inputs;
  const auto has_no_weights_name = [](const ValueInfo& input) {
    return std::ranges::none_of(std::array{"params", "state", "variables", "weights"},
                                [&](const char* name) { return is_under(input, name); });
  };
  const auto is_named_input = [](const ValueInfo& input) { return is_under(input, "inputs"); };
  if (narrow(inputs, has_no_weights_name) || std::ranges::all_of(inputs, is_named_input)) {
    return inputs;
  }

  // With every argument taken for a weight, they are the first of the stored tensors.
  const std::vector<std::string> names = names_of(inputs);
  std::set<std::string> factors;
  for (const TracedLayer& layer : trace_of(outline, {names.begin(), names.end()}).layers) {
    if (layer.weights.size() == 1 && *layer.weights.begin() < names.size()) {
      factors.insert(names[*layer.weights.begin()]);
    }
  }
  narrow(inputs, [&](const ValueInfo& input) { return !factors.contains(input.name); });
  narrow(inputs, [](const ValueInfo& input) { return input.shape && input.shape->size() > 1; });
  const auto output = outline.outputs.empty() ? std::nullopt : outline.outputs[0].shape;
  narrow(inputs, [&](const ValueInfo& input) {
    return output && !output->empty() && input.shape && !input.shape->empty() &&
           input.shape->front().size == output->front().size;
  });
  return inputs;
}

}  // namespace

std::set<std::string> weight_arguments(const Graph& outline,
                                       const std::vector<std::string>& samples,
                                       std::vector<std::string>& notes) {
  const std::vector<std::string> names = names_of(outline.inputs);
  std::set<std::string> weights(names.begin(), names.end());
  for (const std::string& name : samples) {
    const auto is_named = [&](const ValueInfo& input) { return is_under(input, name); };
    if (std::ranges::none_of(outline.inputs, is_named)) {
      throw InputError(
          strf("the model has no argument '{}'.\nName one of {}.", name, quoted_list(names)));
    }
    for (const ValueInfo& input : outline.inputs) {
      if (is_named(input)) weights.erase(input.name);
    }
  }
  if (!samples.empty()) return weights;

  const std::vector<std::string> chosen = names_of(likely_samples(outline));
  for (const std::string& name : chosen) weights.erase(name);
  if (!weights.empty()) {
    notes.push_back(strf("All arguments but {} are taken for weights; --input corrects that.",
                         quoted_list(chosen)));
  }
  return weights;
}

}  // namespace burnish
