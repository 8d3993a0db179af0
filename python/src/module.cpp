#include <nlohmann/json.hpp>

#include "burnish/api/save.h"
#include "burnish/api/source.h"
#include "burnish/backends/backends.h"
#include "burnish/base/atomic.h"
#include "burnish/formats/arrays.h"
#include "burnish/formats/arrays/zip.h"
#include "burnish/runtime/json.h"
#include "cli/cli.h"
#include "cli/output.h"
#include "python/src/bindings.h"

namespace burnish::python {
namespace {

// Arguments come as paths, whose conversion keeps bytes that are not UTF-8.
int run_command_line(const std::vector<fs::path>& args) {
  const Host host = python_host();
  const nb::gil_scoped_release released;
  return run_cli({args.begin(), args.end()}, host);
}

fs::path save_with_warnings(const Package& package, const fs::path& folder) {
  const Host host = python_host();
  const nb::gil_scoped_release released;
  return save_as(package, folder, NamedBy::user, host);
}

void bind_module(nb::module_& module) {
  // Frameworks keep objects alive past the interpreter's end, and a package may be among them.
  nb::set_leak_warnings(false);
  register_errors();
  bind_arrays(module);
  bind_package(module);
  bind_commands(module);
  bind_generation(module);
  bind_stablehlo(module);

  nb::class_<ScratchFolder>(module, "ScratchFolder")
      .def(nb::init<>())
      .def("__init__",
           [](ScratchFolder* own, const fs::path& parent) {
             new (own) ScratchFolder(parent, kStagingPrefix);
           })
      .def_prop_ro("path", &ScratchFolder::path);

  module.attr("VERSION") = to_str(kVersion);
  module.def("run_cli", run_command_line);
  module.def("save", save_with_warnings);
  module.def("parse_share", cli::kShare.parse);
  module.def("check_expansion", zip::check_expansion);
  module.def("read_arrays",
             [](const fs::path& file) { return to_arrays(read_arrays(file), true); });
  module.def("hardware", [] { return to_str(Json(this_hardware()).dump()); });
  module.def("runtime_libraries", [] {
    nb::dict libraries;
    for (const std::string& name : runtime_names())
      libraries[name.c_str()] = to_str(traits_of(name).library);
    return libraries;
  });
  module.def("side_files_near", side_files_near);
  module.def("print_warning", cli::print_warning);
}

}  // namespace
}  // namespace burnish::python

NB_MODULE(_core, module) { burnish::python::bind_module(module); }
