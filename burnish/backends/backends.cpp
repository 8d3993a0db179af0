#include "burnish/backends/backends.h"

#include <array>

#include "burnish/backends/onnxruntime/gpu.h"
#include "burnish/backends/onnxruntime/runtime.h"
#include "burnish/backends/openvino/runtime.h"
#include "burnish/base/error.h"
#include "burnish/base/format.h"

namespace burnish {
namespace {

struct Backend {
  const char* name;
  std::shared_ptr<Runtime> (*make)(const std::filesystem::path& library);
};

constexpr std::array<Backend, 4> kBackends = {{
    {"onnxruntime", make_onnxruntime},
    {"openvino", make_openvino},
    {kCuda, make_cuda},
    {kTensorRt, make_tensorrt},
}};

}  // namespace

std::vector<std::string> all_runtime_names() {
  std::vector<std::string> names;
  names.reserve(kBackends.size());
  for (const Backend& backend : kBackends) names.emplace_back(backend.name);
  return names;
}

std::vector<std::string> runtime_names() {
  std::vector<std::string> names = all_runtime_names();
  std::erase_if(names, runs_on_gpu);
  return names;
}

std::vector<std::string> gpu_runtime_names() {
  std::vector<std::string> names = all_runtime_names();
  std::erase_if(names, std::not_fn(runs_on_gpu));
  return names;
}

std::string library_of(const std::string& runtime) { return runtime.substr(0, runtime.find('-')); }

std::shared_ptr<Runtime> make_runtime(const std::string& name, const Libraries& libraries) {
  for (const Backend& backend : kBackends) {
    if (backend.name != name) continue;
    const auto library = libraries.find(library_of(name));
    return backend.make(library == libraries.end() ? "" : library->second);
  }
  throw InputError(
      strf("there is no runtime '{}'.\nChoose from {}.", name, quoted_list(all_runtime_names())));
}

}  // namespace burnish
