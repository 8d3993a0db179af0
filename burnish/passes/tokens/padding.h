#pragma once

#include <optional>

#include "burnish/ir/evaluator.h"

namespace burnish {

struct Unpadded {
  Model model;
  double padding = 0;  // the share of tokens that it skipped in some calibration calls
};

// Skips the tokens that no output depends on. They are found in each call, from the masks that
// attention really gets, so any mask gives the same results as before. The sequence is cut after
// the last token that is needed; with `pack`, the needed tokens of all samples also go through the
// layers as one sequence. Nothing if the model has no such tokens.
std::optional<Unpadded> skip_padding(const Model& model, const ValueShapes& shapes, bool pack,
                                     Evaluator& evaluator);

}  // namespace burnish
