#pragma once

#include <map>
#include <string>

#include "burnish/burnish.h"

namespace burnish {

// A package in memory, for another process.
struct PackedPackage {
  std::string manifest;
  std::map<std::string, std::string> files;  // by their paths in the manifest
  LoadOptions options;
};

PackedPackage pack(const Package& package);

// As load(), into a scratch folder.
Package unpack(const PackedPackage& packed, const Host& host);

}  // namespace burnish
