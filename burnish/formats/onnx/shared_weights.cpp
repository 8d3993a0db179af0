#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>

#include "burnish/base/format.h"
#include "burnish/formats/onnx/encode.h"
#include "burnish/formats/onnx/onnx.h"

namespace burnish {

struct SharedWeightsWriter::State {
  // Only ever appended to, so a runtime may have it mapped meanwhile.
  File weights;
  // By the bytes' 128-bit hash and their count.
  std::map<std::array<uint64_t, 3>, uint64_t> offsets;
  int model_count = 0;

  onnx::ExternalData store(std::string_view bytes) {
    const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
    const std::array<uint64_t, 3> key = {hash.low64, hash.high64, bytes.size()};
    auto found = offsets.find(key);
    if (found == offsets.end()) {
      found = offsets.emplace(key, onnx::append_aligned(weights, bytes)).first;
    }
    return {weights.path().filename().string(), found->second};
  }
};

SharedWeightsWriter::SharedWeightsWriter(const fs::path& folder) {
  // The folder may hold the files of an earlier writer.
  for (int index = 0; !state_; ++index) {
    const fs::path path = folder / strf("shared{}.data", index);
    std::error_code ignored;
    if (!fs::exists(path, ignored)) state_ = std::make_unique<State>(State{File::create(path)});
  }
}

SharedWeightsWriter::~SharedWeightsWriter() = default;

fs::path SharedWeightsWriter::write(const Model& model) {
  const wire::Writer message =
      onnx::encode_model(model, [&](std::string_view bytes) { return state_->store(bytes); });
  fs::path path = state_->weights.path();
  path.replace_extension(strf("{}.onnx", state_->model_count++));
  File file = File::create(path);
  message.write_to(file);
  return path;
}

}  // namespace burnish
