#pragma once

#include <string_view>

namespace burnish {

struct Model;

enum class TritonBackend { onnxruntime, openvino };

// What is true of a runtime on every machine. The defaults suit one of which nothing is known.
struct RuntimeTraits {
  // The runtime whose shared library it loads; empty for a framework's runner.
  std::string_view library;
  bool on_gpu = false;
  // Whether it exists without Burnish. One that does not is never a package's last variant and has
  // no row in a bench, and `library` runs its files outside Burnish.
  bool stock = true;
  // Whether it is worth racing on this model when the user has not named it. Null for all models.
  bool (*suits)(const Model&) = nullptr;
  bool generates_text = true;

  bool has_static_int8 = true;
  // A convolution runs in integers only when its output is quantized too.
  bool needs_quantized_outputs = false;
  bool needs_symmetric_int8 = false;
  // Integer kernels for products, and for LSTMs, whose ranges are found in each call.
  bool has_dynamic_int8 = false;
  bool has_int8_lstm = false;
  // Static int8 for convolutions alone, with a free factor for each channel and a method for each
  // node.
  bool has_int8_maps = false;
  // It keeps int8 weights in fewer bits if they fit, and has kernels for rotations and shortlists.
  bool packs_low_bits = false;

  double usual_int8_lead = 1;             // over a stock runtime's, on a model that it suits
  bool gains_from_packed_tokens = false;  // packing costs it next to nothing, at any batch size
  bool gains_from_fused_attention = false;
  bool gains_from_joined_products = true;
  bool gains_from_fixed_shapes = true;
  bool gains_from_int8_tables = false;  // it looks them up as fast, and loads them sooner
  // It compiles a model for Settings::shape_ranges and refuses other shapes. Its compiler picks the
  // kernels: it does not tell which, and takes float16 ones only at the precision "f16".
  bool compiles_for_ranges = false;

  // Its threads are its sessions' own, so a forked child can start it again.
  bool restarts_after_fork = false;
  // It computes some types in narrower ones, and refuses what those could get wrong.
  bool narrows_types = false;
  TritonBackend triton_backend = TritonBackend::onnxruntime;
  // It loads `library` only for what it cannot run itself, and its version is not that library's.
  bool delegates = false;
  // The file that `library` must load to run its exports; empty if they need none.
  std::string_view operator_library;
};

}  // namespace burnish
