#pragma once

#include <string>
#include <vector>

#include "burnish/search/result.h"

namespace burnish {

// What won, by how much, and on what evidence.
std::string verdict(const Result& result);
std::string verification_verdict(const Result& result, const std::vector<std::string>& failures);

// How to get what the verdict promises, and how to allow lossy candidates; it may be empty.
std::string next_step(const Result& result);

// Of a model with one change, beside the last lossless row, which lacks it.
std::string change_verdict(const Result& result, const std::vector<std::string>& failures);

}  // namespace burnish
