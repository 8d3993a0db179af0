#pragma once

#include <nanobind/nanobind.h>

#include <memory>
#include <string>
#include <string_view>

#include "burnish/burnish.h"

// The private module burnish._core. Its stub, _core.pyi, says what each binding takes. Functions
// here need the GIL; the callbacks that they make take it themselves.

namespace burnish::python {

namespace nb = nanobind;

// burnish._core.Samples
struct SampleSource {
  std::shared_ptr<const Samples> samples;
};

void bind_arrays(nb::module_& module);
void bind_package(nb::module_& module);
void bind_optimize(nb::module_& module);
void register_errors();

// Views of the arrays of a dict, which burnish._arrays has normalized.
TensorMap to_tensors(const nb::dict& arrays);
// Views too. Only tensors that nothing else will read may be writable.
nb::dict to_arrays(const TensorMap& tensors, bool writable);

// A list of (name, type, shape).
nb::list to_tuples(const std::vector<ValueInfo>& infos);

// Invalid UTF-8 is replaced.
nb::str to_str(std::string_view text);

// Throws the C++ twin of one of Burnish's Python errors, and returns for any other.
void throw_if_ours(const nb::python_error& error);

// The services that the Python package provides, without progress and stop_requested.
Host python_host();

}  // namespace burnish::python
