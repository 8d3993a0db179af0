#pragma once

#include "burnish/passes/quantize/weights.h"

// An output layer's rough scores choose the likeliest words, which are scored again from int8 rows:
//
//   places = TopK(rough, listed)
//   exact  = Squeeze(MatMul(Cast(rows[places]), Unsqueeze(x))) * scales[places] + bias[places]
//   scores = ScatterElements(rough, places, exact)

namespace burnish {

// `layer` is of the float graph that the model was made from. The model's `layer.sum` is then the
// rough scores.
void add_shortlist(Model& model, const Graph& floats, const Layer& layer, const Int8Weights& rows,
                   int64_t listed);

}  // namespace burnish
