// The library that gives stock ONNX Runtime the engine's operator. Each region is an ONNX model in
// its node's first input.

#include <sys/mman.h>
#include <unistd.h>

#include <map>
#include <mutex>

#include "burnish/backends/engine/region_operator.h"
#include "burnish/formats/onnx/onnx.h"

namespace burnish::engine {
namespace {

// ONNX Runtime maps external data. This changes no byte, and is nothing to memory of another kind.
void page_out(std::string_view bytes) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  void* start = const_cast<char*>(bytes.data());
  size_t size = bytes.size();
  if (std::align(page, page, start, size)) madvise(start, size / page * page, MADV_PAGEOUT);
}

OpenRegion open_embedded(const Tensor& description) {
  Model region = parse_onnx(description.bytes());
  if (region.graph.name != region_name()) {
    fail(
        "the model was written by {}, and this library by {}.\nUse the library that came with the "
        "model.",
        first_line(region.graph.name), region_name());
  }
  auto program = std::make_shared<const Program>(std::move(region), best_kernel_set());
  page_out(description.bytes());
  return {std::move(program)};
}

// A process may hold several copies of ONNX Runtime. Their sessions may outlast the destruction of
// statics, so these operators are never destroyed.
const RegionOperator& operator_for(const OrtApi& api) {
  static std::mutex mutex;
  static auto& operators = *new std::map<const OrtApi*, RegionOperator>;
  const std::scoped_lock lock(mutex);
  return operators.try_emplace(&api, api, open_embedded).first->second;
}

}  // namespace
}  // namespace burnish::engine

extern "C" OrtStatus* RegisterCustomOps(OrtSessionOptions* options, const OrtApiBase* base) {
  const OrtApi* api = base->GetApi(burnish::engine::kOperatorVersion);
  if (!api)
    return base->GetApi(1)->CreateStatus(ORT_FAIL,
                                         "Burnish's engine needs ONNX Runtime 1.17 or later.");
  try {
    return burnish::engine::operator_for(*api).add_to(options);
  } catch (const std::exception& error) {
    return api->CreateStatus(ORT_FAIL, error.what());
  }
}
