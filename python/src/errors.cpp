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
  }
}

template <typename ErrorType>
void throw_if(const char* name, const nb::python_error& error) {
  if (!error.matches(error_class(name))) return;
  const nb::bytes message(nb::str(error.value()).attr("encode")("utf-8", "replace"));
  throw ErrorType(message.c_str());
}

}  // namespace

void register_errors() { nb::register_exception_translator(translate); }

void throw_if_ours(const nb::python_error& error) {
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
