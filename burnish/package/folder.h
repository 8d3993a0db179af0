#pragma once

#include <string>
#include <string_view>

#include "burnish/base/file.h"
#include "burnish/package/manifest.h"

namespace burnish {

// The folder of the files that are named by their hash.
inline constexpr std::string_view kFilesName = "files";

// A package on disk.
struct PackageFolder {
  fs::path path;     // absolute, without links
  std::string text;  // of the manifest, with the keys that this version does not know
  Manifest manifest;
};

// Whether Burnish wrote this folder, even if it is damaged or of a later format.
bool is_package(const fs::path& folder);

// Reads the manifest alone.
PackageFolder read_manifest(const fs::path& folder);

// Reads the manifest and checks every file against its hash. It loads no runtime.
PackageFolder read_package(const fs::path& folder);

// Throws InputError unless a package can be saved there. It changes nothing.
void check_package_target(const fs::path& target);

// Copies the package, checking each file again. The target is then the old one or all of the new.
void save_package(const PackageFolder& package, const fs::path& target);

}  // namespace burnish
