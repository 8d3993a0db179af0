#pragma once

#include "burnish/burnish.h"
#include "burnish/package/folder.h"

namespace burnish {

// Whether both lossless variants answer a synthetic input, and differently.
bool answers_differ(const PackageFolder& a, const PackageFolder& b, const Host& host);

// Whether the ONNX file is shown not to be the package's model.
bool is_another_model(const fs::path& onnx, const PackageFolder& package, const Host& host);

}  // namespace burnish
