#pragma once

#include <functional>
#include <optional>

#include "burnish/passes/quantize/quantize.h"
#include "burnish/search/arena.h"

namespace burnish {

struct Calibrated {
  Quantizer quantizer;
  double multiplications = 0;  // of the whole model
};

// Nothing if the model cannot be quantized; a note or a row then says why.
std::optional<Calibrated> calibrate_model(Arena& arena, const Model& model, Evaluator& evaluator);

// For a model that was made from a calibrated one.
Calibration recalibrate(Arena& arena, const Model& model, Evaluator& evaluator);

// A function that asks a candidate's runtime for its kernels, and records the share of the
// multiplications in integer ones. A candidate that has none loses.
std::function<void(Id)> integer_share_check(Arena& arena, std::vector<Layer> layers,
                                            double multiplications);
// Likewise for the int8 versions of a float model whose work is not counted yet.
std::function<void(Id)> integer_share_check(Arena& arena, Model model, Evaluator& evaluator);

}  // namespace burnish
