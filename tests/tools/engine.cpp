// Runs a file in the engine, if that takes it whole. Each line of stdin is JSON with a "model" and
// the .npz files of its "calls". Each call's outputs replace its file. The answer is a line of JSON
// with the engine's "steps", or the operators of the "rest" that it leaves, or an "error".

#include "burnish/engine/partition.h"
#include "burnish/formats/arrays.h"
#include "burnish/formats/onnx/onnx.h"
#include "tests/tools/serve.h"

namespace burnish {
namespace {

nlohmann::json answer_to(const std::string& line, const std::shared_ptr<Runtime>& runtime) {
  const auto request = nlohmann::json::parse(line);
  const fs::path model = request.at("model").get<std::string>();
  const auto no_types = [](const auto&) { return engine::ValueTypes(); };
  std::vector<std::string> names;
  if (const auto rest = engine::partition(read_onnx(model), no_types).rest) {
    for (const Node& node : rest->graph.nodes) names.push_back(node.op);
    return {{"rest", names}};
  }
  const Settings settings{.threads = request.at("threads"), .spins = false};
  const auto session = runtime->prepare(model, settings);
  for (const std::string file : request.at("calls"))
    write_npz(session->run(read_arrays(file)), file);
  for (const Kernel& step : runtime->kernels(model, settings, {}, 0)) names.push_back(step.type);
  return {{"steps", names}};
}

}  // namespace
}  // namespace burnish

int main() { return burnish::serve_lines("burnish", burnish::answer_to); }
