#pragma once

#include <string>

#include "burnish/ir/builder.h"

namespace burnish {

// Writes the LSTM as ONNX Runtime's DynamicQuantizeLSTM, with a scale for each row of its weights.
// That takes one range over all that it is given, so a Scan of the same name hands it one sample at
// a time. A sample that holds a NaN or an infinity gives NaN.
void write_int8_lstm(Builder& build, Node lstm, const Graph& source, const std::string& name);

}  // namespace burnish
