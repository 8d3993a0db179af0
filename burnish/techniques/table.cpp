#include <array>

#include "burnish/techniques/technique.h"

namespace burnish {

using MakeTuner = std::shared_ptr<Tuner>(Study&, const Target&);
MakeTuner prune_channels, zero_weights, low_rank, token_merging, joined_products, fused_attention,
    int8_coarse, int8_dynamic, int8_maps, int8_coarse_maps, int8_static, int8_as_convolutions,
    int8_mixed, int8_weights, int4_weights, mixed_bits, float16;

std::span<const Technique> techniques() {
  using enum Stage;
  static constexpr auto kTechniques = std::to_array<Technique>({
      {"pruning", "channels", structure, true, prune_channels},
      {"zero weights", "zeros", structure, false, zero_weights},
      {"low rank", "", structure, true, low_rank},
      {"merging tokens", "", structure, true, token_merging},
      {"fused attention", "", layout, false, fused_attention},
      {"joined products", "", layout, false, joined_products},
      {"int8 dynamic, coarse", "dynamic", arithmetic, false, int8_coarse},
      {"int8 dynamic", "dynamic", arithmetic, false, int8_dynamic},
      {"int8 convolutions", "static", arithmetic, true, int8_maps},
      {"int8 convolutions, coarse", "static", arithmetic, true, int8_coarse_maps},
      {"int8 static", "static", arithmetic, true, int8_static},
      {"int8 static as convolutions", "static", arithmetic, true, int8_as_convolutions},
      {"int8 mixed", "mixed", arithmetic, true, int8_mixed},
      {"low-bit weights", "", arithmetic, false, mixed_bits},
      {"int8 weights", "", arithmetic, false, int8_weights},
      {"int4 weights", "", arithmetic, false, int4_weights},
      {"fp16", "fp16", arithmetic, false, float16},
  });
  return kTechniques;
}

}  // namespace burnish
