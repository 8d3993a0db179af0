#pragma once

#include <functional>

#include "burnish/formats/onnx/onnx.h"

namespace burnish {

struct MappedModel {
  Model model;
  // Takes what has been read of its own file out of the process's memory. The weights stay valid.
  std::function<void()> release_pages;
};

// As read_onnx().
MappedModel map_onnx(const fs::path& path, std::vector<fs::path>* files = nullptr);

}  // namespace burnish
