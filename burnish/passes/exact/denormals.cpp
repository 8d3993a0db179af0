// Some processors multiply denormal numbers many times slower than others.

#include <algorithm>
#include <bit>
#include <cstring>

#include "burnish/ir/operators.h"
#include "burnish/passes/exact/rules.h"

namespace burnish {
namespace {

bool is_denormal(uint32_t bits) { return (bits & 0x7fffffffU) - 1 < 0x007fffffU; }

bool has_denormals(const Tensor& tensor) {
  const char* bytes = tensor.bytes().data();
  const size_t count = tensor.size();
  uint32_t found = 0;
  for (size_t i = 0; i < count; ++i) {
    uint32_t bits = 0;
    std::memcpy(&bits, bytes + i * sizeof bits, sizeof bits);
    found |= is_denormal(bits) ? 1 : 0;
  }
  return found != 0;
}

Tensor flushed(const Tensor& tensor) {
  Tensor result = Tensor::copy(DType::f32, tensor.shape(), tensor.data());
  for (float& value : std::span(static_cast<float*>(result.mutable_data()), result.size())) {
    if (is_denormal(std::bit_cast<uint32_t>(value))) value = 0;
  }
  return result;
}

// Any other reader, such as a Div or a Log, might tell a denormal from zero.
bool only_feeds_products(const std::string& name, const GraphIndex& index) {
  return !index.is_input(name) && !index.is_output(name) &&
         std::ranges::all_of(index.readers(name),
                             [](const Node* node) { return has_trait(*node, trait::product); });
}

}  // namespace

int flush_denormals(PassContext& context) {
  std::vector<Patch> patches;
  for (const auto& [name, tensor] : context.graph().constants) {
    if (tensor.dtype() == DType::f32 && only_feeds_products(name, context.index()) &&
        context.scanned_weights.insert(name).second && has_denormals(tensor)) {
      patches.push_back({.constants = {{name, flushed(tensor)}}});
    }
  }
  return context.apply(std::move(patches));
}

}  // namespace burnish
