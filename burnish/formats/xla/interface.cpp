#include "burnish/formats/xla/interface.h"

#include <set>

#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/formats/xla/lower.h"
#include "burnish/formats/xla/stablehlo.h"

namespace burnish {
namespace xla {

std::string plain_name(std::string_view path) {
  if (path.starts_with("result")) path.remove_prefix(std::string_view("result").size());
  std::string name;
  for (char letter : path) {
    if (letter == '[' || letter == '.') name += name.empty() ? "" : ".";
    if (std::string_view("[].'\\").find(letter) == std::string_view::npos) name += letter;
  }
  return name;
}

// jax.export names the arguments only in the function that @main calls, after the symbols' sizes.
std::vector<std::string_view> argument_names(const Module& module) {
  const auto& own = module.main().body.arguments;
  const auto inner = module.functions.find("_wrapped_jax_export_main");
  const bool wraps =
      inner != module.functions.end() && inner->second.body.arguments.size() >= own.size();
  std::vector<std::string_view> names;
  for (const Argument& argument :
       std::span(wraps ? inner->second.body.arguments : own).last(own.size())) {
    names.push_back(module.name_at(argument.location));
  }
  return names;
}

ValueInfo info_of(std::string name, const Type& type) {
  if (type.dtype == DType::undefined) {
    throw Unsupported(
        strf("'{}' is not a tensor of real numbers of 8 to 64 bits.\nExport the model without it.",
             name));
  }
  return {std::move(name), computed_type(type.dtype), fixed_dims(type.shape)};
}

}  // namespace xla

StableHloInterface stablehlo_interface(std::string_view text) {
  const xla::Module module = xla::parse_module(text);
  const xla::Function& main = module.main();
  std::set<std::string> taken = {"", "labels"};
  const auto declare = [&](std::string name, const std::string& usual, const xla::Type& type) {
    if (taken.contains(name)) name = usual;
    while (!taken.insert(name).second) name += '_';
    ValueInfo info = xla::info_of(name, type);
    for (size_t axis = 0; axis < type.shape.size(); ++axis) {
      if (type.shape[axis] < 0)
        (*info.shape)[axis].name = axis == 0 ? "batch" : strf("{}_{}", name, axis);
    }
    return info;
  };
  StableHloInterface interface;
  for (std::string_view name : xla::argument_names(module)) {
    const size_t i = interface.inputs.size();
    interface.inputs.push_back(
        declare(xla::plain_name(name), strf("arg{}", i), main.body.arguments[i].type));
  }
  for (std::string_view result : main.results) {
    const size_t key = result.find("jax.result_info");
    const std::string name =
        key == std::string_view::npos ? "" : xla::plain_name(xla::inside(result.substr(key)));
    const bool is_word = !name.empty() && (name[0] < '0' || name[0] > '9');
    const std::string usual =
        main.results.size() == 1 ? "output" : strf("output.{}", interface.outputs.size());
    interface.outputs.push_back(declare(is_word ? name : "", usual, xla::parse_type(result)));
  }
  return interface;
}

}  // namespace burnish
