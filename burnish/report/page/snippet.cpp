// The Python that loads a package's best model in a stock runtime. Its templates repeat the
// settings that the sessions in burnish/backends make.

#include <algorithm>
#include <array>
#include <bit>

#include "burnish/backends/backends.h"
#include "burnish/base/format.h"
#include "burnish/report/page/blocks.h"
#include "burnish/report/page/sections.h"
#include "burnish/report/page/templates.h"
#include "burnish/report/printable.h"
#include "burnish/runtime/guards.h"
#include "burnish/workloads/speech.h"

namespace burnish::page {
namespace {

struct Loader {
  std::string_view runtime;
  const char* file;
  std::string_view each_caller;  // what a concurrent caller needs
};

constexpr std::array<Loader, 4> kLoaders = {{
    {kEngine, "onnxruntime.py.inc", "a session of its own"},
    {kOnnxRuntime, "onnxruntime.py.inc", "a session of its own"},
    {kCuda, "onnxruntime.py.inc", ""},
    {kOpenVino, "openvino.py.inc", "its own compiled.create_infer_request()"},
}};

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
  std::string text;
  for (size_t at = 0; at < name.size();) {
    const int length = std::max(1, std::countl_one(static_cast<unsigned char>(name[at])));
    const std::string letter = name.substr(at, length);
    const std::string quoted = Json(letter).dump(-1, ' ', printable(letter) != letter);
    text += quoted.substr(1, quoted.size() - 2);
    at += length;
  }
  return '"' + text + '"';
}

std::string list_text(const Shape& shape) {
  std::vector<std::string> sizes;
  for (const int64_t size : shape) sizes.push_back(std::to_string(size));
  return "[" + join(sizes) + "]";
}

// Empty if NumPy lacks an input's type.
Json numpy_inputs(const Report& report) {
  Json inputs = Json::array();
  for (const ValueInfo& input : report.inputs) {
    const auto* type = std::ranges::find(kNumpyTypes, input.dtype, [](auto& t) { return t.first; });
    const auto shape = report.typical_shapes.find(input.name);
    if (type == kNumpyTypes.end() || shape == report.typical_shapes.end()) return Json::array();
    inputs.push_back({{"name", literal(input.name)},
                      {"shape", list_text(shape->second)},
                      {"type", type->second}});
  }
  return inputs;
}

// ONNX Runtime fixes axes by name, and so not one whose name stands for two sizes.
Json fixed_axes(const Report& report, const Settings& settings) {
  std::map<std::string, int64_t> sizes;
  for (const ValueInfo& input : report.inputs) {
    const auto fixed = settings.fixed_shapes.find(input.name);
    if (fixed == settings.fixed_shapes.end() || !input.shape) continue;
    if (!accepts(input, fixed->second)) continue;
    for (size_t axis = 0; axis < fixed->second.size(); ++axis) {
      const int64_t size = fixed->second[axis];
      int64_t& known = sizes.try_emplace((*input.shape)[axis].name, size).first->second;
      if (known != size) known = -1;
    }
  }
  Json axes = Json::array();
  for (const auto& [name, size] : sizes) {
    if (!name.empty() && size >= 0) axes.push_back({{"name", literal(name)}, {"size", size}});
  }
  return axes;
}

Json snippet_data(const Report& report, const Candidate& candidate, const std::string& file) {
  const Settings& settings = candidate.settings;
  const RuntimeTraits& traits = traits_of(candidate.runtime);
  std::vector<std::string> shapes;
  for (const auto& [name, shape] : settings.fixed_shapes) {
    if (!shape.empty()) shapes.push_back(literal(name) + ": " + list_text(shape));
  }
  Json limits = Json::array();
  for (const auto& [name, range] : settings.shape_ranges) {
    limits.push_back({{"name", literal(name)},
                      {"least", list_text(range.least)},
                      {"most", list_text(range.most)}});
  }
  return {{"file", literal(traits.operator_library.empty() ? file : "model.onnx")},
          {"operator_library", traits.operator_library},
          {"on_gpu", traits.on_gpu},
          {"threads", settings.threads},
          {"streams", settings.streams},
          {"threads_each", settings.threads / settings.streams},
          {"precision", literal(settings.precision)},
          {"optimize", settings.optimize},
          {"fixed_shapes", "{" + join(shapes) + "}"},
          {"fixed_axes", fixed_axes(report, settings)},
          {"inputs", numpy_inputs(report)},
          {"limits", limits}};
}

}  // namespace

Json snippet_section(const Report& report, const std::string& model_file) {
  const std::string title = "Run it without Burnish";
  if (report.shipped.empty() || model_file.empty()) {
    return section("snippet", title, {footnote("No model file comes with this report.")});
  }
  if (report.new_tokens > 0 && std::ranges::count(report.inputs, kFeatures, &ValueInfo::name) > 0) {
    return section("snippet", "Transcribe with it",
                   {paragraph("From the package's folder, without transformers or PyTorch:"),
                    code_block(render("transcribe.py.inc", {}))});
  }
  if (report.new_tokens > 0) {
    return section(
        "snippet", "Generate with it",
        {paragraph(
             "From the package's folder, with transformers' settings but without it or PyTorch:"),
         code_block(render("generate.py.inc", {}))});
  }
  const size_t index = report.shipped.front().candidate;
  const Candidate& candidate = report.candidates[index];
  const Settings& settings = candidate.settings;
  const RuntimeTraits& traits = traits_of(candidate.runtime);
  const auto* loader = std::ranges::find(kLoaders, candidate.runtime, &Loader::runtime);
  if (loader == kLoaders.end())
    return section("snippet", title,
                   {paragraph(strf("Load {} in {}.", model_file, candidate.runtime))});
  std::string text = index == report.winner
                         ? ""
                         : "The winner needs its framework, so this is the best ONNX version. ";
  const bool needs_export = !traits.operator_library.empty();
  if (needs_export)
    text += "burnish export PACKAGE --to engine writes the model with a library for ONNX Runtime. ";
  text +=
      strf("Run from the {}'s folder, these lines load {} with the settings that were verified.",
           needs_export ? "export" : "package", cells_of(report, index).mention());
  if (!settings.fixed_shapes.empty()) text += " It takes only the shapes shown.";
  if (const auto limits = limits_text(settings.shape_ranges, report.inputs); !limits.empty())
    text += strf(" It was verified only with {}.", limits);
  if (traits.narrows_types && std::ranges::any_of(report.inputs, is_integer, &ValueInfo::dtype)) {
    text +=
        " OpenVINO gets large integers and indices that are out of range wrong without an error. "
        "The files of burnish export check for both.";
  }
  if (settings.streams > 1) {
    text += strf(" For the measured throughput, call it from {} threads at once, each with {}.",
                 settings.streams, loader->each_caller);
  }
  const std::string code = render(loader->file, snippet_data(report, candidate, model_file));
  return section("snippet", title, {paragraph(text), code_block(code)});
}

}  // namespace burnish::page
