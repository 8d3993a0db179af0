#pragma once

#include <openvino/c/openvino.h>

#include <memory>
#include <string>

#include "burnish/backends/library.h"

#define BURNISH_OPENVINO_FUNCTIONS(X)    \
  X(compiled_model_create_infer_request) \
  X(compiled_model_free)                 \
  X(compiled_model_get_property)         \
  X(core_compile_model)                  \
  X(core_create)                         \
  X(core_free)                           \
  X(core_get_property)                   \
  X(core_read_model)                     \
  X(free)                                \
  X(get_last_err_msg)                    \
  X(get_openvino_version)                \
  X(infer_request_free)                  \
  X(infer_request_get_profiling_info)    \
  X(infer_request_get_tensor)            \
  X(infer_request_infer)                 \
  X(infer_request_set_tensor)            \
  X(infer_request_start_async)           \
  X(infer_request_wait)                  \
  X(model_const_input_by_index)          \
  X(model_const_output_by_index)         \
  X(model_inputs_size)                   \
  X(model_outputs_size)                  \
  X(output_const_port_free)              \
  X(partial_shape_free)                  \
  X(port_get_any_name)                   \
  X(port_get_partial_shape)              \
  X(model_free)                          \
  X(model_reshape)                       \
  X(profiling_info_list_free)            \
  X(shape_free)                          \
  X(tensor_create_from_host_ptr)         \
  X(tensor_data)                         \
  X(tensor_free)                         \
  X(tensor_get_element_type)             \
  X(tensor_get_shape)                    \
  X(version_free)

namespace burnish::openvino {

// The loaded library, with a member for each function (less its "ov_"), and a core.
class Api {
 public:
  explicit Api(const fs::path& library);

#define BURNISH_DECLARE(name) decltype(&ov_##name) name = nullptr;  // NOLINT
  BURNISH_OPENVINO_FUNCTIONS(BURNISH_DECLARE)
#undef BURNISH_DECLARE

  const fs::path& path() const { return library_.path(); }
  const ov_core_t* core() const { return core_.get(); }

  // Throws RuntimeFailure for an error.
  void check(ov_status_e status) const;

  // Calls a function whose last parameter receives its result.
  template <typename T, typename Function, typename... Args>
  T get(Function function, Args... args) const {
    T result{};
    check(function(args..., &result));
    return result;
  }

  // Copies and frees a string that OpenVINO made.
  std::string take(const char* text) const;

 private:
  SharedLibrary library_;
  Owned<ov_core_t> core_{nullptr, nullptr};
};

}  // namespace burnish::openvino
