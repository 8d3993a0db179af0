// Weights in blocks of 8 or 4 bits. A step of generation is bound by the bytes that it reads.

#include "burnish/passes/quantize/block_weights.h"
#include "burnish/base/format.h"
#include "burnish/techniques/int8_calibration.h"
#include "burnish/techniques/plain_tuner.h"

namespace burnish {
namespace {

std::shared_ptr<Tuner> block_weights(Study& study, const Target& target, int bits,
                                     double usual_gain) {
  require(study.generates && target.traits.stock,
          "weights in blocks are for generating text in a stock runtime.");
  const auto change = [&study, bits](Draft& draft) {
    Quantizer& quantizer = *study.shared<Calibrated>().quantizer;
    const std::vector floats(quantizer.layers().size(), Precision::f32);
    draft.model = quantize_blocks(
        quantizer.quantize({.layers = floats, .tables = true, .keeps_nan = false}), bits);
  };
  return std::make_shared<PlainTuner>(usual_gain, strf("int{} weights", bits), change);
}

}  // namespace

std::shared_ptr<Tuner> int8_weights(Study& study, const Target& target) {
  return block_weights(study, target, 8, 1.8);
}

std::shared_ptr<Tuner> int4_weights(Study& study, const Target& target) {
  return block_weights(study, target, 4, 2.2);
}

}  // namespace burnish
