// The library that gives stock ONNX Runtime the engine's operator. Each region is an ONNX model in
// its node's first input.

#include <sys/mman.h>
#include <unistd.h>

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
  auto program =
      std::make_shared<const Program>(parse_onnx(description.bytes()), best_kernel_set());
  page_out(description.bytes());
  return {std::move(program)};
}

}  // namespace
}  // namespace burnish::engine

extern "C" OrtStatus* RegisterCustomOps(OrtSessionOptions* options, const OrtApiBase* base) {
  using burnish::engine::RegionOperator;
  const OrtApi* api = base->GetApi(burnish::engine::kOperatorVersion);
  if (!api)
    return base->GetApi(1)->CreateStatus(ORT_FAIL,
                                         "Burnish's engine needs ONNX Runtime 1.17 or later.");
  try {
    // Sessions may outlast the destruction of statics, so this one is never destroyed.
    static const auto* const kOperator = new RegionOperator(*api, burnish::engine::open_embedded);
    return kOperator->add_to(options);
  } catch (const std::exception& error) {
    return api->CreateStatus(ORT_FAIL, error.what());
  }
}
