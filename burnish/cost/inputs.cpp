#include "burnish/cost/inputs.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "burnish/base/error.h"
#include "burnish/base/format.h"

namespace burnish {
namespace {

bool is_named_batch(const Dim& dim) {
  std::string name = dim.name;
  for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<uint8_t>(letter)));
  return !dim.is_fixed() && name.find("batch") != std::string::npos;
}

std::map<std::string, int64_t> named_sizes(const std::vector<ValueInfo>& inputs,
                                           const std::map<std::string, Shape>& shapes) {
  std::set<std::string> axes;
  std::map<std::string, int64_t> sizes;
  for (const ValueInfo& input : inputs) {
    const auto given = shapes.find(input.name);
    if (given != shapes.end() && !accepts(input, given->second)) {
      throw InputError(
          strf("the input '{}' is {}, which {} does not fit.\nGive every axis, the "
               "batch too, and keep the fixed sizes.",
               input.name, describe(input), to_string(given->second)));
    }
    for (size_t axis = 0; input.shape && axis < input.shape->size(); ++axis) {
      const Dim& dim = (*input.shape)[axis];
      if (dim.is_fixed() || dim.name.empty()) continue;
      axes.insert(dim.name);
      if (given != shapes.end()) sizes.emplace(dim.name, given->second[axis]);
    }
  }
  for (const auto& [name, shape] : shapes) {
    if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; })) {
      throw InputError(strf("the shape of '{}' is {}.\nGive sizes that are not negative.", name,
                            to_string(shape)));
    }
    if (std::ranges::count(inputs, name, &ValueInfo::name) > 0) continue;
    if (!axes.contains(name)) {
      std::vector<std::string> known = names_of(inputs);
      known.insert(known.end(), axes.begin(), axes.end());
      throw InputError(strf("the model has no input or dynamic axis '{}'.\nName one of {}.", name,
                            quoted_list(known)));
    }
    if (shape.size() != 1) {
      throw InputError(strf("'{0}' is an axis, and {1} is not one size.\nWrite --shape {0}=SIZE.",
                            name, to_string(shape)));
    }
    sizes[name] = shape[0];
  }
  return sizes;
}

[[noreturn]] void ask_for(const ValueInfo& input, const Dim* open) {
  std::vector<std::string> sizes;
  for (const Dim& dim : input.shape.value_or(std::vector<Dim>(2))) {
    sizes.push_back(dim.is_fixed() ? std::to_string(dim.size) : "SIZE");
  }
  const bool named = open && !open->name.empty();
  throw InputError(
      strf("the cost depends on {} of the input '{}', {}.\nGive it with --shape {}={}.",
           named ? strf("the axis '{}'", open->name) : "the shape", input.name, describe(input),
           named ? open->name : input.name, named ? "SIZE" : join(sizes, ",")));
}

}  // namespace

FixedInputs fixed_inputs(std::vector<ValueInfo> inputs, const std::map<std::string, Shape>& shapes,
                         std::optional<int64_t> batch) {
  std::map<std::string, int64_t> sizes = named_sizes(inputs, shapes);
  for (ValueInfo& input : inputs) {
    const auto given = shapes.find(input.name);
    if (!input.shape && given != shapes.end()) input.shape = fixed_dims(given->second);
    if (!input.shape) {
      if (input.opaque_type.empty()) ask_for(input, nullptr);
      continue;
    }
    std::vector<Dim>& dims = *input.shape;
    const auto named = std::ranges::find_if(dims, is_named_batch);
    const auto batch_axis = static_cast<size_t>(named == dims.end() ? 0 : named - dims.begin());
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      Dim& dim = dims[axis];
      if (dim.is_fixed()) continue;
      if (given != shapes.end()) {
        dim.size = given->second[axis];
      } else if (sizes.contains(dim.name)) {
        dim.size = sizes.at(dim.name);
      } else if (axis == batch_axis) {
        dim.size = batch.value_or(1);
      } else {
        ask_for(input, &dim);
      }
      if (axis == batch_axis && !batch && (named != dims.end() || dims.size() > 1)) {
        batch = std::max<int64_t>(dim.size, 1);
      }
      dim.name.clear();
    }
  }
  return {std::move(inputs), batch};
}

}  // namespace burnish
