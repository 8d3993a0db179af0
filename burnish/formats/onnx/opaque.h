#pragma once

#include <string>
#include <string_view>

namespace burnish::onnx {

enum class MessageKind { training, function, graph, node, attribute, sparse_tensor, tensor };

// `depth` counts the graphs around a graph. Throws InputError past the limit.
void check_nesting(int depth);

// Checks a message that is kept as bytes. A reference to external data in it would dangle once
// the model is written elsewhere, so that throws Unsupported, naming `subject`.
void check_opaque(std::string_view message, MessageKind kind, const std::string& subject,
                  int depth);

}  // namespace burnish::onnx
