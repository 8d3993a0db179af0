#pragma once

#include <string>
#include <vector>

#include "burnish/formats/onnx/onnx.h"

// Writing a model among the user's files.

namespace burnish {

// Whether the file was written with that `origin`, and has not been changed since.
bool has_origin(const fs::path& file, const std::string& origin);

// Throws NameTaken unless there is no such file, or it has that origin.
void require_origin(const fs::path& file, const std::string& origin);

// Replaces the file, and the weights that only it uses. Other files stay: if the usual name for the
// weights is taken, they get a free one. With an `origin`, a hash of the source, it marks the file,
// and replaces only one that has that mark. Returns the files, the model first.
std::vector<fs::path> replace_onnx(const Model& model, const fs::path& file,
                                   const std::string& origin = "",
                                   uint64_t inline_limit = OnnxWriteOptions{}.inline_limit);

}  // namespace burnish
