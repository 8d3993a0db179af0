#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>

#include "burnish/base/file.h"
#include "python/src/bindings.h"

namespace burnish::python {
namespace {

nb::object shape_tuple(const ValueInfo& info) {
  if (!info.shape) return nb::none();
  nb::list sizes;
  for (const Dim& dim : *info.shape) {
    if (dim.is_fixed()) {
      sizes.append(dim.size);
    } else if (dim.name.empty()) {
      sizes.append(nb::none());
    } else {
      sizes.append(to_str(dim.name));
    }
  }
  return nb::tuple(sizes);
}

nb::dict run(const Package& package, const nb::dict& arrays) {
  const TensorMap inputs = to_tensors(arrays);
  TensorMap outputs;
  {
    const nb::gil_scoped_release released;
    outputs = package.run(inputs);
  }
  return to_arrays(outputs, /*writable=*/true);
}

Package load_package(const fs::path& folder, std::optional<int> threads) {
  const Host host = python_host();
  const nb::gil_scoped_release released;
  return load(folder, {.threads = threads}, host);
}

}  // namespace

nb::list to_tuples(const std::vector<ValueInfo>& infos) {
  nb::list tuples;
  for (const ValueInfo& info : infos) {
    tuples.append(
        nb::make_tuple(to_str(info.name), to_str(to_string(info.dtype)), shape_tuple(info)));
  }
  return tuples;
}

void bind_package(nb::module_& module) {
  nb::class_<Package>(module, "Package")
      .def("run", run)
      .def("save", &Package::save, nb::call_guard<nb::gil_scoped_release>())
      .def("inputs", [](const Package& package) { return to_tuples(package.inputs()); })
      .def("outputs", [](const Package& package) { return to_tuples(package.outputs()); })
      .def("report", [](const Package& package) { return to_str(package.report()); })
      .def("summary", [](const Package& package) { return to_str(package.summary()); });
  module.def("load", load_package, nb::arg("folder"), nb::arg("threads").none());
}

}  // namespace burnish::python
