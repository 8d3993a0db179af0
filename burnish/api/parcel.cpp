#include "burnish/api/parcel.h"

#include "burnish/api/package.h"
#include "burnish/base/format.h"
#include "burnish/base/hash.h"

namespace burnish {

Parcel pack(const Package& package) {
  const Package::State& state = package.state();
  require_variants(state, "pickled");
  Parcel parcel{.manifest = state.folder.text, .options = state.options};
  for (const auto& [name, stored] : state.folder.manifest.files) {
    const fs::path file = state.folder.path / name;
    std::string& bytes = parcel.files[name];
    if (std::error_code ignored; fs::exists(file, ignored)) bytes = read_file(file);
    if (hash_bytes(bytes) == stored.hash) continue;
    throw InputError(strf("{} has changed since its package was loaded.\nLoad the package again.",
                          file.string()));
  }
  return parcel;
}

Package unpack(const Parcel& parcel, const Host& host) {
  auto state = std::make_shared<Package::State>();
  const fs::path folder = fs::canonical(state->scratch.emplace().path()) / "package";
  const Manifest manifest = parse_manifest(parcel.manifest, folder);
  for (const auto& [name, bytes] : parcel.files) {
    if (!manifest.files.contains(name)) continue;
    std::error_code ignored;
    fs::create_directories((folder / name).parent_path(), ignored);
    write_file(folder / name, bytes);
  }
  write_file(folder / kManifestName, parcel.manifest);
  state->folder = read_package(folder);
  return open_package(std::move(state), parcel.options, host, "the pickled package");
}

}  // namespace burnish
