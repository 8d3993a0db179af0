#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "burnish/base/file.h"
#include "burnish/package/manifest.h"

namespace burnish {

// The folder of the files that are named by their hash.
inline constexpr std::string_view kFilesName = "files";
inline constexpr std::string_view kPackageEnding = ".burnish";

// A package on disk.
struct PackageFolder {
  fs::path path;     // absolute, without links
  std::string text;  // of the manifest, with the keys that this version does not know
  Manifest manifest;
  // The reports of the package that this one was optimized from. Their machines are no news, and
  // saving them replaces nothing.
  std::vector<Report> inherited;
  // Whether it comes straight from a search. Only then may it give way to an older winner.
  bool is_fresh = false;
};

// Whether Burnish wrote this folder, even if it is damaged or of a later format.
bool is_package(const fs::path& folder);

// Reads the manifest alone.
PackageFolder read_manifest(const fs::path& folder);
// Likewise; nothing if it is absent, or too damaged to tell what it holds.
std::optional<PackageFolder> package_at(const fs::path& folder);

// Reads the manifest and checks every file against its hash. It loads no runtime.
PackageFolder read_package(const fs::path& folder);

// Throws unless a package can be saved there. It changes nothing.
void check_package_target(const fs::path& target);
// The part of that which looks at the folder's content, and throws NameTaken.
void check_replaceable_by_package(const fs::path& folder);
// Throws NameTaken, for a name that Burnish chose.
[[noreturn]] void fail_as_another_models(const fs::path& target);

// Completes a new folder that has the manifest's files.
PackageFolder write_manifest(const Manifest& manifest, const fs::path& folder);

// Both check each file again. The package goes into a new folder.
void copy_stored_file(const PackageFolder& package, const std::string& path, const fs::path& to);
void copy_package(const PackageFolder& package, const fs::path& folder);

// The target is then the old one or all of the new. update_package keeps what the old one knew.
void save_package(const PackageFolder& package, const fs::path& target);

}  // namespace burnish
