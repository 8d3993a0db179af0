#pragma once

#include <memory>
#include <string>
#include <vector>

#include "burnish/burnish.h"
#include "burnish/measure/dataset.h"

namespace burnish {

// Opens the samples and binds them to the inputs. `data` must not be empty. What the user should
// know, such as arrays that go unused, is added to `notes`.
Dataset open_dataset(const Data& data, const std::vector<ValueInfo>& inputs,
                     const std::vector<int64_t>& labels, const SideFiles& side_files,
                     const Host& host, std::vector<std::string>& notes);

// Seeded inputs: normal floats, and integers of 0 or 1. `options.shapes` gives whole input shapes;
// a dynamic size that it leaves open gets a usual value, and a note.
Dataset random_dataset(const std::vector<ValueInfo>& inputs, OptimizeOptions& options,
                       std::vector<std::string>& notes);

}  // namespace burnish
