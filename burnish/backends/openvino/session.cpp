#include "burnish/backends/openvino/session.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "burnish/backends/openvino/narrowing.h"
#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/formats/onnx/onnx.h"

namespace burnish::openvino {
namespace {

// OpenVINO maps weights that have a file of their own, and copies the others.
constexpr uint64_t kInlineBytes = uint64_t{16} << 20;

constexpr std::array<std::pair<DType, ov_element_type_e>, 13> kTypes = {{
    {DType::f32, F32},
    {DType::i64, I64},
    {DType::i32, I32},
    {DType::boolean, BOOLEAN},
    {DType::f16, F16},
    {DType::bf16, BF16},
    {DType::f64, F64},
    {DType::i8, I8},
    {DType::i16, I16},
    {DType::u8, U8},
    {DType::u16, U16},
    {DType::u32, U32},
    {DType::u64, U64},
}};

ov_element_type_e their_type(DType dtype) {
  for (const auto& [ours, theirs] : kTypes) {
    if (ours == dtype) return theirs;
  }
  throw RuntimeFailure(strf("openvino takes no input of type {}.", to_string(dtype)));
}

DType our_type(ov_element_type_e type) {
  for (const auto& [ours, theirs] : kTypes) {
    if (theirs == type) return ours;
  }
  throw RuntimeFailure(strf("openvino gave an output of its type {}.", static_cast<int>(type)));
}

Owned<ov_model_t> read_model(const Api& api, const fs::path& path) {
  return {api.get<ov_model_t*>(api.core_read_model, api.core(), path.c_str(), nullptr),
          api.model_free};
}

void fix_shapes(const Api& api, const ov_model_t* model, const std::map<std::string, Shape>& fixed,
                const std::set<std::string>& inputs_read) {
  std::vector<const char*> names;
  std::vector<std::vector<ov_dimension_t>> dims;
  std::vector<ov_partial_shape_t> shapes;
  dims.reserve(fixed.size());
  for (const auto& [name, shape] : fixed) {
    if (!inputs_read.contains(name) || shape.empty()) continue;
    auto& sizes = dims.emplace_back();
    for (int64_t size : shape) sizes.push_back({size, size});
    names.push_back(name.c_str());
    shapes.push_back({{std::ssize(shape), std::ssize(shape)}, sizes.data()});
  }
  if (!names.empty())
    api.check(api.model_reshape(model, names.data(), shapes.data(), names.size()));
}

template <typename Count, typename Port>
std::vector<std::string> port_names(const Api& api, const ov_model_t* model, Count count,
                                    Port port) {
  std::vector<std::string> names;
  for (size_t i = 0; i < api.get<size_t>(count, model); ++i) {
    const Owned<ov_output_const_port_t> own(api.get<ov_output_const_port_t*>(port, model, i),
                                            api.output_const_port_free);
    names.push_back(api.take(api.get<char*>(api.port_get_any_name, own.get())));
  }
  return names;
}

// A kernel's name ends in the type of its input: "jit_avx2_1x1_I8", "brgconv_avx512_u8".
bool is_integer_kernel(std::string name) {
  for (char& letter : name) letter = static_cast<char>(std::tolower(letter));
  return name.ends_with("_i8") || name.ends_with("_u8");
}

std::vector<Kernel> steps_of(const Api& api, const ov_infer_request_t* request) {
  auto steps = api.get<ov_profiling_info_list_t>(api.infer_request_get_profiling_info, request);
  std::vector<Kernel> kernels;
  for (const ov_profiling_info_t& step : std::span(steps.profiling_infos, steps.size)) {
    const std::string_view op = step.node_type;
    const bool multiplies = op.find("Convolution") != std::string_view::npos || op == "MatMul" ||
                            op == "FullyConnected";
    kernels.push_back({strf("{} {}", op, step.exec_type),
                       {step.node_name},
                       multiplies && is_integer_kernel(step.exec_type),
                       1e-6 * static_cast<double>(step.real_time)});
  }
  api.profiling_info_list_free(&steps);
  return kernels;
}

}  // namespace

std::vector<ValueInfo> output_shapes(const Api& api, const fs::path& path) {
  const Owned<ov_model_t> model = read_model(api, path);
  std::vector<ValueInfo> outputs;
  for (size_t i = 0; i < api.get<size_t>(api.model_outputs_size, model.get()); ++i) {
    const Owned<ov_output_const_port_t> port(
        api.get<ov_output_const_port_t*>(api.model_const_output_by_index, model.get(), i),
        api.output_const_port_free);
    ValueInfo& output = outputs.emplace_back(
        ValueInfo{api.take(api.get<char*>(api.port_get_any_name, port.get()))});
    auto shape = api.get<ov_partial_shape_t>(api.port_get_partial_shape, port.get());
    if (shape.rank.min == shape.rank.max && shape.rank.max >= 0) output.shape.emplace();
    for (int64_t axis = 0; output.shape && axis < shape.rank.max; ++axis) {
      const auto [least, most] = shape.dims[axis];
      const bool is_bounded = most >= 0 && most < INT64_MAX && least != most;
      output.shape->push_back(
          {least == most ? most : -1, is_bounded ? strf("at most {}", most) : ""});
    }
    api.partial_shape_free(&shape);
  }
  return outputs;
}

Session::Session(std::shared_ptr<const Api> shared_api, const fs::path& path,
                 const Settings& settings, bool profile)
    : burnish::Session(settings.streams),
      api_(std::move(shared_api)),
      compiled_(nullptr, api_->compiled_model_free) {
  const Api& api = *api_;
  const bool is_ir = path.extension() == ".xml";
  std::optional<ScratchFolder> scratch;
  fs::path file = path;
  if (!is_ir) {
    Model source = read_onnx(path);
    Graph& graph = source.graph;
    alarm_ = add_narrowing_alarm(source);
    outputs_ = names_of(graph.outputs);
    std::set<std::string> read(outputs_.begin(), outputs_.end());
    for (const Node& node : graph.nodes) {
      for (std::string& name : values_read(node)) read.insert(std::move(name));
    }
    for (const ValueInfo& input : graph.inputs) {
      if (read.contains(input.name)) inputs_read_.insert(input.name);
    }
    if (alarm_) {
      outputs_.push_back(alarm_->value);
      graph.outputs.push_back({alarm_->value, DType::f32, std::vector<Dim>()});
      file = scratch.emplace().new_path(".onnx");
      write_onnx(source, file, {.inline_limit = kInlineBytes});
    }
  }
  const Owned<ov_model_t> model = read_model(api, file);
  if (is_ir) {
    outputs_ =
        port_names(api, model.get(), api.model_outputs_size, api.model_const_output_by_index);
    const auto inputs =
        port_names(api, model.get(), api.model_inputs_size, api.model_const_input_by_index);
    inputs_read_.insert(inputs.begin(), inputs.end());
  }
  fix_shapes(api, model.get(), settings.fixed_shapes, inputs_read_);

  // Left alone, OpenVINO picks bf16 where it can, and quantizes some activations on the fly. It
  // divides the threads among the streams, and gives each call to a free one. The last property
  // is counted only if there are several.
  const std::string threads = std::to_string(settings.threads);
  const std::string streams = std::to_string(settings.streams);
  ov_compiled_model_t* compiled = nullptr;
  api.check(api.core_compile_model(
      api.core(), model.get(), "CPU", settings.streams > 1 ? 12 : 10, &compiled,  //
      "PERFORMANCE_HINT", settings.streams > 1 ? "THROUGHPUT" : "LATENCY",        //
      "INFERENCE_NUM_THREADS", threads.c_str(),                                   //
      "INFERENCE_PRECISION_HINT", settings.precision.c_str(), "DYNAMIC_QUANTIZATION_GROUP_SIZE",
      "0",                                   //
      "PERF_COUNT", profile ? "YES" : "NO",  //
      "NUM_STREAMS", streams.c_str()));
  compiled_.reset(compiled);
  const auto require = [&](const char* property, const std::string& wanted, const char* unit) {
    const std::string chosen =
        api.take(api.get<char*>(api.compiled_model_get_property, compiled, property));
    if (chosen == wanted) return;
    throw RuntimeFailure(strf("openvino was asked for {}{}, and chose {}.", wanted, unit, chosen));
  };
  require("INFERENCE_PRECISION_HINT", settings.precision, "");
  if (settings.streams > 1) require("NUM_STREAMS", streams, " streams");
  has_one_thread_ = api.take(api.get<char*>(api.compiled_model_get_property, compiled,
                                            "INFERENCE_NUM_THREADS")) == "1";
}

Owned<ov_infer_request_t> Session::take_request() {
  const std::scoped_lock lock(mutex_);
  if (idle_requests_.empty()) {
    return {
        api_->get<ov_infer_request_t*>(api_->compiled_model_create_infer_request, compiled_.get()),
        api_->infer_request_free};
  }
  auto request = std::move(idle_requests_.back());
  idle_requests_.pop_back();
  return request;
}

TensorMap Session::infer(ov_infer_request_t* request, const TensorMap& inputs) const {
  const Api& api = *api_;
  for (const auto& [name, tensor] : inputs) {
    if (!inputs_read_.contains(name)) continue;
    const ov_shape_t shape{std::ssize(tensor.shape()), const_cast<int64_t*>(tensor.shape().data())};
    const Owned<ov_tensor_t> view(
        api.get<ov_tensor_t*>(api.tensor_create_from_host_ptr, their_type(tensor.dtype()), shape,
                              const_cast<void*>(tensor.data())),
        api.tensor_free);
    api.check(api.infer_request_set_tensor(request, name.c_str(), view.get()));
  }
  if (has_one_thread_) {
    // There a synchronous call that fails reports success, and leaves the last call's outputs.
    api.check(api.infer_request_start_async(request));
    api.check(api.infer_request_wait(request));
  } else {
    api.check(api.infer_request_infer(request));
  }

  TensorMap outputs;
  for (const std::string& name : outputs_) {
    const Owned<ov_tensor_t> result(
        api.get<ov_tensor_t*>(api.infer_request_get_tensor, request, name.c_str()),
        api.tensor_free);
    // The C interface cannot make a shape without axes, and says so by this status.
    ov_shape_t dims{};
    const ov_status_e status = api.tensor_get_shape(result.get(), &dims);
    if (status != INVALID_C_PARAM) api.check(status);
    Shape shape(dims.dims, dims.dims + dims.rank);
    api.shape_free(&dims);
    // The request writes over its outputs in the next call.
    outputs[name] = Tensor::copy(
        our_type(api.get<ov_element_type_e>(api.tensor_get_element_type, result.get())),
        std::move(shape), api.get<void*>(api.tensor_data, result.get()));
  }
  return outputs;
}

TensorMap Session::run(const TensorMap& inputs) {
  auto request = take_request();
  TensorMap outputs = infer(request.get(), inputs);
  const std::scoped_lock lock(mutex_);
  idle_requests_.push_back(std::move(request));
  if (alarm_ && outputs.extract(alarm_->value).mapped().to_floats().at(0) != 0)
    throw RuntimeFailure(strf("openvino: {}.", alarm_->reason));
  return outputs;
}

std::vector<Kernel> Session::kernels(const TensorMap& inputs, size_t timed_calls) {
  const auto request = take_request();
  infer(request.get(), inputs);
  std::vector<Kernel> kernels = steps_of(*api_, request.get());
  for (size_t i = 0; i < timed_calls; ++i) infer(request.get(), inputs);
  // A step's time is its mean over all calls, and the first of them was cold.
  const std::vector<Kernel> warm = steps_of(*api_, request.get());
  const auto calls = static_cast<double>(timed_calls);
  for (size_t i = 0; i < kernels.size(); ++i) {
    const double sum = warm.at(i).seconds * (calls + 1) - kernels[i].seconds;
    kernels[i].seconds = timed_calls > 0 ? std::max(0.0, sum / calls) : 0;
  }
  return kernels;
}

}  // namespace burnish::openvino
