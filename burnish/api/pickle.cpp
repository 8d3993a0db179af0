#include "burnish/api/pickle.h"

#include "burnish/api/package.h"
#include "burnish/base/format.h"
#include "burnish/base/hash.h"

namespace burnish {

PackedPackage pack(const Package& package) {
  const Package::State& state = package.state();
  require_variants(state, "pickled");
  PackedPackage packed{.manifest = state.folder.text, .options = state.options};
  for (const auto& [name, stored] : state.folder.manifest.files) {
    const fs::path file = state.folder.path / name;
    std::string& bytes = packed.files[name];
    if (std::error_code ignored; fs::exists(file, ignored)) bytes = read_file(file);
    if (hash_bytes(bytes) == stored.hash) continue;
    throw InputError(strf("{} has changed since its package was loaded.\nLoad the package again.",
                          file.string()));
  }
  return packed;
}

Package unpack(const PackedPackage& packed, const Host& host) {
  auto state = std::make_shared<Package::State>();
  const fs::path folder = state->new_folder();
  const Manifest manifest = parse_manifest(packed.manifest, folder);
  for (const auto& [name, bytes] : packed.files) {
    if (!manifest.files.contains(name)) continue;
    std::error_code ignored;
    fs::create_directories((folder / name).parent_path(), ignored);
    write_file(folder / name, bytes);
  }
  write_file(folder / kManifestName, packed.manifest);
  state->folder = read_package(folder);
  return open_package(std::move(state), packed.options, host, "the pickled package");
}

}  // namespace burnish
