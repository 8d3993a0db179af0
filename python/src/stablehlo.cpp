#include "burnish/formats/xla/stablehlo.h"

#include "burnish/formats/onnx/onnx.h"
#include "python/src/bindings.h"

namespace burnish::python {
namespace {

// An input's ValueInfo, or a weight's name and array.
StableHloArgument to_argument(nb::handle entry) {
  if (nb::len(entry) != 2) return {to_infos(nb::make_tuple(entry)).front()};
  nb::dict named;
  named[entry[0]] = entry[1];
  const auto [name, weight] = *to_tensors(named).begin();
  return {{name}, weight};
}

void import_to_file(std::string_view text, const nb::iterable& entries,
                    const std::vector<std::string>& outputs, const fs::path& target) {
  std::vector<StableHloArgument> arguments;
  for (const nb::handle entry : entries) arguments.push_back(to_argument(entry));
  const nb::gil_scoped_release released;
  write_onnx(import_stablehlo(text, arguments, outputs), target);
}

nb::tuple interface_of(std::string_view text) {
  const StableHloInterface interface = stablehlo_interface(text);
  return nb::make_tuple(to_tuples(interface.inputs), to_tuples(interface.outputs));
}

}  // namespace

void bind_stablehlo(nb::module_& module) {
  module.def("import_stablehlo", import_to_file);
  module.def("stablehlo_interface", interface_of);
  module.def("stablehlo_operations", stablehlo_operations);
}

}  // namespace burnish::python
