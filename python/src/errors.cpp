#include "burnish/base/format.h"
#include "burnish/base/space.h"
#include "python/src/bindings.h"

namespace burnish::python {
namespace {

nb::object error_class(const char* name) {
  return nb::module_::import_("burnish._errors").attr(name);
}

void set_error(const char* name, const Error& error) {
  PyErr_SetObject(error_class(name).ptr(), to_str(error.what()).ptr());
}

void translate(const std::exception_ptr& exception, void* /*payload*/) {
  try {
    std::rethrow_exception(exception);
  } catch (const InputError& error) {
    set_error("InputError", error);
  } catch (const Unsupported& error) {
    set_error("Unsupported", error);
  } catch (const RuntimeFailure& error) {
    set_error("RuntimeFailure", error);
  } catch (const Error& error) {
    set_error("InternalError", error);
  } catch (const fs::filesystem_error& error) {
    set_error("RuntimeFailure", RuntimeFailure(refusal_text(error)));
  }
}

std::string message_of(nb::handle error) {
  return nb::bytes(nb::str(error).attr("encode")("utf-8", "replace")).c_str();
}

template <typename ErrorType>
void throw_if(const char* name, const nb::python_error& error) {
  if (error.matches(error_class(name))) throw ErrorType(message_of(error.value()));
}

// Exporters and converters turn any failure of theirs into "this model has no such version".
void throw_if_disk_is_full(const nb::python_error& error) {
  constexpr int kLongestChain = 32;
  constexpr uint64_t kLeastRoom = uint64_t{64} << 10;
  if (!error.matches(PyExc_Exception)) return;
  const bool is_failure =
      error.matches(error_class("Unsupported")) || error.matches(error_class("RuntimeFailure"));
  nb::object link = nb::borrow(error.value());
  for (int depth = 0; depth < kLongestChain && !link.is_none(); ++depth) {
    const bool is_systems = PyErr_GivenExceptionMatches(link.ptr(), PyExc_OSError) != 0;
    if (const std::string message = is_failure || is_systems ? message_of(link) : "";
        mentions_full_disk(message)) {
      throw DiskFull(
          strf("{}\nMake free space there. TMPDIR moves scratch files.", first_line(message)));
    }
    const nb::object cause = link.attr("__cause__");
    link = cause.is_none() ? nb::object(link.attr("__context__")) : cause;
  }
  // Some libraries drop the system's reason. What they wrote is still there.
  if (is_failure || error.matches(PyExc_OSError)) require_scratch_room(kLeastRoom);
}

}  // namespace

void register_errors() { nb::register_exception_translator(translate); }

void throw_if_ours(const nb::python_error& error) {
  throw_if_disk_is_full(error);
  throw_if<InputError>("InputError", error);
  throw_if<Unsupported>("Unsupported", error);
  throw_if<RuntimeFailure>("RuntimeFailure", error);
}

Held hold(nb::object object) {
  return {new nb::object(std::move(object)), [](const nb::object* held) {
            const nb::gil_scoped_acquire acquired;
            delete held;
          }};
}

nb::str to_str(std::string_view text) {
  PyObject* decoded =
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "replace");
  if (!decoded) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

}  // namespace burnish::python
