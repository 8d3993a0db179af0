#pragma once

#include <string>

#include "burnish/passes/builder.h"

namespace burnish {

// Writes the LSTM as ONNX Runtime's DynamicQuantizeLSTM, with a scale for each row of its weights.
void write_int8_lstm(Builder& build, Node lstm, const Graph& source, const std::string& name);

}  // namespace burnish
