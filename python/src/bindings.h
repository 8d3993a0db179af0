#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <memory>
#include <string>
#include <string_view>

#include "burnish/burnish.h"
#include "burnish/runtime/framework.h"
#include "cli/options.h"

// The private module burnish._core. Its stub, _core.pyi, says what each binding takes. Functions
// here need the GIL; the callbacks that they make take it themselves.

namespace burnish::python {

namespace nb = nanobind;

// burnish._core.Samples
struct SampleSource {
  std::shared_ptr<const Samples> samples;
};

// A Python object that may be dropped without the GIL.
using Held = std::shared_ptr<const nb::object>;
Held hold(nb::object object);

void bind_arrays(nb::module_& module);
void bind_package(nb::module_& module);
void bind_commands(nb::module_& module);
void bind_generation(nb::module_& module);
void bind_stablehlo(nb::module_& module);
void register_errors();

// Views of the arrays of a dict, which burnish._base.arrays has normalized.
TensorMap to_tensors(const nb::dict& arrays);
// Views too. Only tensors that nothing else will read may be writable.
nb::dict to_arrays(const TensorMap& tensors, bool writable);

// A list of (name, type, shape).
nb::list to_tuples(const std::vector<ValueInfo>& infos);

std::vector<ValueInfo> to_infos(nb::handle tuples);

// From a burnish._base.framework.Framework.
std::shared_ptr<const Framework> to_framework(nb::handle framework);
// From a burnish._base.framework.Generation.
Generation to_generation(nb::handle generation);
// From a burnish._hub.tokenizer.Tokenizer.
std::shared_ptr<Tokenizer> to_tokenizer(nb::object tokenizer);
// The Python object behind a session of a framework's runner.
nb::object runner_of(const Session& session);

// Sets each option whose keyword is there, and not None.
void read_keywords(const cli::Options& options, const nb::dict& keywords);
nb::dict to_keywords(const cli::Options& options);

// Invalid UTF-8 is replaced.
nb::str to_str(std::string_view text);

// Throws the C++ twin of one of Burnish's Python errors, and returns for any other.
void throw_if_ours(const nb::python_error& error);

// Runs Python code on behalf of the core, from any thread.
template <typename Call>
auto in_python(const Call& call) {
  const nb::gil_scoped_acquire acquired;
  try {
    return call();
  } catch (const nb::python_error& error) {
    throw_if_ours(error);
    throw;
  }
}

auto without_gil(const auto& call) {
  const nb::gil_scoped_release released;
  return call();
}

// The services that the Python package provides, without progress and stop_requested.
Host python_host();

}  // namespace burnish::python
