#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "burnish/base/file.h"
#include "cli/cli.h"
#include "cli/output.h"
#include "cli/values.h"
#include "python/src/bindings.h"

namespace burnish::python {
namespace {

// Arguments come as paths, whose conversion keeps bytes that are not UTF-8.
int run_command_line(const std::vector<fs::path>& args) {
  const Host host = python_host();
  const nb::gil_scoped_release released;
  return run_cli({args.begin(), args.end()}, host);
}

void bind_module(nb::module_& module) {
  // Frameworks keep objects alive past the interpreter's end, and a package may be among them.
  nb::set_leak_warnings(false);
  register_errors();
  bind_arrays(module);
  bind_package(module);
  bind_optimize(module);
  bind_generation(module);
  bind_cost(module);
  bind_stablehlo(module);

  nb::class_<ScratchFolder>(module, "ScratchFolder")
      .def(nb::init<>())
      .def_prop_ro("path", &ScratchFolder::path);

  module.attr("VERSION") = to_str(kVersion);
  module.def("run_cli", run_command_line);
  module.def("parse_share", cli::parse_share);
  module.def("parse_duration", cli::parse_duration);
  module.def("parse_latency", cli::parse_latency);
  module.def("print_warning", cli::print_warning);
}

}  // namespace
}  // namespace burnish::python

NB_MODULE(_core, module) { burnish::python::bind_module(module); }
