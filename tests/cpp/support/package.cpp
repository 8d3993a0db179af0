#include "tests/cpp/support/package.h"

#include "burnish/backends/backends.h"
#include "burnish/base/random.h"
#include "burnish/formats/onnx/onnx.h"
#include "burnish/ir/text.h"

namespace burnish {

Result small_result(const fs::path& folder) {
  Model original = parse_text(R"(
    x = input f32[batch,8]
    w = const f32[8,4] 0
    y = MatMul(x, w)
    output y f32[batch,4]
  )");
  Model int8 = parse_text(R"(
    x = input f32[batch,8]
    x_scale = const f32[] 0.25
    x_zero = const u8[] 128
    w = const i8[8,4] 0
    w_scale = const f32[] 0.015625
    q = QuantizeLinear(x, x_scale, x_zero)
    a = DequantizeLinear(q, x_scale, x_zero)
    b = DequantizeLinear(w, w_scale)
    y = MatMul(a, b)
    output y f32[batch,4]
  )");
  // Seven bits, so that no processor saturates.
  Random random(1);
  std::vector<int8_t> steps(32);
  std::vector<float> weights;
  for (int8_t& step : steps) {
    step = static_cast<int8_t>(static_cast<int>(random.below(127)) - 63);
    weights.push_back(static_cast<float>(step) / 64);
  }
  original.graph.constants["w"] = Tensor::of({8, 4}, weights);
  int8.graph.constants["w"] = Tensor::of({8, 4}, steps);

  Result result{.source = "small.onnx",
                .inputs = original.graph.inputs,
                .outputs = original.graph.outputs,
                .winner = 1,
                .typical_shapes = {{"x", {1, 8}}},
                .max_drop = 0.1,
                .metric = "error",
                .hardware = this_hardware()};
  result.candidates = {{.name = "original",
                        .runtime = "onnxruntime",
                        .files = write_onnx(original, folder / "original.onnx"),
                        .outcome = Outcome::lost,
                        .reason = "slower",
                        .verified = true},
                       {.name = "int8 static",
                        .runtime = "openvino",
                        .settings = {.fixed_shapes = result.typical_shapes},
                        .lossless = false,
                        .files = write_onnx(int8, folder / "int8.onnx"),
                        .outcome = Outcome::winner,
                        .verified = true}};
  result.shipped = {{1, {{"x", DType::f32, fixed_dims({1, 8})}}}, {0, result.inputs}};
  for (const std::string& name : runtime_names()) {
    result.runtime_versions[name] = make_runtime(name)->availability().version;
  }
  return result;
}

fs::path format_1_package() { return fs::path(BURNISH_SOURCE_DIR) / "tests/packages/format-1"; }

void edit_manifest(const fs::path& package, const std::function<void(Manifest&)>& edit) {
  Manifest manifest = parse_manifest(read_file(package / kManifestName), package);
  edit(manifest);
  write_file(package / kManifestName, manifest_text(manifest));
}

void replace_in_file(const fs::path& path, const std::string& from, const std::string& to) {
  std::string text = read_file(path);
  write_file(path, text.replace(text.find(from), from.size(), to));
}

std::set<std::string> entries_of(const fs::path& folder) {
  std::set<std::string> names;
  for (const auto& entry : fs::directory_iterator(folder)) {
    names.insert(entry.path().filename().string());
  }
  return names;
}

}  // namespace burnish
