#pragma once

#include <optional>

#include "burnish/burnish.h"

namespace burnish {

// Runs the package on every sample, `batch` at a time in each of its streams, and writes an .npz
// with an array per output whose first axis counts the samples. Returns the number of samples.
size_t run_to_file(const Package& package, const Data& data, const DataOptions& options,
                   std::optional<int> batch, const std::filesystem::path& output,
                   const Host& host = {});

}  // namespace burnish
