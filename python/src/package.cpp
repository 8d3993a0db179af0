#include <nlohmann/json.hpp>

#include "burnish/api/check_variants.h"
#include "burnish/api/package.h"
#include "burnish/api/pickle.h"
#include "burnish/report/report.h"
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
  return to_arrays(without_gil([&] { return package.run(inputs); }), /*writable=*/true);
}

nb::dict run_one(const Package& package, size_t index, const nb::dict& arrays) {
  const TensorMap inputs = to_tensors(arrays);
  return to_arrays(without_gil([&] { return run_variant(package, index, inputs); }),
                   /*writable=*/true);
}

nb::list variants(const Package& package) {
  check_later_variants(package.state());
  nb::list tuples;
  for (const LoadedVariant& variant : package.state().variants) {
    tuples.append(nb::make_tuple(to_str(variant.name), to_str(variant.runtime), variant.lossless,
                                 variant.model, variant.skipped.empty()));
  }
  return tuples;
}

// Python must own the runner: its collector cannot see a cycle that passes through the core.
nb::object take_live(const Package& package) {
  const std::unique_ptr<Session> live = std::move(package.state().live);
  return live ? runner_of(*live) : nb::none();
}

nb::dict checked(const Package& package, const nb::dict& arrays) {
  return to_arrays(feed_for(package.state(), to_tensors(arrays)), /*writable=*/false);
}

nb::str html_page(const std::string& report, const std::string& model_file) {
  return to_str(report_html(read_report(Json::parse(report)), model_file));
}

nb::str html_summary(const std::string& report) {
  return to_str(report_html_summary(read_report(Json::parse(report))));
}

Package load_package(const fs::path& folder, std::optional<int> threads,
                     const std::string& machine) {
  const Host host = python_host();
  const nb::gil_scoped_release released;
  return load(folder, {threads, machine}, host);
}

nb::tuple pack_package(const Package& package) {
  PackedPackage packed = without_gil([&] { return pack(package); });
  nb::dict files;
  while (!packed.files.empty()) {
    const auto file = packed.files.extract(packed.files.begin());
    files[to_str(file.key())] = nb::bytes(file.mapped().data(), file.mapped().size());
  }
  return nb::make_tuple(nb::bytes(packed.manifest.data(), packed.manifest.size()), files,
                        packed.options.threads, packed.options.machine);
}

Package unpack_package(const nb::bytes& manifest, const nb::dict& files, std::optional<int> threads,
                       const std::string& machine) {
  PackedPackage packed{.manifest = {manifest.c_str(), manifest.size()},
                       .options = {threads, machine}};
  for (const auto [name, value] : files) {
    const auto bytes = nb::cast<nb::bytes>(value);
    packed.files[nb::cast<std::string>(name)].assign(bytes.c_str(), bytes.size());
  }
  const Host host = python_host();
  const nb::gil_scoped_release released;
  return unpack(packed, host);
}

Package merge_all(const std::vector<Package>& packages, bool newest_first) {
  const Host host = python_host();
  const nb::gil_scoped_release released;
  return merge_machines(packages, newest_first, host);
}

nb::list machines(const Package& package) {
  nb::list reports;
  for (const Machine& machine : package.state().folder.manifest.machines)
    reports.append(to_str(json_text(machine.report.json)));
  return reports;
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

std::vector<ValueInfo> to_infos(nb::handle tuples) {
  std::vector<ValueInfo> infos;
  for (const nb::handle tuple : tuples) {
    ValueInfo& info = infos.emplace_back(ValueInfo{nb::cast<std::string>(tuple[0])});
    info.dtype = parse_dtype(nb::cast<std::string>(tuple[1])).value_or(DType::undefined);
    const nb::object shape = tuple[2];
    if (shape.is_none()) continue;
    std::vector<Dim> dims;
    for (const nb::handle size : shape) {
      Dim& dim = dims.emplace_back();
      if (nb::isinstance<nb::str>(size)) dim.name = nb::cast<std::string>(size);
      if (nb::isinstance<nb::int_>(size)) dim.size = nb::cast<int64_t>(size);
    }
    info.shape = std::move(dims);
  }
  return infos;
}

void bind_package(nb::module_& module) {
  nb::class_<Package>(module, "Package")
      .def("run", run)
      .def("run_variant", run_one)
      .def("variant_for",
           [](const Package& package, const nb::dict& arrays) {
             const TensorMap feed = feed_for(package.state(), to_tensors(arrays));
             return without_gil([&] { return variant_for(package.state(), feed); });
           })
      .def("variants", variants)
      .def("machines", machines)
      .def("take_live", take_live)
      .def("checked", checked)
      .def("pack", pack_package)
      .def("call",
           [](const Package& package) { return to_str(json_text(package.state().call.json)); })
      .def("inputs", [](const Package& package) { return to_tuples(package.inputs()); })
      .def("outputs", [](const Package& package) { return to_tuples(package.outputs()); })
      .def("report", [](const Package& package) { return to_str(package.report()); })
      .def("summary", [](const Package& package) { return to_str(package.summary()); });
  module.def("load", load_package, nb::arg("folder"), nb::arg("threads").none(),
             nb::arg("machine"));
  module.def("unpack", unpack_package, nb::arg("manifest"), nb::arg("files"),
             nb::arg("threads").none(), nb::arg("machine"));
  module.def("merge", merge_all);
  module.def("load_quietly",
             [](const fs::path& folder) { return load_quietly(folder, python_host()); });
  module.def("check_package_target", check_package_target);
  module.def("is_package", is_package);
  module.def("html_page", html_page);
  module.def("html_summary", html_summary);
}

}  // namespace burnish::python
