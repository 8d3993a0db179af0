#include "burnish/api/cost.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "burnish/base/file.h"
#include "python/src/bindings.h"
#include "python/src/options.h"

namespace burnish::python {
namespace {

CostOptions cost_options(const nb::dict& given) {
  CostOptions options;
  take(given, "shapes", "a dict from names to sizes", options.shapes);
  take(given, "batch", "a whole number", options.batch);
  take(given, "inputs", "a list of names", options.inputs);
  take(given, "weight_bits", "a whole number", options.what_if.all.weights);
  take(given, "activation_bits", "a whole number", options.what_if.all.activations);
  std::vector<std::pair<std::string, std::pair<int, int>>> layers;
  take(given, "layer_bits", "a dict from names to a width or two", layers);
  for (const auto& [name, bits] : layers) {
    options.what_if.layers.emplace_back(name, Widths{bits.first, bits.second});
  }
  return options;
}

Cost cost_of_subject(nb::handle subject, nb::handle samples, const nb::dict& given) {
  const CostOptions options = cost_options(given);
  const Data example = to_data(samples);
  const Host host = python_host();
  const auto count = [&](const auto& model) {
    const nb::gil_scoped_release released;
    return cost(model, example, options, host);
  };
  if (nb::isinstance<Package>(subject)) return count(nb::cast<Package>(subject));
  fs::path path;
  return nb::try_cast(subject, path) ? count(path.string()) : count(to_framework(subject));
}

Cost cost_of_proto(const nb::bytes& proto, const std::string& name, const nb::dict& given) {
  const CostOptions options = cost_options(given);
  const std::string_view bytes(proto.c_str(), proto.size());
  const nb::gil_scoped_release released;
  return cost_of_hlo(bytes, name, options);
}

}  // namespace

void bind_cost(nb::module_& module) {
  nb::class_<Cost>(module, "Cost")
      .def("report", [](const Cost& result) { return to_str(result.report); })
      .def("summary", [](const Cost& result) { return to_str(result.summary); })
      .def("save", &Cost::save);
  module.def("cost", cost_of_subject, nb::arg("model"), nb::arg("samples").none(),
             nb::arg("options"));
  module.def("cost_of_hlo", cost_of_proto);
}

}  // namespace burnish::python
