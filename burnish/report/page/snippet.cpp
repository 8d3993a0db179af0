// The Python that loads a package's best model in a stock runtime. It repeats the settings that
// the sessions in burnish/backends make.

#include <algorithm>
#include <array>
#include <bit>
#include <nlohmann/json.hpp>

#include "burnish/backends/backends.h"
#include "burnish/backends/engine/standalone.h"
#include "burnish/base/format.h"
#include "burnish/report/fields.h"
#include "burnish/report/page/blocks.h"
#include "burnish/report/page/sections.h"
#include "burnish/report/printable.h"
#include "burnish/runtime/guards.h"

namespace burnish::page {
namespace {

using Lines = std::vector<std::string>;

struct Deployment {
  std::string file;
  Settings settings;
  std::vector<ValueInfo> inputs;
  std::map<std::string, Shape> shapes;  // of the timed call
};

constexpr std::array<std::pair<DType, std::string_view>, 12> kNumpyTypes = {{
    {DType::f16, "float16"},
    {DType::f32, "float32"},
    {DType::f64, "float64"},
    {DType::i8, "int8"},
    {DType::i16, "int16"},
    {DType::i32, "int32"},
    {DType::i64, "int64"},
    {DType::u8, "uint8"},
    {DType::u16, "uint16"},
    {DType::u32, "uint32"},
    {DType::u64, "uint64"},
    {DType::boolean, "bool_"},
}};

// Python reads JSON's escapes, but for surrogate pairs. No character that needs one is escaped.
std::string literal(const std::string& name) {
  const std::string valid = valid_utf8(name);
  std::string text;
  for (size_t at = 0; at < valid.size();) {
    const int length = std::max(1, std::countl_one(static_cast<unsigned char>(valid[at])));
    const std::string letter = valid.substr(at, length);
    const std::string quoted = Json(letter).dump(-1, ' ', printable(letter) != letter);
    text += quoted.substr(1, quoted.size() - 2);
    at += length;
  }
  return '"' + text + '"';
}

std::string list_text(const Shape& shape) {
  Lines sizes;
  for (const int64_t size : shape) sizes.push_back(std::to_string(size));
  return "[" + join(sizes) + "]";
}

// Empty if NumPy lacks an input's type.
Lines input_lines(const Deployment& model) {
  Lines lines = {"", "# Put your own arrays in place of these.", "inputs = {"};
  for (const ValueInfo& input : model.inputs) {
    const auto* type = std::ranges::find(kNumpyTypes, input.dtype, [](auto& t) { return t.first; });
    const auto shape = model.shapes.find(input.name);
    if (type == kNumpyTypes.end() || shape == model.shapes.end()) return {};
    lines.push_back(strf("    {}: np.zeros({}, np.{}),", literal(input.name),
                         list_text(shape->second), type->second));
  }
  lines.emplace_back("}");
  for (const auto& [name, range] : model.settings.shape_ranges) {
    lines.push_back(strf("shape = np.array(inputs[{}].shape)", literal(name)));
    lines.push_back(strf(R"(assert all(shape >= {}) and all(shape <= {}), "not verified")",
                         list_text(range.least), list_text(range.most)));
  }
  return lines;
}

// ONNX Runtime fixes axes by name, and so not one whose name stands for two sizes.
std::map<std::string, int64_t> named_sizes(const Deployment& model) {
  std::map<std::string, int64_t> sizes;
  for (const ValueInfo& input : model.inputs) {
    const auto fixed = model.settings.fixed_shapes.find(input.name);
    if (fixed == model.settings.fixed_shapes.end() || !input.shape) continue;
    if (!accepts(input, fixed->second)) continue;
    for (size_t axis = 0; axis < fixed->second.size(); ++axis) {
      const int64_t size = fixed->second[axis];
      int64_t& known = sizes.try_emplace((*input.shape)[axis].name, size).first->second;
      if (known != size) known = -1;
    }
  }
  std::erase_if(sizes, [](const auto& size) { return size.first.empty() || size.second < 0; });
  return sizes;
}

Lines session_lines(const Deployment& model, const std::string& providers) {
  Lines lines = {
      "import onnxruntime as ort", "", "options = ort.SessionOptions()",
      strf("options.intra_op_num_threads = {}", model.settings.threads / model.settings.streams)};
  if (!model.settings.optimize) {
    lines.emplace_back(
        "options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL");
  }
  for (const auto& [name, size] : named_sizes(model)) {
    lines.push_back(
        strf("options.add_free_dimension_override_by_name({}, {})", literal(name), size));
  }
  lines.insert(lines.end(),
               {"session = ort.InferenceSession(",
                strf("    {}, options, providers=[{}]", literal(model.file), providers), ")"});
  return lines;
}

Lines onnxruntime_lines(const Deployment& model) {
  return session_lines(model, R"("CPUExecutionProvider")");
}

Lines engine_lines(const Deployment& model) {
  Lines lines = onnxruntime_lines(model);
  lines.insert(lines.begin() + 3,
               strf(R"(options.register_custom_ops_library("./{}"))", kEngineLibraryName));
  return lines;
}

Lines cuda_lines(const Deployment& model) {
  Lines lines = session_lines(model, R"(("CUDAExecutionProvider", {"use_tf32": "0"}))");
  lines.insert(lines.begin() + 2, "ort.preload_dlls()");
  return lines;
}

Lines openvino_lines(const Deployment& model) {
  Lines lines = {"import openvino as ov", "", "core = ov.Core()",
                 strf("model = core.read_model({})", literal(model.file))};
  Lines shapes;
  for (const auto& [name, shape] : model.settings.fixed_shapes) {
    if (!shape.empty()) shapes.push_back(literal(name) + ": " + list_text(shape));
  }
  if (!shapes.empty()) lines.push_back(strf("model.reshape({{{}}})", join(shapes)));
  lines.insert(lines.end(),
               {R"(compiled = core.compile_model(model, "CPU", {)",
                model.settings.streams > 1
                    ? strf(R"(    "PERFORMANCE_HINT": "THROUGHPUT", "NUM_STREAMS": "{}",)",
                           model.settings.streams)
                    : R"(    "PERFORMANCE_HINT": "LATENCY",)",
                strf(R"(    "INFERENCE_NUM_THREADS": "{}",)", model.settings.threads),
                strf(R"(    "INFERENCE_PRECISION_HINT": {},)", literal(model.settings.precision)),
                R"(    "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0",)", "})"});
  lines.insert(lines.end(), {"", "def run(inputs, request=compiled.create_infer_request()):",
                             "    # On one thread, only an asynchronous call reports an error.",
                             "    request.start_async(inputs)", "    request.wait()",
                             "    return request.results.to_tuple()"});
  return lines;
}

struct Loader {
  std::string_view runtime;
  Lines (*load)(const Deployment&);
  std::string_view call;
  std::string_view each_caller;  // what a concurrent caller needs
};

constexpr std::array<Loader, 4> kLoaders = {{
    {kEngine, engine_lines, "outputs = session.run(None, inputs)", "a session of its own"},
    {kOnnxRuntime, onnxruntime_lines, "outputs = session.run(None, inputs)",
     "a session of its own"},
    {kCuda, cuda_lines, "outputs = session.run(None, inputs)", ""},
    {kOpenVino, openvino_lines, "outputs = run(inputs)", "its own compiled.create_infer_request()"},
}};

Lines snippet(const Loader& loader, const Deployment& model) {
  Lines lines = loader.load(model);
  if (const Lines inputs = input_lines(model); !inputs.empty()) {
    lines.insert(lines.begin(), "import numpy as np");
    lines.insert(lines.end(), inputs.begin(), inputs.end());
    lines.emplace_back(loader.call);
  }
  return lines;
}

}  // namespace

Json snippet_section(const Report& report) {
  const std::string title = "Run it without Burnish";
  const Json& shipped = report.json.at("shipped");
  if (shipped.empty() || report.model_file.empty()) {
    return section("snippet", title, {footnote("No model file comes with this report.")});
  }
  if (!optional_field(report.json.at("samples"), "new_tokens").is_null()) {
    return section("snippet", "Generate with it",
                   {paragraph("From the package's folder, with the arguments of transformers:"),
                    code_block({"import burnish", "", R"(package = burnish.load("."))",
                                "tokens = package.generate(input_ids, max_new_tokens=50)"})});
  }
  const auto index = shipped.front().get<size_t>();
  const Json& candidate = report.candidate(index);
  const std::string runtime = read_text(candidate.at("runtime"));
  const auto* loader = std::ranges::find(kLoaders, runtime, &Loader::runtime);
  if (loader == kLoaders.end()) {
    return section("snippet", title,
                   {paragraph(strf("Load {} in {}.", printable(report.model_file), runtime))});
  }
  Deployment model{report.model_file, candidate.at("settings").get<Settings>(),
                   report.json.at("inputs").get<std::vector<ValueInfo>>(),
                   report.json.at("samples").at("shapes").get<std::map<std::string, Shape>>()};
  if (model.settings.streams < 1) refuse_report("a candidate has no streams");
  std::string text = index == report.winner()
                         ? ""
                         : "The winner needs its framework, so this is the best ONNX version. ";
  const bool needs_export = !traits_of(runtime).stock;
  if (needs_export) {
    model.file = "model.onnx";
    text += "burnish export PACKAGE --to engine writes the model with a library for ONNX Runtime. ";
  }
  text +=
      strf("Run from the {}'s folder, these lines load {} with the settings that were verified.",
           needs_export ? "export" : "package", report.mention(index));
  if (!model.settings.fixed_shapes.empty()) text += " It takes only the shapes shown.";
  if (const auto limits = limits_text(model.settings.shape_ranges, model.inputs); !limits.empty())
    text += strf(" It was verified only with {}.", printable(limits));
  if (traits_of(runtime).narrows_types &&
      std::ranges::any_of(model.inputs, is_integer, &ValueInfo::dtype)) {
    text +=
        " OpenVINO gets large integers and indices that are out of range wrong without an error. "
        "The files of burnish export check for both.";
  }
  if (model.settings.streams > 1) {
    text += strf(" For the measured throughput, call it from {} threads at once, each with {}.",
                 model.settings.streams, loader->each_caller);
  }
  return section("snippet", title, {paragraph(text), code_block(snippet(*loader, model))});
}

}  // namespace burnish::page
