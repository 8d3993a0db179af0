#include "burnish/package/folder.h"

#include <algorithm>
#include <system_error>
#include <vector>

#include "burnish/base/atomic.h"
#include "burnish/base/error.h"
#include "burnish/base/format.h"
#include "burnish/base/hash.h"

namespace burnish {
namespace {

constexpr uint64_t kLargestManifest = uint64_t{256} << 20;

[[noreturn]] void fail_as_damaged(const fs::path& folder, const std::string& path,
                                  const std::string& fault) {
  throw InputError(
      strf("{} is damaged: '{}' {}.\nCopy the package again, or optimize the model again.",
           folder.string(), path, fault));
}

void check_file(const fs::path& folder, const fs::path& root, const std::string& path,
                const StoredFile& stored) {
  std::error_code error;
  const fs::path real = fs::canonical(root / path, error);
  if (error) fail_as_damaged(folder, path, "is missing");
  if (std::mismatch(root.begin(), root.end(), real.begin(), real.end()).first != root.end()) {
    throw InputError(strf(
        "{}: '{}' is a link that leaves the package.\nCopy the package with its links resolved "
        "(cp -rL).",
        folder.string(), path));
  }
  if (const uint64_t bytes = File::open(real).size(); bytes != stored.bytes) {
    fail_as_damaged(folder, path, strf("has {} bytes, not {}", bytes, stored.bytes));
  }
  if (hash_file(real) != stored.hash) fail_as_damaged(folder, path, "does not match its hash");
}

bool is_named_by_hash(const fs::path& path) { return is_hash(path.stem().string()); }

// Names alone decide, so that a package whose manifest is damaged can still be replaced.
std::vector<std::string> foreign_entries(const fs::path& folder) {
  std::vector<std::string> foreign;
  for (const auto& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename().string();
    if (name == kFilesName && entry.is_directory()) {
      for (const auto& file : fs::directory_iterator(entry.path())) {
        if (file.is_directory() || !is_named_by_hash(file.path())) {
          foreign.push_back(name + "/" + file.path().filename().string());
        }
      }
    } else if (entry.is_directory() || (name != kManifestName && name != kReportName)) {
      foreign.push_back(name);
    }
  }
  std::ranges::sort(foreign);
  return foreign;
}

}  // namespace

void check_replaceable_by_package(const fs::path& target) {
  try {
    if (!fs::exists(target) || fs::is_empty(target)) return;
    if (!is_package(target)) {
      throw NameTaken(
          strf("{} holds other files and is not a Burnish package.\nChoose a new or empty folder.",
               target.string()));
    }
    if (const auto foreign = foreign_entries(target); !foreign.empty()) {
      throw NameTaken(
          strf("{} is a package, but it also holds {}, which replacing it would delete.\nMove that "
               "out, or choose another folder.",
               target.string(), quoted_list(foreign)));
    }
  } catch (const fs::filesystem_error& error) {
    throw InputError(strf("cannot look into {}: {}.\nChoose another folder.", target.string(),
                          error.code().message()));
  }
}

void fail_as_another_models(const fs::path& target) {
  throw NameTaken(
      strf("{0} holds a package that is not shown to be of this model.\nName another folder with "
           "-o, or give -o {0} to replace it.",
           target.string()));
}

bool is_package(const fs::path& folder) {
  const fs::path manifest = folder / kManifestName;
  std::error_code error;
  if (!fs::is_regular_file(manifest, error) || fs::file_size(manifest, error) > kLargestManifest) {
    return false;
  }
  return read_file(manifest).find(strf("\"{}\"", kPackageKind)) != std::string::npos;
}

PackageFolder read_manifest(const fs::path& folder) {
  std::error_code error;
  PackageFolder package{fs::canonical(folder, error)};
  if (error && !folder.empty()) {
    const fs::path waiting = folder_in_waiting(resolve_target(folder));
    if (is_package(waiting)) package.path = fs::canonical(waiting, error);
  }
  if (error) {
    throw InputError(
        strf("cannot open {}: {}.\nCheck the path.", folder.string(), error.message()));
  }
  if (!is_package(package.path)) {
    const char* fault = "it is a file";
    if (fs::is_directory(package.path, error)) {
      fault = fs::exists(package.path / kManifestName, error)
                  ? "its manifest.json is damaged or another program's"
                  : "it has no manifest.json";
    }
    throw InputError(
        strf("{} is not a Burnish package: {}.\nGive the folder that 'burnish optimize' wrote.",
             folder.string(), fault));
  }
  package.text = read_file(package.path / kManifestName);
  package.manifest = parse_manifest(package.text, folder);
  return package;
}

std::optional<PackageFolder> package_at(const fs::path& folder) {
  try {
    return read_manifest(folder);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

PackageFolder read_package(const fs::path& folder) {
  PackageFolder package = read_manifest(folder);
  for (const auto& [path, stored] : package.manifest.files) {
    check_file(folder, package.path, path, stored);
  }
  return package;
}

void check_package_target(const fs::path& target) {
  if (std::error_code ignored; fs::is_regular_file(target, ignored)) {
    throw NameTaken(strf("cannot write {}: it is a file, not a folder.\nChoose another path.",
                         target.string()));
  }
  check_folder_target(target);
  check_replaceable_by_package(resolve_target(target));
  // It throws for a later version's package, whose winners could be neither merged nor judged.
  if (is_package(target)) package_at(target);
}

PackageFolder write_manifest(const Manifest& manifest, const fs::path& folder) {
  const std::string text = manifest_text(manifest);
  write_file(folder / kManifestName, text);
  return {folder, text, parse_manifest(text, folder)};
}

void copy_stored_file(const PackageFolder& package, const std::string& path, const fs::path& to) {
  fs::create_directories(to.parent_path());
  if (!fs::exists(package.path / path) ||
      copy_and_hash(package.path / path, to) != package.manifest.files.at(path).hash) {
    fail_as_damaged(package.path, path, "has changed since it was loaded");
  }
}

void copy_package(const PackageFolder& package, const fs::path& folder) {
  for (const auto& [path, stored] : package.manifest.files)
    copy_stored_file(package, path, folder / path);
  write_file(folder / kManifestName, package.text);
}

void save_package(const PackageFolder& package, const fs::path& target) {
  check_package_target(target);
  write_folder_atomically(
      target, [&](const fs::path& fresh) { copy_package(package, fresh); },
      [&] { check_replaceable_by_package(resolve_target(target)); });
}

}  // namespace burnish
