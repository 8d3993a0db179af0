#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>

#include "burnish/base/file.h"
#include "python/src/bindings.h"

namespace burnish::python {
namespace {

// Gives `call` a function of a private module, imported on first use.
template <typename Call>
auto with_service(const char* module, const char* function, const Call& call) {
  const nb::gil_scoped_acquire acquired;
  try {
    return call(nb::object(nb::module_::import_(module).attr(function)));
  } catch (const nb::python_error& error) {
    throw_if_ours(error);
    throw;
  }
}

HubModel download(const std::string& name) {
  return with_service("burnish._hub", "download", [&](const nb::object& service) {
    const nb::object found = service(to_str(name));
    return HubModel{nb::cast<fs::path>(found.attr("model")),
                    nb::cast<SideFiles>(found.attr("side_files")),
                    nb::cast<std::string>(found.attr("metric"))};
  });
}

std::shared_ptr<const Samples> read_text(const fs::path& text, const SideFiles& side_files,
                                         const std::vector<ValueInfo>& inputs) {
  return with_service("burnish._text", "read_text", [&](const nb::object& service) {
    return nb::cast<SampleSource>(service(text, side_files, to_tuples(inputs))).samples;
  });
}

void convert_onnx(const fs::path& from, const fs::path& to, int64_t opset) {
  with_service("burnish._onnx", "convert",
               [&](const nb::object& service) { service(from, to, opset); });
}

void warn(const std::string& message) {
  with_service("burnish._errors", "warn",
               [&](const nb::object& service) { service(to_str(message)); });
}

}  // namespace

Host python_host() {
  Host host{.download = download, .read_text = read_text, .convert_onnx = convert_onnx};
  host.warn = warn;
  host.libraries = with_service("burnish._libraries", "find", [](const nb::object& service) {
    return nb::cast<decltype(Host::libraries)>(service());
  });
  return host;
}

}  // namespace burnish::python
