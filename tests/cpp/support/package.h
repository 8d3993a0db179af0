#pragma once

#include <functional>
#include <set>
#include <string>

#include "burnish/base/file.h"
#include "burnish/package/manifest.h"
#include "burnish/search/result.h"

namespace burnish {

// A finished search on y = x w, with x f32[batch,8] and seeded weights. Candidate 0 is the original
// on ONNX Runtime. Candidate 1 wins: int8 on OpenVINO for batch 1, which rounds x to quarters.
Result small_result(const fs::path& folder);

// The stored package of format 1, which was made from small_result().
fs::path format_1_package();

// Changes a package's manifest and seals it again.
void edit_manifest(const fs::path& package, const std::function<void(Manifest&)>& edit);

// Replaces the first occurrence, which must exist.
void replace_in_file(const fs::path& path, const std::string& from, const std::string& to);

std::set<std::string> entries_of(const fs::path& folder);

}  // namespace burnish
