#pragma once

#include <map>
#include <string>

#include "burnish/burnish.h"

namespace burnish {

// A package in memory, for another process.
struct Parcel {
  std::string manifest;
  std::map<std::string, std::string> files;  // by their paths in the manifest
  LoadOptions options;
};

Parcel pack(const Package& package);

// As load(), into a scratch folder.
Package unpack(const Parcel& parcel, const Host& host);

}  // namespace burnish
