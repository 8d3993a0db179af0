#pragma once

#include <vector>

#include "burnish/formats/arrays/stored.h"

namespace burnish {

std::vector<ListedArray> list_safetensors(const std::shared_ptr<const File>& file);

}  // namespace burnish
