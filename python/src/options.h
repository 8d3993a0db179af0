#pragma once

#include <nanobind/stl/filesystem.h>

#include "burnish/base/format.h"
#include "python/src/bindings.h"

namespace burnish::python {

// Sets the field if the option was given, so that defaults live only in the option structs.
template <typename T>
void take(const nb::dict& given, const char* name, std::string_view kind, T& field) {
  const nb::object value = given[name];
  if (value.is_none() || nb::try_cast(value, field)) return;
  throw InputError(strf("{}={} is not {}.\nGive one, or None for the default.", name,
                        nb::repr(value).c_str(), kind));
}

inline Data to_data(nb::handle data) {
  if (data.is_none()) return {};
  if (nb::isinstance<SampleSource>(data)) return nb::cast<SampleSource>(data).samples;
  return nb::cast<std::filesystem::path>(data);
}

}  // namespace burnish::python
